"""A log's score over time, as rows, sentences and JSON."""

from dataclasses import asdict
from itertools import pairwise
from typing import Any

from bakeoff.evals.analysis.periods import Period, periods_of
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.reporting.names import names_in
from bakeoff.evals.reporting.wording import UNKNOWN, fields_of_cell, with_interval

CAPTION = "by the scorer alone, with 95% intervals"
# A smaller fall is pointed out only if it is confirmed.
NOTABLE = 0.05


def period_rows(results: Results, score: str) -> list[dict[str, str]]:
    names = names_in(results)
    return [
        {
            **({"Cell": names(cell)} if len(results.cells) > 1 else {}),
            "When": period.name,
            "Score": with_interval(period.score),
            "Questions": f"{period.questions:,}",
            "Missing": f"{period.missing:,}",
            "Change": _change(period),
        }
        for cell, periods in periods_of(results, score).items()
        for period in periods
    ]


def _change(period: Period) -> str:
    if not (change := period.change):
        return UNKNOWN
    return f"{change.mean:+.2f} ({change.low:+.2f} to {change.high:+.2f}){', a fall' if period.fell else ''}"


def falls_told(results: Results, score: str) -> list[str]:
    """Describe each cell's latest confirmed fall that has not been made good, or else a fall in the last period."""
    said = []
    for cell, periods in periods_of(results, score).items():
        last = periods[-1]
        steps = list(pairwise(periods))
        falls = [(a, b) for a, b in steps if b.fell and last.score.mean < a.score.low]
        before, after = (falls or steps)[-1]
        if falls or before.score.mean - after.score.mean > NOTABLE:
            whose = f"{names_in(results)(cell)}'s" if len(results.cells) > 1 else "The"
            sure = "That is more than chance can explain." if after.fell else "Chance could explain that."
            said.append(
                f"{whose} {score} score fell from {before.score.mean:.2f} ({before.name}) to "
                f"{after.score.mean:.2f} ({after.name}). {sure}"
            )
    return said


def periods_json(results: Results, score: str) -> list[dict[str, Any]]:
    return [
        {**fields_of_cell(cell), **asdict(period), "fell": period.fell}
        for cell, periods in periods_of(results, score).items()
        for period in periods
    ]
