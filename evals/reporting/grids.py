"""The score heatmap and the step times as data, and as the plain HTML that the pages and the report show.

`charts` draws the same data with Plotly, for the Python API.
"""

from dataclasses import dataclass
from functools import cache
from statistics import fmean

import numpy as np

from bakeoff.evals.analysis.decision import Decision, Status
from bakeoff.evals.analysis.results import Results, Spread
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.text import counted
from bakeoff.evals.reporting.markup import address, render
from bakeoff.evals.reporting.names import Names, names_in
from bakeoff.evals.reporting.racing import drop_reason, progress_of
from bakeoff.evals.reporting.wording import with_interval

# From a score of 0 to 1. It darkens steadily, so it can be read in grey, and has no grey in it to look like a
# missing cell.
SCALE = {0: (247, 232, 190), 0.5: (134, 200, 192), 1: (23, 92, 150)}
# From here the scale is dark enough for white text.
DARK_FROM = 0.78
MAX_QUESTIONS = 80
_UNSCORED_LOG = (
    "These logged answers are not scored yet. Score them with a rubric or a judge, or review a sample."
)
_NEVER_SCORED = {
    "answer": "No answer is scored, because these questions have no reference answers.",
    "trajectory": "No path is scored, because the suite expects no particular path for these questions.",
}


@dataclass(frozen=True)
class Tile:
    value: float | None
    notes: list[str]
    hint: str = ""
    link: str = ""
    dropped: str = ""

    @property
    def style(self) -> str:
        return "" if self.value is None else colours(round(self.value, 2))


@dataclass(frozen=True)
class Heatmap:
    """One score of every cell: a row for each model and a column for each architecture."""

    score: str
    names: Names
    columns: list[str]
    rows: dict[str, list[Tile]]
    meaning: str
    # Why no cell has the score, if none has.
    why_empty: str


@dataclass(frozen=True)
class StepTimes:
    # By the cell's name, and then by step. A cell with no timed step is left out.
    cells: dict[str, dict[str, Spread]]
    longest_s: float


def ink(value: float) -> str:
    return "#ffffff" if value >= DARK_FROM else "#111111"


@cache
def colours(value: float) -> str:
    channels = (np.interp(value, list(SCALE), channel) for channel in zip(*SCALE.values(), strict=True))
    return f"background:rgb({','.join(f'{each:.0f}' for each in channels)});color:{ink(value)}"


def heatmap_of(decision: Decision, score: str) -> Heatmap:
    results = decision.results
    columns = list(results.architectures)
    rows = {
        model: [_cell_tile(decision, score, (model, label)) for label in columns] for model in results.models
    }
    filled = any(tile.value is not None for row in rows.values() for tile in row)
    why_empty = "" if filled else _why_empty(results, score)
    return Heatmap(score, names_in(results), columns, rows, results.meaning(score), why_empty)


def score_grid(decision: Decision, score: str, linked: bool = True) -> str:
    """One score's heatmap as HTML. With `linked`, each tile opens its cell's trials."""
    # With trials and no such score, there is nothing for a grid to fill with.
    results = decision.results
    filled = score in (*results.score_names, decision.corrected and decision.score) or results.trials.empty
    return render("score_grid.html", heatmap=heatmap_of(decision, score), filled=filled, linked=linked)


def _why_empty(results: Results, score: str) -> str:
    if results.trials.empty:
        return "No trial has finished yet."
    if results.experiment.logged and score not in results.score_names:
        unscored = score == "answer" and not results.score_names
        return _UNSCORED_LOG if unscored else "Logged answers have no such score."
    if not results.experiment.scoring_plan:
        return "The imported file has no values for this score."
    if score not in results.score_names:
        return _NEVER_SCORED.get(score, "This score applies to none of these questions.")
    given = (stored.trial.scores.get(score) for stored in results.stored(results.trials["id"].head(20)))
    reason = next((each.reason for each in given if each), "")
    return f"Every score is missing. {reason[:300]}"


def _cell_tile(decision: Decision, score: str, cell: CellKey) -> Tile:
    results = decision.results
    if not results.rows(cell):
        return Tile(None, ["waiting" if results.experiment.running else "not run"])
    scored = decision.cells[cell].scores.get(score)
    corrected = results.reviewed.cells.get(cell) if score == "answer" and results.reviewed.ready else None
    found = corrected or scored
    notes = [f"{found.low:.2f}–{found.high:.2f}" if found else "no score"]
    if corrected:
        notes.append(f"corrected from {scored.mean:.2f}" if scored else "by labels")
    if missing := results.missing(score, cell):
        notes.append(f"{missing} missing")
    if score == decision.score and decision.status(cell) is Status.IN_DOUBT:
        notes.append("in doubt")
    questions = (
        results.reviewed.questions(cell) if corrected else len(results.by_question(score).get(cell, ()))
    )
    hint = f"{with_interval(found)} over {counted(questions, 'question')}"
    dropped = ""
    if why := decision.dropped.get(cell):
        dropped = f"out after {why.questions:,}"
        hint += f". {drop_reason(decision, cell, names_in(results))}"
    return Tile(found.mean if found else None, notes, hint, trials_address(results, cell, by=score), dropped)


def race_log(decision: Decision) -> str:
    """Who is left in a race, and why each of the others is out, the latest first."""
    names = names_in(decision.results)
    reasons = [(names(cell), drop_reason(decision, cell, names)) for cell in decision.dropped]
    return render("race_log.html", progress=progress_of(decision.results), reasons=reasons)


def trials_address(results: Results, cell: CellKey, **more: str) -> str:
    return address("results", experiment=results.experiment.id, model=cell[0], architecture=cell[1], **more)


def question_grid(results: Results, score: str) -> str:
    """Each question's score in each cell, as HTML. If there are too many, the hardest are kept."""
    by_case = results.by_case(score)
    means = {id: [fmean(cases[id]) for cases in by_case.values() if id in cases] for id in results.cases}
    hardest = sorted(means, key=lambda id: fmean(means[id]) if means[id] else 2)[:MAX_QUESTIONS]
    cells = [summary.cell for summary in results.cells]

    def tile(cell: CellKey, id: str) -> Tile:
        scores = by_case.get(cell, {}).get(id)
        link = trials_address(results, cell, by=score, case=id)
        return Tile(fmean(scores) if scores else None, [], link=link)

    return render(
        "question_grid.html",
        names=names_in(results),
        cells=cells,
        rows=[(results.cases[id], [tile(cell, id) for cell in cells]) for id in hardest],
        total=len(results.cases),
    )


def step_times_of(results: Results) -> StepTimes:
    names = names_in(results)
    cells = {names(cell): steps for cell, steps in results.step_times.items() if steps}
    longest = max((spread.p95 for steps in cells.values() for spread in steps.values()), default=0)
    return StepTimes(cells, longest or 1)


def step_bars(results: Results) -> str:
    return render("step_bars.html", times=step_times_of(results))
