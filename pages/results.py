"""The verdict, the heatmaps, the paths taken, and where the time and money went."""

from functools import partial

import streamlit as st

from bakeoff.evals.records.text import counted
from bakeoff.evals.reporting import charts, classification, grids
from bakeoff.evals.reporting.periods import period_rows
from bakeoff.evals.reporting.pictures import picture_html, pictures_of
from bakeoff.evals.reporting.report import detail_rows, grid_rows
from bakeoff.evals.reporting.wording import title_of
from bakeoff.pages.parts import decision, kept, live, pickers, scoring, session, slicing, trial_list
from bakeoff.pages.parts.logs import failures_panel
from bakeoff.pages.parts.over_time import log_over_time
from bakeoff.pages.parts.rubrics import rubric_panel
from bakeoff.pages.parts.snapshots import Snapshot, snapshot
from bakeoff.pages.parts.text import errors_shown, say, table


def show() -> None:
    workspace = session.workspace()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        with st.container():
            experiment = pickers.choose_experiment(workspace)
        if not experiment:
            return
        before = snapshot(workspace, experiment)
        only = slicing.choose(before.results.slices)
        decision.choose_terms(before)
        pickers.keys_panel(workspace)
    live.watch(experiment, lambda current: _overview(current.sliced(only)))
    whole = snapshot(workspace, experiment)
    current = whole.sliced(only)
    if whole.results.trials.empty:
        return
    if experiment.running:
        trials = counted(len(whole.results.trials), "trial")
        say(f"Below: as of {trials}. It is redrawn when the run ends.", "small")
    scoring.step_map_panel(workspace, whole)
    views = {"By question": _questions, "Paths": _paths, "Time and cost": _costs}
    views = {title: partial(_picture, title) for title in current.made(pictures_of)} | views
    if any(len(summary.pass_k) > 1 for summary in current.results.cells):
        views["Reliability"] = _reliability
    if current.results.trials["expected"].any():
        views = (
            {"Labels": _choices} | views
            if current.results.suite.labels
            else views | {"What was chosen": _choices}
        )
    if current.made(period_rows, current.verdict.stored_score):
        views = {"Over time": log_over_time} | views
    if current.results.slices and current.results.score_names:
        views["By slice"] = slicing.by_slice
    # Only the open tab is drawn, so Plotly is not fetched until a figure is asked for.
    for tab, view in zip(
        st.tabs(list(views), key="view", bind="query-params", on_change="rerun"), views.values(), strict=True
    ):
        if tab.open:
            with tab:
                view(current)
    rubric_panel(workspace, experiment)
    failures_panel(workspace, experiment)
    with st.expander("Scoring: agreement with people, and scoring again"), errors_shown():
        scoring.agreement_panel(workspace, whole.results)
        scoring.rescore_panel(workspace, experiment, whole.results.score_names)
    trial_list.open_if_asked(current)


def _overview(current: Snapshot) -> None:
    lead = current.verdict.score
    decision.show(current)
    answer, second = current.results.main_scores
    live.overview(current, (answer if lead == second else lead, second))


def _picture(title: str, current: Snapshot) -> None:
    st.html(current.made(picture_html, title))


def _questions(current: Snapshot) -> None:
    results = current.results
    if not (names := results.score_names):
        say("No trial has a score.", "small")
        return
    first = results.lead_score if results.lead_score in names else names[0]
    key = f"score-{results.experiment.id}"
    score = kept.one_of("Score", key, names, first, format_func=title_of, width=320)
    if score not in (current.verdict.score, results.main_scores[1], *results.experiment.rubrics):
        live.score_heatmap(current, score)
    st.html(current.made(grids.question_grid, score))


def _paths(current: Snapshot) -> None:
    cell = pickers.choose_cell(current.results)
    say(live.ROUTES_KEY, "small")
    live.routes(current, cell)


def _costs(current: Snapshot) -> None:
    results = current.results
    paid = any(summary.cost_usd for summary in results.cells)
    prices = ["latency", "cost"] if paid else ["latency"]
    for column, what in zip(st.columns(len(prices)), prices, strict=True):
        with column:
            say(f"Quality against {what}", "subheading")
            if figure := current.decided(charts.frontier, what):
                live.chart(figure, f"frontier-{what}")
            else:
                say(f"No cell has both a score and a known {what}.", "small")
    for rows in (grid_rows, detail_rows):
        table(current.made(rows))
    say(
        "pass^k is how often all k replicates of a question succeed. Counts and tokens are means a trial.",
        "small",
    )


def _reliability(current: Snapshot) -> None:
    say(charts.PASS_K, "small")
    if curve := current.decided(charts.pass_curve):
        live.chart(curve, "pass-curve")


def _choices(current: Snapshot) -> None:
    if rows := current.made(classification.macro_f1_rows):
        table(rows)
        say(classification.MACRO_F1, "small")
    cell = pickers.choose_cell(current.results)
    if matrix := current.made(charts.confusion_matrix, cell):
        say(
            f"Expected down the side, chosen across the top; at most the {charts.MAX_CONFUSED} most confused.",
            "small",
        )
        live.chart(matrix, "confusion")
        if rows := current.made(classification.label_rows, cell):
            table(rows)
    else:
        say("This cell has made no choice yet.", "small")
