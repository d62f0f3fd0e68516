"""Compare retrievers against a suite's sources, with no chat model."""

from typing import Any

import streamlit as st

from bakeoff.evals.analysis.stats import Interval
from bakeoff.evals.kinds import find_kind
from bakeoff.evals.preparing.retrievers import measurable
from bakeoff.evals.records.plurals import counted
from bakeoff.evals.reporting.wording import with_interval
from bakeoff.pages.parts import pickers, session
from bakeoff.pages.parts.jobs import follow
from bakeoff.pages.parts.text import errors_shown, say, table

RETRIEVERS = ("dense", "bm25", "hybrid")


def show() -> None:
    workspace = session.workspace()
    say("Which retriever finds the sources?", "heading")
    form, found = st.columns([1, 3], gap="large")
    with form:
        name, suite = pickers.choose_suite(workspace)
        questions = measurable(suite)
        retrievers = st.multiselect("Retrievers", RETRIEVERS, RETRIEVERS)
        pressed = st.button("Measure", type="primary", disabled=not retrievers)
        options = pickers.choose_options(
            find_kind(suite.kind).options(suite, {}, name), f"measure-{name}", ("retriever", "hyde", "parent")
        )
    rows = st.session_state.setdefault(f"measured-{suite.hash}", {})
    job = f"measuring-{suite.hash}"
    with found, errors_shown():
        if pressed:
            variants = [{"retriever": retriever, **options} for retriever in retrievers]
            st.session_state[job] = workspace.begin("measure", suite=name, variants=variants)
        if status := follow(workspace, job):
            rows.update(status.result or {})
        if rows:
            table([{"Retriever": label, **_row(found)} for label, found in rows.items()])
            say(
                f"Over {counted(len(questions), 'question')} with sources, with 95% intervals. Time is the median.",
                "small",
            )
        elif job not in st.session_state:
            say("Press Measure. Then change a setting and press it again to add rows.", "info")


def _row(found: dict[str, Any]) -> dict[str, Any]:
    scores = {name: with_interval(Interval(found[name], *ends)) for name, ends in found["intervals"].items()}
    return {**scores, "ms a query": round(found["ms_per_query"], 1), "Chunks": found["chunks"]}
