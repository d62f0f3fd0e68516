"""The verdict with its ranked table, and the terms on which it is reached."""

import streamlit as st

from bakeoff.evals.analysis.picking import Limits
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.reporting.standings import verdict_html
from bakeoff.evals.reporting.verdict import Verdict, decide, usual_margin
from bakeoff.pages.parts import extending, kept, session
from bakeoff.pages.parts.snapshots import Snapshot


def choose_terms(experiment: Experiment) -> tuple[float, Limits]:
    margin, cost, time = _keys(experiment)
    with st.popover("Limits"):
        hint = "How far below the best a cheaper or faster cell may be."
        chosen = kept.number("Margin", margin, usual_margin(experiment), 0.0, 1.0, step=0.01, help=hint)
        return chosen, Limits(
            kept.number("Most a trial may cost, US$", cost, None, 0.0, format="%g", placeholder="No limit"),
            kept.number("Longest median time, seconds", time, None, 0.0, format="%g", placeholder="No limit"),
        )


def chosen_terms(experiment: Experiment) -> tuple[float, Limits]:
    """As last set on Results, so that two pages never give two verdicts."""
    margin, cost, time = _keys(experiment)
    return kept.get(margin, usual_margin(experiment)), Limits(kept.get(cost), kept.get(time))


def _keys(experiment: Experiment) -> list[str]:
    # They are folded away, so one experiment's must not go unseen into another's verdict.
    return [f"{name}-{experiment.id}" for name in ("margin", "cost-under", "time-under")]


def show(current: Snapshot, margin: float, limits: Limits) -> None:
    verdict, html = current.made(_drawn, margin, limits)
    st.html(html)
    extending.offer(session.workspace(), current.results, verdict)


def _drawn(results: Results, margin: float, limits: Limits) -> tuple[Verdict, str]:
    verdict = decide(results, margin, None, limits)
    return verdict, verdict_html(results, verdict)
