"""One cell's score over the runs of a suite, or over the days of a log."""

import streamlit as st

from bakeoff.evals.analysis.history import MAX_RUNS, history, related
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.reporting.history import history_chart, history_rows, periods_chart
from bakeoff.evals.reporting.periods import CAPTION, period_rows
from bakeoff.evals.reporting.wording import title_of
from bakeoff.evals.service import Workspace
from bakeoff.pages.parts import kept, live, pickers
from bakeoff.pages.parts.snapshots import Snapshot, snapshot
from bakeoff.pages.parts.text import say, table


def over_time_panel(workspace: Workspace, experiment: Experiment) -> None:
    panel = st.expander("A cell over time", key="over-time", on_change="rerun")
    # It reads every run of the suite, so only when asked.
    if panel.open:
        with panel:
            _over_time(workspace, experiment)


def log_over_time(current: Snapshot) -> None:
    score = current.verdict.stored_score
    if not (rows := current.made(period_rows, score)):
        say("This needs scored answers from two days or two files. Import another, and score it.", "small")
        return
    live.chart(current.made(periods_chart, score), "periods-chart")
    say(f"{title_of(score)} scores, {CAPTION}.", "small")
    table(rows)


def _over_time(workspace: Workspace, experiment: Experiment) -> None:
    if experiment.logged:
        log_over_time(snapshot(workspace, experiment))
        return
    results = snapshot(workspace, experiment).results
    if not results.score_names:
        say("No trial has a score yet.", "small")
        return
    with st.container(horizontal=True):
        cell = pickers.choose_cell(results)
        score = kept.one_of(
            "Score",
            f"score-{experiment.id}",
            results.score_names,
            results.lead_score,
            format_func=title_of,
            width=240,
        )
    runs = related(experiment, cell, workspace.experiments())
    points = history(
        results, cell, score, (snapshot(workspace, each).results for each in runs), workspace.scorers
    )
    if len(points) < 2:
        say(
            f"This needs two runs of {experiment.suite} in which the cell has that score. Try Run again.",
            "small",
        )
        return
    live.chart(history_chart(points, score), "over-time-chart")
    say(
        f"Up to {MAX_RUNS} runs of {experiment.suite}, oldest first, with 95% intervals. The line joins only those "
        f"with the questions and scorer of {experiment.name}.",
        "small",
    )
    table(history_rows(points))
