"""An experiment's progress, its stop and resume buttons, and its heatmaps."""

from collections.abc import Callable
from functools import partial

import plotly.graph_objects as go
import streamlit as st

from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.text import counted
from bakeoff.evals.reporting import grids
from bakeoff.evals.reporting.markup import render
from bakeoff.evals.reporting.names import names_in
from bakeoff.evals.reporting.page_words import LABELS, unusual_settings
from bakeoff.evals.reporting.paths import route_graphs
from bakeoff.evals.reporting.verdict import Verdict
from bakeoff.evals.reporting.wording import conditions_of, describe_progress, spent_so_far
from bakeoff.evals.service import Workspace
from bakeoff.evals.service.workspace import ASK_THE_HOST
from bakeoff.pages.parts import kept, once, session
from bakeoff.pages.parts.jobs import progress
from bakeoff.pages.parts.snapshots import Snapshot, snapshot
from bakeoff.pages.parts.text import errors_shown, say

REFRESH_S = 2
STEPS_SHOWN = 3
ROUTES_KEY = (
    "Each number is the share of trials that took that edge. A dashed edge is a decision, "
    "and a square box is a tool called inside a node."
)


def watch(experiment: Experiment, draw: Callable[[Snapshot], None]) -> None:
    """Draw the progress and call `draw`, again and again while the experiment runs. The rest of the page stays."""

    @st.fragment(run_every=REFRESH_S if experiment.running else None)
    def refreshed() -> None:
        with errors_shown():
            workspace = session.workspace()
            now = workspace.experiment(experiment.id)
            if now.running != experiment.running:
                st.rerun()
            current = snapshot(workspace, now)
            # Streamlit replaces elements by position: if the verdict moved, the old one would linger beside it.
            with st.container():
                if now.running:
                    _progress(workspace, now, current)
                else:
                    _unfinished(workspace, now, current)
            draw(current)

    refreshed()


def _progress(workspace: Workspace, experiment: Experiment, current: Snapshot) -> None:
    doing, share = describe_progress(experiment)
    spent = spent_so_far(experiment, current.results.unknown_costs)
    progress(
        experiment.id,
        f"{doing} · {spent}" if spent else doing,
        share,
        partial(workspace.stop, experiment.id) if workspace.visitor.may_change(experiment) else None,
    )
    steps = experiment.activity.get("steps", [])
    names = current.made(names_in)
    shown = [
        f"{step} ({names((model, label))}, {case})" for model, label, case, _, step in steps[:STEPS_SHOWN]
    ]
    more = [f"{len(steps) - STEPS_SHOWN} more"] if len(steps) > STEPS_SHOWN else []
    say(f"Now running: {' · '.join(shown + more) or 'nothing yet'}", "small")


def _unfinished(workspace: Workspace, experiment: Experiment, current: Snapshot) -> None:
    """Say why an experiment is unfinished, and draw the buttons that carry it on."""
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


def chart(figure: go.Figure, key: str) -> None:
    st.plotly_chart(figure, key=key, config={"displayModeBar": False})


def score_heatmap(current: Snapshot, score: str) -> None:
    """Draw one score of every cell. A click opens the cell's trials on the Results page."""
    st.html(current.decided(grids.score_grid, score))


def overview(current: Snapshot, scores: tuple[str, ...]) -> None:
    """Draw the heatmaps, with the time per step beside them."""
    # Laid out by the style sheet, since each of Streamlit's columns is sent to every viewer at every refresh.
    with st.container(key="overview"):
        st.html(current.decided(_heatmaps, scores))
        # The box scrolls, not its contents, so that a refresh leaves it where it was.
        with st.container(key="step-times"):
            st.html(current.made(grids.step_bars))


def _heatmaps(verdict: Verdict, scores: tuple[str, ...]) -> str:
    results = verdict.results
    experiment = results.experiment
    rubrics = [name for name in experiment.rubrics if name in results.score_names]
    return render(
        "heatmaps.html",
        heatmaps=[grids.score_grid(verdict, score) for score in dict.fromkeys([*scores, *rubrics])],
        race_log=grids.race_log(verdict) if results.race else "",
        notes=[*conditions_of(experiment), unusual_settings(experiment.plan) if experiment.plan else ""],
    )


def routes(current: Snapshot, cell: CellKey, *, side_by_side: bool = True) -> None:
    """Draw a cell's graph for each route, with the share of trials that took each edge."""
    if not (graphs := current.made(route_graphs, cell)):
        say("This cell has no traces to draw.", "small")
        return
    places = st.columns(len(graphs), gap="medium") if side_by_side else [st.container()] * len(graphs)
    for place, graph in zip(places, graphs, strict=True):
        with place:
            say(graph.title, "label")
            st.graphviz_chart(graph.dot)
