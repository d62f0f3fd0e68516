"""The ranked table under a verdict, for a page and for a terminal."""

from dataclasses import dataclass
from itertools import groupby

from bakeoff.evals.analysis.results import CellSummary, Results
from bakeoff.evals.analysis.stats import Interval
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.plurals import counted
from bakeoff.evals.reporting.grids import trials_address
from bakeoff.evals.reporting.markup import render
from bakeoff.evals.reporting.names import names_in
from bakeoff.evals.reporting.page_words import for_page
from bakeoff.evals.reporting.slices import reversals_told
from bakeoff.evals.reporting.verdict import Verdict
from bakeoff.evals.reporting.wording import dollars, duration, title_of, with_interval

ROWS_SHOWN = 5
BAR_WIDTH = 20
CAPTION = "Bars are 95% intervals over questions. Cost is a trial's mean, and time its median."


@dataclass(frozen=True)
class Row:
    cell: CellKey
    name: str
    interval: Interval | None
    standing: str
    # pick, good, open or out.
    tone: str
    cost: str
    time: str
    # Trials that should have the score and do not.
    missing: int


def standings(results: Results, verdict: Verdict) -> list[Row]:
    """Best first. Nothing, until some trial has a score."""
    if not verdict.ranking:
        return []
    name = names_in(results)
    cells = {summary.cell: summary for summary in results.cells}
    return [
        Row(
            cell,
            name(cell),
            verdict.intervals.get(cell),
            *_standing(cells[cell], verdict),
            dollars(cells[cell].per_trial["cost_usd"]),
            duration(cells[cell].median_s),
            results.missing(verdict.score, cell),
        )
        for cell in dict.fromkeys([*_best_first(verdict), *cells])
    ]


def _best_first(verdict: Verdict) -> list[CellKey]:
    """The pick leads the cells that tie with it."""
    picked = verdict.pick.cell if verdict.pick else None
    ties = groupby(verdict.intervals, lambda cell: verdict.intervals[cell].mean)
    return [cell for _, tied in ties for cell in sorted(tied, key=lambda cell: cell != picked)]


def _standing(summary: CellSummary, verdict: Verdict) -> tuple[str, str]:
    cell = summary.cell
    pick = verdict.pick
    assert pick and verdict.ranking
    if cell not in verdict.intervals:
        return "no score", "out"
    if objection := verdict.limits.objection(summary):
        return objection, "out"
    if cell == pick.cell:
        return "pick, shown" if pick.shown else "best guess", "pick"
    if cell in pick.good:
        return f"within {verdict.margin:g}", "good"
    if verdict.race and (dropped := verdict.race.dropped.get(cell)):
        return f"out after {dropped.questions:,}", "out"
    if any(each.rival == cell and each.beaten for each in verdict.ranking.comparisons):
        return "beaten", "out"
    return "may be worse" if pick.shown else "in contention", "open"


def remarks(results: Results, verdict: Verdict) -> list[str]:
    """What could change a reader's mind about the pick."""
    return [*verdict.checked, *reversals_told(results, verdict)]


def verdict_html(results: Results, verdict: Verdict, whole: bool = False) -> str:
    """`whole` is for a page that stands alone: no row is folded away, and none is a link."""
    rows = standings(results, verdict)
    # A fold that hides one row saves no room.
    every = whole or len(rows) <= ROWS_SHOWN + 1
    top = [row for place, row in enumerate(rows) if every or place < ROWS_SHOWN or row.tone == "pick"]
    return render(
        "verdict.html",
        verdict=verdict,
        warnings=verdict.warnings if whole else list(map(for_page, verdict.warnings)),
        top=top,
        rest=[row for row in rows if row not in top],
        places={row.cell: place for place, row in enumerate(rows, 1)},
        links={}
        if whole
        else {row.cell: trials_address(results, row.cell, by=verdict.score) for row in rows},
        remarks=remarks(results, verdict),
        caption=CAPTION,
    )


def text_rows(results: Results, verdict: Verdict) -> list[dict[str, str]]:
    return [
        {
            "Cell": row.name,
            title_of(verdict.score): with_interval(row.interval),
            "0" + "1".rjust(BAR_WIDTH - 1): _bar(row.interval),
            "Standing": f"{row.standing}; {counted(row.missing, 'score')} missing"
            if row.missing
            else row.standing,
            "Cost": row.cost,
            "Time": row.time,
        }
        for row in standings(results, verdict)
    ]


def _bar(interval: Interval | None) -> str:
    """In ASCII, which every terminal and log can show."""
    if not interval:
        return ""
    low, mean, high = (round(each * (BAR_WIDTH - 1)) for each in (interval.low, interval.mean, interval.high))
    return f"{'.' * low}{'=' * (mean - low)}#{'=' * (high - mean)}".ljust(BAR_WIDTH, ".")
