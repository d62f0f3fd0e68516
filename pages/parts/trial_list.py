"""The trials behind a heatmap cell, in a dialog that the URL opens."""

import math

import streamlit as st

from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.text import counted
from bakeoff.evals.records.trial import Trial
from bakeoff.evals.reporting.names import names_in
from bakeoff.evals.reporting.outcomes import trial_rows, worst_first
from bakeoff.evals.reporting.wording import title_of
from bakeoff.pages.parts import kept, linked, navigation, session
from bakeoff.pages.parts.snapshots import Snapshot
from bakeoff.pages.parts.text import say

A_PAGE = 20
_LAST = "trial-list"
_ASKED_BY = ("model", "architecture", "case", "by", "page")


def open_if_asked(current: Snapshot) -> None:
    if "model" in st.query_params and "architecture" in st.query_params:
        _dialog(current)


def way_back(experiment: Experiment, trial: Trial) -> dict[str, str]:
    """The query of the list that holds this trial: as it was last seen, with its score, slice and page."""
    cell = {"experiment": experiment.id, "model": trial.model, "architecture": trial.architecture}
    last: dict[str, str] = kept.get(_LAST, {})
    return last if cell.items() <= last.items() and last.get("case") in (None, trial.case_id) else cell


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
    if kept.get(_LAST) != (query := st.query_params.to_dict()):
        kept.put(_LAST, query)
    st.html(current.made(trial_rows, tuple(ids[(page - 1) * A_PAGE : page * A_PAGE]), score))


def _offer_to_improve(experiment: Experiment, cell: CellKey) -> None:
    cells = [each.key for each in experiment.plan.cells()] if experiment.plan else []
    may_improve = cell in cells and experiment.can_run and session.workspace().rights.files
    if may_improve and st.button("Improve a prompt"):
        navigation.go("improve", experiment=experiment.id, cell=cells.index(cell))
