"""Heatmaps and step times as plain HTML for the pages: light to send, and every cell is a link."""

from dataclasses import dataclass
from functools import cache
from statistics import fmean

from plotly.colors import sample_colorscale

from bakeoff.evals.analysis.results import Results
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.plurals import counted
from bakeoff.evals.reporting.heatmaps import SCALE, ink
from bakeoff.evals.reporting.markup import address, render
from bakeoff.evals.reporting.names import names_in
from bakeoff.evals.reporting.racing import drop_note, drop_reason, progress_of
from bakeoff.evals.reporting.wording import with_interval

MAX_QUESTIONS = 80
_UNSCORED_LOG = (
    "These logged answers are not scored yet. Score them with a rubric or a judge, or review a sample."
)
_NEVER_SCORED = {
    "answer": "No answer is scored, because these questions have no reference answers.",
    "trajectory": "No path is scored, because the suite expects no particular path for these questions.",
}


@dataclass(frozen=True)
class _Tile:
    value: float | None
    notes: list[str]
    hint: str = ""
    link: str = ""
    dropped: str = ""

    @property
    def style(self) -> str:
        return "" if self.value is None else colours(round(self.value, 2))


@cache
def colours(value: float) -> str:
    return f"background:{sample_colorscale(SCALE, value)[0].replace(' ', '')};color:{ink(value)}"


def score_grid(results: Results, score: str) -> str:
    names = names_in(results)
    rows = {
        model: [_cell_tile(results, score, (model, label)) for label in results.architectures]
        for model in results.models
    }
    return render(
        "score_grid.html",
        score=score,
        names=names,
        columns=results.architectures,
        # With trials and no such score, there is nothing for a grid to fill with.
        rows=rows if score in results.score_names or results.trials.empty else {},
        reason=why_empty(results, score),
        meaning=results.meaning(score),
    )


def why_empty(results: Results, score: str) -> str:
    """Nothing, if any cell has the score."""
    if any(score in summary.scores for summary in results.cells):
        return ""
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


def _cell_tile(results: Results, score: str, cell: CellKey) -> _Tile:
    if not results.rows(cell):
        return _Tile(None, ["waiting" if results.experiment.running else "not run"])
    found = next(summary for summary in results.cells if summary.cell == cell).scores.get(score)
    notes = [f"{found.low:.2f}–{found.high:.2f}" if found else "no score"]
    if score == "answer" and results.reviewed.ready and (corrected := results.reviewed.cells.get(cell)):
        notes.append(f"corrected {corrected.mean:.2f}")
    if missing := results.missing(score, cell):
        notes.append(f"{missing} missing")
    questions = counted(len(results.by_case(score).get(cell, ())), "question")
    hint = f"{with_interval(found)} over {questions}"
    if dropped := drop_note(results, cell):
        hint += f". {drop_reason(results, cell, names_in(results))}"
    link = trials_address(results, cell, by=score)
    return _Tile(found.mean if found else None, notes, hint, link, dropped)


def race_log(results: Results) -> str:
    """Who is left in a race, and why each of the others is out, the latest first."""
    names = names_in(results)
    dropped = results.race.dropped if results.race else {}
    reasons = [(names(cell), drop_reason(results, cell, names)) for cell in dropped]
    return render("race_log.html", progress=progress_of(results), reasons=reasons)


def trials_address(results: Results, cell: CellKey, **more: str) -> str:
    return address("results", experiment=results.experiment.id, model=cell[0], architecture=cell[1], **more)


def question_grid(results: Results, score: str) -> str:
    """Hardest first, so that the ones worth reading are kept when there are too many to draw."""
    by_case = results.by_case(score)
    means = {id: [fmean(cases[id]) for cases in by_case.values() if id in cases] for id in results.cases}
    hardest = sorted(means, key=lambda id: fmean(means[id]) if means[id] else 2)[:MAX_QUESTIONS]
    cells = [summary.cell for summary in results.cells]

    def tile(cell: CellKey, id: str) -> _Tile:
        scores = by_case.get(cell, {}).get(id)
        link = trials_address(results, cell, by=score, case=id)
        return _Tile(fmean(scores) if scores else None, [], link=link)

    return render(
        "question_grid.html",
        names=names_in(results),
        cells=cells,
        rows=[(results.cases[id], [tile(cell, id) for cell in cells]) for id in hardest],
        total=len(results.cases),
    )


def step_bars(results: Results) -> str:
    timed = {cell: steps for cell, steps in results.step_times.items() if steps}
    longest = max((spread.p95 for steps in timed.values() for spread in steps.values()), default=0)
    return render("step_bars.html", names=names_in(results), timed=timed, longest=longest or 1)
