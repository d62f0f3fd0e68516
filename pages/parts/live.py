"""An experiment's progress, its stop and resume buttons, and its heatmaps."""

from collections.abc import Callable, Sequence
from functools import partial

import plotly.graph_objects as go
import streamlit as st

from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.reporting import heatmaps
from bakeoff.evals.reporting.wording import spent_so_far, title_of
from bakeoff.evals.running.experiment_job import describe
from bakeoff.evals.workspace import Workspace
from bakeoff.pages.parts import navigation, session
from bakeoff.pages.parts.jobs import progress
from bakeoff.pages.parts.resuming import unfinished
from bakeoff.pages.parts.snapshots import Snapshot, snapshot
from bakeoff.pages.parts.text import errors_shown, say

REFRESH_S = 2
STEPS_SHOWN = 3


def watch(experiment: Experiment, draw: Callable[[Snapshot], None]) -> None:
    """Progress and then `draw`, refreshed while the experiment runs, without redrawing the whole page."""

    @st.fragment(run_every=REFRESH_S if experiment.running else None)
    def refreshed() -> None:
        with errors_shown():
            workspace = session.workspace()
            now = workspace.experiment(experiment.id)
            if now.running != experiment.running:
                st.rerun()
            current = snapshot(workspace, now)
            if now.running:
                _progress(workspace, now, current)
            else:
                unfinished(workspace, now, current)
            draw(current)

    refreshed()


def _progress(workspace: Workspace, experiment: Experiment, current: Snapshot) -> None:
    doing, share = describe(experiment)
    spent = spent_so_far(experiment.spent_usd, current.results.unknown_costs)
    progress(
        experiment.id,
        f"{doing} · {spent}" if spent else doing,
        share,
        partial(workspace.stop, experiment.id) if workspace.visitor.may_change(experiment) else None,
    )
    steps = experiment.activity.get("steps", [])
    shown = [f"{step} ({architecture}, {case})" for _, architecture, case, _, step in steps[:STEPS_SHOWN]]
    more = [f"{len(steps) - STEPS_SHOWN} more"] if len(steps) > STEPS_SHOWN else []
    say(f"Now running: {' · '.join(shown + more) or 'nothing yet'}", "small")


def chart(figure: go.Figure, key: str) -> None:
    st.plotly_chart(figure, key=key, config={"displayModeBar": False})


def clickable(figure: go.Figure, key: str) -> tuple[int, int] | None:
    """The row and column of the heatmap cell that was just clicked."""
    # A new key after each click clears the selection, so that the same cell can be clicked again.
    clicks = st.session_state.get(f"{key}-clicks", 0)
    widget = f"{key}-{clicks}"

    def note() -> None:
        if points := st.session_state[widget].selection.points:
            st.session_state[f"{key}-clicked"] = int(points[0]["y"]), int(points[0]["x"])
            st.session_state[f"{key}-clicks"] = clicks + 1

    st.plotly_chart(
        figure, key=widget, on_select=note, selection_mode="points", config={"displayModeBar": False}
    )
    clicked: tuple[int, int] | None = st.session_state.pop(f"{key}-clicked", None)
    return clicked


def score_heatmap(current: Snapshot, score: str) -> None:
    """A click opens the cell's trials on the Results page."""
    results = current.results
    say(f"{title_of(score)} score", "subheading")
    clicked = clickable(current.made(heatmaps.score_heatmap, score), f"heatmap-{score}")
    say(results.meaning(score), "small")
    if clicked:
        model = results.models[clicked[0]]
        architecture = results.architectures[clicked[1]]
        navigation.go("results", experiment=results.experiment.id, model=model, architecture=architecture)


def score_heatmaps(current: Snapshot, scores: Sequence[str]) -> None:
    for column, score in zip(st.columns(len(scores), gap="medium"), scores, strict=True):
        with column:
            score_heatmap(current, score)
