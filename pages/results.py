"""The verdict, the heatmaps, and where the time and money went."""

import streamlit as st

from bakeoff.evals.records.plurals import counted
from bakeoff.evals.reporting import charts, heatmaps
from bakeoff.evals.reporting.report import detail_rows, grid_rows
from bakeoff.evals.reporting.verdict import DEFAULT_MARGIN, decide
from bakeoff.evals.reporting.wording import name_of, title_of
from bakeoff.pages.parts import live, navigation, pickers, scoring, session, trial_list
from bakeoff.pages.parts.rubrics import rubric_panel
from bakeoff.pages.parts.snapshots import Snapshot, snapshot
from bakeoff.pages.parts.text import bullets, errors_shown, say, table

# More columns than this leave no room for step times beside the heatmaps.
NARROW_GRID = 3


def show() -> None:
    workspace = session.workspace()
    picker, setting = st.columns([4, 1])
    with picker:
        experiment = pickers.choose_experiment(workspace)
    if not experiment:
        return
    hint = "How far below the leader a cheaper or faster cell may be."
    margin = setting.number_input("Margin", 0.0, 1.0, DEFAULT_MARGIN, 0.01, help=hint)
    live.watch(experiment, lambda current: _overview(current, margin))
    current = snapshot(workspace, experiment)
    if not current.results.score_names:
        return
    if experiment.running:
        say(
            f"Below: as of {counted(len(current.results.trials), 'trial')}. It is redrawn when the run ends.",
            "small",
        )
    _questions(current)
    _details(current)
    rubric_panel(workspace, experiment)
    with st.expander("Scoring: agreement with people, and scoring again"), errors_shown():
        scoring.agreement_panel(workspace, experiment)
        scoring.rescore_panel(workspace, experiment)
    trial_list.open_if_asked(workspace, current.results)


def _overview(current: Snapshot, margin: float) -> None:
    results = current.results
    verdict = current.made(decide, margin)
    with st.container(border=True, gap="xsmall"):
        say(verdict.headline, "heading")
        for warning in verdict.warnings:
            say(warning, "warning")
        bullets(verdict.sentences)
    scores = (
        [results.lead_score, "trajectory"] if results.lead_score != "trajectory" else ["answer", "trajectory"]
    )
    narrow = len(results.architectures) <= NARROW_GRID
    maps, times = st.columns([7, 3], gap="medium") if narrow else (st.container(), st.container())
    with maps:
        live.score_heatmaps(current, scores)
        conditions = results.experiment.provenance["conditions"]
        say(
            " ".join(
                ["Ranges are 95% intervals over questions. Click a cell to see its trials.", *conditions]
            ),
            "small",
        )
    if any(results.step_times.values()):
        with times:
            say("Time per step", "subheading")
            figure = current.made(charts.step_times)
            scrolls = figure.layout.height > 600
            with st.container(height=440 if scrolls else "content", border=scrolls):
                live.chart(figure, "step-times")


def _questions(current: Snapshot) -> None:
    results = current.results
    say("By question", "heading")
    names = results.score_names
    score = st.selectbox(
        "Score",
        names,
        names.index(results.lead_score) if results.lead_score in names else 0,
        title_of,
        width=320,
    )
    main = score in (results.lead_score, "trajectory")
    if not main:
        live.score_heatmap(current, score)
    questions = tuple(current.made(heatmaps.shown_questions))
    cut = (
        f" These are the {len(questions)} hardest of {len(results.cases):,}."
        if len(questions) < len(results.cases)
        else ""
    )
    say(f"Each cell is the mean of a question's replicates, hardest question first.{cut}", "small")
    both = main and len(results.cells) <= 4 and "trajectory" in names
    shown = list(dict.fromkeys([results.lead_score, "trajectory"])) if both else [score]
    for column, name in zip(st.columns(len(shown), gap="medium"), shown, strict=True):
        with column, st.container(height="content" if len(questions) <= 20 else 640, border=False):
            say(title_of(name), "subheading")
            if clicked := live.clickable(
                current.made(heatmaps.question_heatmap, name, questions), f"questions-{name}"
            ):
                model, architecture = results.cells[clicked[1]].cell
                case = questions[clicked[0]]
                navigation.go(
                    "results",
                    experiment=results.experiment.id,
                    model=model,
                    architecture=architecture,
                    case=case,
                )


def _details(current: Snapshot) -> None:
    results = current.results
    say("Quality against time and cost", "heading")
    paid = any(summary.per_trial["cost_usd"] for summary in results.cells)
    figures = {
        what: current.made(charts.frontier, results.lead_score, what)
        for what in (["latency", "cost"] if paid else ["latency"])
    }
    for column, (what, figure) in zip(st.columns(len(figures)), figures.items(), strict=True):
        with column:
            if figure:
                live.chart(figure, f"frontier-{what}")
            else:
                say(f"No cell has both a score and a known {what}.", "small")
    for rows in (grid_rows, detail_rows):
        table(current.made(rows))
    say(
        "pass^k is how often all k replicates of a question succeed. Counts and tokens are means a trial.",
        "small",
    )
    if results.trials["expected"].any():
        say("What was chosen", "heading")
        cell = st.selectbox("Cell", [summary.cell for summary in results.cells], format_func=name_of)
        if matrix := current.made(heatmaps.confusion_matrix, cell):
            say(
                f"Expected down the side, chosen across the top; at most the {heatmaps.MAX_CONFUSED} most confused.",
                "small",
            )
            live.chart(matrix, "confusion")
