"""Why an experiment is unfinished, and the buttons that carry it on."""

import streamlit as st

from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.plurals import counted
from bakeoff.evals.workspace import Workspace
from bakeoff.pages.parts.snapshots import Snapshot
from bakeoff.pages.parts.text import errors_shown, say


def unfinished(workspace: Workspace, experiment: Experiment, current: Snapshot) -> None:
    results = current.results
    left = experiment.total - experiment.done
    errors = sum(summary.statuses.get("provider_error", 0) for summary in results.cells)
    unjudged = sum(summary.missing for summary in results.cells) - errors
    if experiment.state != "done":
        state = f"{experiment.state.capitalize()} after {experiment.done:,} of {counted(experiment.total, 'trial')}."
        say(
            f"{state} {experiment.message.removeprefix('Stopped.')}",
            "error" if experiment.state == "failed" else "warning",
        )
    if errors:
        say(
            f"A service failed in {counted(errors, 'trial')}. They are missing, and not counted as wrong.",
            "warning",
        )
    plan = experiment.plan
    if (
        not plan
        or not workspace.visitor.may_change(experiment)
        or not (left or errors or (unjudged > 0 and plan.judge))
    ):
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        cap = (
            st.number_input("Spending cap, US$", 0.0, value=plan.max_cost_usd, format="%g", width=200)
            if plan.max_cost_usd
            else None
        )
        resume = bool(left) and st.button("Resume", type="primary")
        retry = bool(errors or unjudged > 0) and st.button("Retry errors")
    if resume or retry:
        with errors_shown():
            workspace.resume(experiment.id, retry_errors=retry, max_cost_usd=cap)
            st.rerun()
