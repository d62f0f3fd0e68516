"""A log's score day by day, or file by file, and where it fell. See docs/logs.md."""

import math
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import pairwise

from scipy.special import ndtri

from bakeoff.evals.analysis.results import Results
from bakeoff.evals.analysis.stats import ALPHA, Interval, mean_interval
from bakeoff.evals.records.cell import CellKey

_DATES = (
    "%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%m/%d/%Y", "%d/%m/%Y", "%m/%d/%y", "%d/%m/%y", "%d.%m.%Y", "%b %d, %Y",
    "%B %d, %Y", "%d %b %Y", "%a, %d %b %Y",
)  # fmt: skip
_TIME_OF_DAY = re.compile(r"[ T,]+\d{1,2}:\d\d.*")


@dataclass(frozen=True)
class Period:
    name: str
    questions: int
    missing: int
    score: Interval
    # From the period before. Its interval allows for how many changes the cell has.
    change: Interval | None = None

    @property
    def fell(self) -> bool:
        """Whether a fall is statistically confirmed."""
        return self.change is not None and self.change.high < 0


def periods_of(results: Results, score: str) -> dict[CellKey, list[Period]]:
    """Each cell's periods, oldest first. A cell that has this score in only one period is left out."""
    if not results.experiment.logged or score not in results.scores:
        return {}
    names = _names(results)
    order = _in_order(list(dict.fromkeys(names)))
    found = {}
    for summary in results.cells:
        rows = defaultdict(list)
        for row in results.rows(summary.cell):
            rows[names[row]].append(row)
        periods = [
            Period(
                name,
                len(scores),
                len(results.missing_among(score, rows[name])),
                mean_interval([*scores.values()]),
            )
            for name in order
            if (scores := results.among(score, rows[name]))
        ]
        if steps := list(pairwise(periods)):
            later = [replace(b, change=change(a.score, b.score, len(steps))) for a, b in steps]
            found[summary.cell] = [periods[0], *later]
    return found


def change(before: Interval, after: Interval, among: int = 1) -> Interval:
    """Newcombe's interval for two independent scores, widened by Bonferroni's rule for `among` changes."""
    wider = float(ndtri(1 - ALPHA / 2 / among) / ndtri(1 - ALPHA / 2))
    gap = after.mean - before.mean
    down = wider * math.hypot(after.mean - after.low, before.high - before.mean)
    up = wider * math.hypot(after.high - after.mean, before.mean - before.low)
    return Interval(gap, max(-1.0, gap - down), min(1.0, gap + up))


def _in_order(names: list[str]) -> list[str]:
    """Sort the names if all are dates. Of two readings, as 03/04 has, the one that spans less time is taken."""
    readings = []
    for form in _DATES:
        with suppress(ValueError):
            readings.append(sorted((datetime.strptime(name, form), name) for name in names))
    if not (names and readings):
        return names
    return [name for _, name in min(readings, key=lambda days: days[-1][0] - days[0][0])]


def _days(results: Results) -> list[str]:
    """Each trial's day, in UTC, or else its `day` column. Empty where it has neither."""
    trials = results.trials
    days = []
    for time, own, answer in zip(trials["started_at"], trials["metadata"], results.sliceable, strict=True):
        written = _TIME_OF_DAY.sub("", answer.metadata.get("day", "")) if own else ""
        days.append(f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d}" if time else written)
    return days


def _names(results: Results) -> list[str]:
    """Each trial's period: its day or, if the log has just one or does not say, its file."""
    logs = results.experiment.provenance.logs or ()
    alike = len({log.file for log in logs}) < len(logs)
    files = {number: f"{log.file} ({number + 1})" if alike else log.file for number, log in enumerate(logs)}
    days = _days(results)
    by_day = len({*days} - {""}) > 1
    return [
        day if day and by_day else files.get(file, "earlier files")
        for day, file in zip(days, results.trials["log_file"], strict=True)
    ]
