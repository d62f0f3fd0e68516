"""Why an experiment is unfinished, and the buttons that carry it on."""

import streamlit as st

from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.text import counted
from bakeoff.evals.reporting.page_words import LABELS
from bakeoff.evals.service import Workspace
from bakeoff.evals.service.workspace import ASK_THE_HOST
from bakeoff.pages.parts import kept, once
from bakeoff.pages.parts.snapshots import Snapshot
from bakeoff.pages.parts.text import errors_shown, say


def unfinished(workspace: Workspace, experiment: Experiment, current: Snapshot) -> None:
    results = current.results
    left = experiment.total - experiment.done
    if results.race and results.race.left and not left:
        left = results.race.left
        say("The scores have changed since the race ended, and it is open again.", "warning")
    errors = sum(summary.statuses.get("provider_error", 0) for summary in results.cells)
    unjudged = sum(summary.missing for summary in results.cells) - errors
    if experiment.state != "done":
        state = f"{experiment.state.capitalize()} after {experiment.done:,} of {counted(experiment.total, 'trial')}."
        say(
            f"{state} {experiment.message.removeprefix('Stopped.')}",
            "error" if experiment.state == "failed" else "warning",
        )
    elif experiment.message:
        say(f"Scoring it again did not finish. {experiment.message.removeprefix('Stopped.')}", "warning")
    if experiment.state == "failed" and workspace.borrows_for(experiment):
        say(ASK_THE_HOST, "info")
    if errors:
        say(
            f"A service failed in {counted(errors, 'trial')}. They are missing, and not counted as wrong.",
            "warning",
        )
    plan = experiment.plan if experiment.can_run else None
    if (
        not plan
        or not workspace.visitor.may_change(experiment)
        or not (left or errors or (unjudged > 0 and plan.judge))
    ):
        return
    cap = resume = retry = None
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if plan.max_cost_usd:
            key = f"cap-{experiment.id}-{plan.max_cost_usd}"
            cap = kept.number(LABELS["max_cost_usd"], key, plan.max_cost_usd, 0.0, format="%g", width=200)
        if left:
            resume = once.button("Resume", experiment.id, type="primary")
        if errors or unjudged > 0:
            retry = once.button("Retry errors", experiment.id)
    if press := resume or retry:
        with errors_shown():
            press.do(workspace.resume, experiment.id, retry_errors=press is retry, max_cost_usd=cap)
            st.rerun()
