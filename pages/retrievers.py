"""Compare retrievers against a suite's sources, with no chat model."""

from typing import Any

import streamlit as st

from bakeoff.evals.analysis.stats import Interval
from bakeoff.evals.kinds import find_kind
from bakeoff.evals.preparing.retrievers import measurable
from bakeoff.evals.reporting.wording import counted, with_interval
from bakeoff.evals.workspace import Workspace
from bakeoff.pages.parts import pickers, session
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
            find_kind("rag").options(suite, {}, name), f"measure-{name}", ("retriever", "hyde", "parent")
        )
    rows = st.session_state.setdefault(f"measured-{suite.hash}", {})
    with found, errors_shown():
        if pressed:
            variants = [{"retriever": retriever, **options} for retriever in retrievers]
            st.session_state["measuring"] = (
                workspace.worker.send("measure", workspace.access(), suite=name, variants=variants),
                rows,
            )
        if "measuring" in st.session_state:
            _wait(workspace)
        if error := st.session_state.pop("measuring_failed", ""):
            say(error, "error")
        if rows:
            table([{"Retriever": label, **_row(found)} for label, found in rows.items()])
            say(
                f"Over {counted(len(questions), 'question')} with sources, with 95% intervals. Time is the median.",
                "small",
            )
        elif "measuring" not in st.session_state:
            say("Press Measure. Then change a setting and press it again to add rows.", "info")


@st.fragment(run_every=0.5)
def _wait(workspace: Workspace) -> None:
    id, rows = st.session_state["measuring"]
    state = workspace.worker.send("measured", workspace.access(), id=id)
    if state["finished"]:
        rows.update(state["rows"])
        st.session_state["measuring_failed"] = state["error"]
        del st.session_state["measuring"]
        st.rerun()
    say(state["doing"])
    st.progress(state["share"] or 0.0)


def _row(found: dict[str, Any]) -> dict[str, Any]:
    scores = {name: with_interval(Interval(found[name], *ends)) for name, ends in found["intervals"].items()}
    return {**scores, "ms a query": round(found["ms_per_query"], 1), "Chunks": found["chunks"]}
