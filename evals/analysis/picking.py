"""The user's limits, and the choice among the cells that meet them. See docs/statistics.md."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.analysis.results import CellSummary
from bakeoff.evals.records.cell import CellKey


@dataclass(frozen=True)
class Limits:
    """The most that the user will pay for a trial, and wait for the median one."""

    cost_usd: float | None = None
    median_s: float | None = None

    def __post_init__(self) -> None:
        for what, limit in (("cost", self.cost_usd), ("time", self.median_s)):
            if limit is not None and not 0 <= limit < math.inf:
                raise InputError(f"A limit on {what} must be a number, 0 or more, not {limit}.")

    def objection(self, summary: CellSummary) -> str:
        """Why the cell cannot be picked, if so. What is unknown is not known to be under a limit."""
        for what, over, value, limit in (
            ("cost", "too costly", summary.cost_usd, self.cost_usd),
            ("time", "too slow", summary.median_s, self.median_s),
        ):
            if limit is not None and (value is None or value > limit):
                return f"{what} unknown" if value is None else over
        return ""


NO_LIMITS = Limits()


@dataclass(frozen=True)
class Pick:
    cell: CellKey
    # Whether it is statistically confirmed to be within the margin of the best cell that meets the limits.
    confirmed: bool
    # All the cells of which that is confirmed, cheapest first.
    good: tuple[CellKey, ...] = ()
    within_limits: bool = True


def choose(
    means: Mapping[CellKey, float],
    summaries: Mapping[CellKey, CellSummary],
    limits: Limits,
    confirmed: Sequence[CellKey],
    dropped: Collection[CellKey] = (),
) -> Pick:
    """Pick the cheapest confirmed cell or, with none, the best guess.

    `means` has the cells that may be picked, best first, and `confirmed` those that are good enough.
    """

    def thrift(cell: CellKey) -> tuple[float, ...]:
        summary = summaries[cell]
        values = summary.cost_usd, summary.median_s
        return tuple(math.inf if value is None else value for value in values)

    allowed = [cell for cell in means if not limits.objection(summaries[cell])]
    if good := sorted(confirmed, key=thrift):
        return Pick(good[0], True, tuple(good))
    field = allowed or list(means)
    first = field[0]
    tied = [cell for cell in field if cell not in dropped and abs(means[cell] - means[first]) < 1e-9]
    return Pick(min([first, *tied], key=thrift), False, within_limits=bool(allowed))
