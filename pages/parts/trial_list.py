"""The trials behind a heatmap cell, in a dialog that the URL opens."""

import math

import streamlit as st

from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.plurals import counted
from bakeoff.evals.reporting.names import names_in
from bakeoff.evals.reporting.outcomes import trial_rows, worst_first
from bakeoff.evals.reporting.wording import title_of
from bakeoff.pages.parts import linked, navigation, session
from bakeoff.pages.parts.snapshots import Snapshot
from bakeoff.pages.parts.text import say

A_PAGE = 20
_ASKED_BY = ("model", "architecture", "case", "by", "page")


def open_if_asked(current: Snapshot) -> None:
    if "model" in st.query_params and "architecture" in st.query_params:
        _dialog(current)


def _close() -> None:
    st.query_params.from_dict(
        {name: st.query_params[name] for name in st.query_params if name not in _ASKED_BY}
    )


@st.dialog("Trials", width="large", on_dismiss=_close)
def _dialog(current: Snapshot) -> None:
    results = current.results
    cell = (st.query_params["model"], st.query_params["architecture"])
    asked = st.query_params.get("by", "")
    score = asked if asked in results.score_names else results.lead_score
    ids = worst_first(results, cell, score, st.query_params.get("case"))
    name = current.made(names_in)(cell)
    within = f" with {results.slice}" if results.slice else ""
    with st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="center"):
        say(f"{name}: {counted(len(ids), 'trial')}{within}, lowest {title_of(score).lower()} score first.")
        _offer_to_improve(results.experiment, cell)
    pages = {str(number): number for number in range(1, math.ceil(len(ids) / A_PAGE) + 1)}
    page = linked.one_of(f"Page, of {len(pages)}", "page", pages, width=160) if len(pages) > 1 else 1
    st.html(current.made(trial_rows, tuple(ids[(page - 1) * A_PAGE : page * A_PAGE]), score))


def _offer_to_improve(experiment: Experiment, cell: CellKey) -> None:
    cells = [each.key for each in experiment.plan.cells()] if experiment.plan else []
    if cell in cells and session.workspace().rights.files and st.button("Improve a prompt"):
        navigation.go("improve", experiment=experiment.id, cell=cells.index(cell))
