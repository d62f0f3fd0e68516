"""The verdict with its ranked table, and the terms on which it is reached."""

from functools import partial
from typing import Any

import streamlit as st

from bakeoff.evals.records.provenance import Terms
from bakeoff.evals.reporting.standings import verdict_html
from bakeoff.evals.reporting.wording import title_of
from bakeoff.pages.parts import extending, session
from bakeoff.pages.parts.snapshots import Snapshot
from bakeoff.pages.parts.text import errors_shown, say


def choose_terms(current: Snapshot) -> None:
    """Draw the score, margin and limits. A change is stored, so that every report and gate goes by it."""
    verdict, terms = current.verdict, current.terms
    experiment = current.results.experiment

    def field(name: str, value: object) -> dict[str, Any]:
        key = f"terms-{name}-{experiment.id}"
        # Set on each run, so that a change made in another tab shows here too.
        st.session_state[key] = value
        return {"key": key, "on_change": partial(_store, experiment.id, name, key)}

    with st.popover("Limits"):
        scores = list(dict.fromkeys([verdict.score, *current.results.score_names]))
        if len(scores) > 1:
            st.selectbox("Decide by", sorted(scores), format_func=title_of, **field("score", verdict.score))
        hint = "How far below the best a cheaper or faster cell may be."
        st.number_input("Margin", 0.0, 1.0, step=0.01, help=hint, **field("margin", verdict.margin))
        for label, name in (
            ("Most a trial may cost, US$", "cost_usd"),
            ("Longest median time, seconds", "median_s"),
        ):
            st.number_input(
                label,
                0.0,
                value=None,
                format="%g",
                placeholder="No limit",
                **field(name, getattr(terms, name)),
            )
        if session.workspace().visitor.may_change(experiment):
            say("These are saved with the experiment, and its reports go by them.", "small")


def _store(id: str, name: str, key: str) -> None:
    with errors_shown():
        workspace = session.workspace()
        terms = workspace.terms(workspace.experiment(id))
        workspace.set_terms(id, Terms(**terms.model_dump() | {name: st.session_state[key]}))


def show(current: Snapshot) -> None:
    st.html(current.decided(verdict_html))
    extending.offer(session.workspace(), current.results, current.verdict)
