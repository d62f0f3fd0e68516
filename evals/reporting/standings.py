"""The ranked table under a verdict, for a page and for a terminal."""

from dataclasses import dataclass
from itertools import groupby

from bakeoff.evals.analysis.decision import Decision, Status
from bakeoff.evals.analysis.stats import Interval
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.text import counted
from bakeoff.evals.reporting.grids import trials_address
from bakeoff.evals.reporting.markup import render
from bakeoff.evals.reporting.page_words import for_page
from bakeoff.evals.reporting.verdict import Verdict
from bakeoff.evals.reporting.wording import dollars, duration, title_of, with_interval

ROWS_SHOWN = 5
BAR_WIDTH = 20
CAPTION = "Bars are 95% intervals over questions. Cost is a trial's mean, and time its median."
_TONES = {Status.PICK: "pick", Status.GOOD_ENOUGH: "good", Status.OPEN: "open"}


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


def standings(verdict: Verdict) -> list[Row]:
    """The table's rows, best first. Empty until some trial has a score."""
    if not verdict.ranking:
        return []
    return [
        Row(
            cell,
            verdict.name(cell),
            verdict.intervals.get(cell),
            standing_of(verdict, cell),
            _TONES.get(verdict.status(cell), "out"),
            dollars(verdict.cells[cell].cost_usd),
            duration(verdict.cells[cell].median_s),
            verdict.results.missing(verdict.score, cell),
        )
        for cell in best_first(verdict)
    ]


def best_first(verdict: Verdict) -> list[CellKey]:
    """Every cell, best first, with the pick ahead of any that tie with it, and those with no score last."""
    picked = verdict.pick.cell if verdict.pick else None
    ties = groupby(verdict.intervals, lambda cell: verdict.intervals[cell].mean)
    scored = [cell for _, tied in ties for cell in sorted(tied, key=lambda cell: cell != picked)]
    return list(dict.fromkeys([*scored, *verdict.cells]))


def standing_of(decision: Decision, cell: CellKey) -> str:
    confirmed = decision.pick is not None and decision.pick.confirmed
    dropped = decision.dropped.get(cell)
    return {
        Status.NO_SCORE: "no score",
        Status.OVER_LIMIT: decision.limits.objection(decision.cells[cell]),
        Status.IN_DOUBT: "in doubt",
        Status.PICK: "pick, confirmed" if confirmed else "best guess",
        Status.GOOD_ENOUGH: f"within {decision.margin:g}",
        Status.DROPPED: f"out after {dropped.questions:,}" if dropped else "",
        Status.BEATEN: "beaten",
        Status.OPEN: "may be worse" if confirmed else "in contention",
    }[decision.status(cell)]


def verdict_html(verdict: Verdict, whole: bool = False) -> str:
    """The verdict and its table as HTML. With `whole`, for a file, no row is folded away or linked."""
    rows = standings(verdict)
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
        else {row.cell: trials_address(verdict.results, row.cell, by=verdict.score) for row in rows},
        caption=CAPTION,
    )


def text_rows(verdict: Verdict) -> list[dict[str, str]]:
    return [
        {
            "Cell": row.name,
            title_of(verdict.score) + ", corrected" * verdict.corrected: with_interval(row.interval),
            "0" + "1".rjust(BAR_WIDTH - 1): _bar(row.interval),
            "Standing": f"{row.standing}; {counted(row.missing, 'score')} missing"
            if row.missing
            else row.standing,
            "Cost": row.cost,
            "Time": row.time,
        }
        for row in standings(verdict)
    ]


def _bar(interval: Interval | None) -> str:
    """Draw an interval in ASCII, which every terminal and log can show."""
    if not interval:
        return ""
    low, mean, high = (round(each * (BAR_WIDTH - 1)) for each in (interval.low, interval.mean, interval.high))
    return f"{'.' * low}{'=' * (mean - low)}#{'=' * (high - mean)}".ljust(BAR_WIDTH, ".")
