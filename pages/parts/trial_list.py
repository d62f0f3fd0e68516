"""The trials behind a heatmap cell, in a dialog that the URL opens."""

import math

import streamlit as st

from bakeoff.evals.analysis.results import Results
from bakeoff.evals.records.plurals import counted
from bakeoff.evals.reporting.wording import duration, name_of, scores_line
from bakeoff.evals.workspace import Workspace
from bakeoff.pages.parts import navigation
from bakeoff.pages.parts.text import errors_shown, say

A_PAGE = 8


def open_if_asked(workspace: Workspace, results: Results) -> None:
    if "model" in st.query_params and "architecture" in st.query_params:
        _dialog(workspace, results)


def _close() -> None:
    st.query_params.from_dict({"experiment": st.query_params["experiment"]})


@st.dialog("Trials", width="large", on_dismiss=_close)
def _dialog(workspace: Workspace, results: Results) -> None:
    cell = (st.query_params["model"], st.query_params["architecture"])
    case = st.query_params.get("case")
    trials = results.trials.iloc[results.rows(cell)]
    trials = trials[trials["case_id"] == case] if case else trials
    if results.lead_score in results.scores:
        trials = trials.assign(score=results.scores[results.lead_score].loc[trials.index])
        trials = trials.sort_values(["score", "case_id", "replicate"], na_position="first")
    say(f"{name_of(cell)}: {counted(len(trials), 'trial')}, lowest score first.")
    pages = math.ceil(len(trials) / A_PAGE)
    page = st.number_input(f"Page, of {pages}", 1, pages, width=160) if pages > 1 else 1
    for id in trials["id"].iloc[(page - 1) * A_PAGE : page * A_PAGE]:
        with errors_shown(), st.container(border=True, horizontal=True, vertical_alignment="center"):
            trial = workspace.trial(id).trial
            with st.container(gap=None):
                say(
                    f"{trial.case_id}, replicate {trial.replicate}: {results.cases[trial.case_id].question[:200]}"
                )
                say(
                    f"{(trial.answer or trial.error)[:200]}\n{scores_line(trial)} · {duration(trial.latency_s)}",
                    "small",
                )
            if st.button("Open trace", key=f"trace-{id}"):
                navigation.go("trace", trial=id)
