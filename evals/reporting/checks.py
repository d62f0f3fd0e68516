"""One gate on one cell. Each counts from the trials that were wanted, and says what it compared."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from bakeoff.evals.analysis.results import ByCase, Results
from bakeoff.evals.analysis.stats import ALPHA, holm, mean_interval, paired_difference
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.plurals import counted
from bakeoff.evals.records.slices import Slice
from bakeoff.evals.reporting.baseline import Baseline
from bakeoff.evals.reporting.verdict import MANY_MISSING
from bakeoff.evals.reporting.wording import name_of

_ROUNDING = 1e-9
_IDS_NAMED = 10


@dataclass(frozen=True)
class Check:
    # The same from run to run, so that a CI service can keep its history.
    gate: str
    cell: CellKey | None
    # None if the gate does not apply to the cell.
    passed: bool | None
    message: str

    @property
    def outcome(self) -> str:
        return {True: "passed", False: "failed", None: "skipped"}[self.passed]


def check_json(check: Check) -> dict[str, object]:
    cell = {"model": check.cell[0], "architecture": check.cell[1]} if check.cell else None
    return {"gate": check.gate, "cell": cell, "outcome": check.outcome, "message": check.message}


@dataclass(frozen=True)
class Measured:
    results: Results
    cell: CellKey
    # How many trials it should have, by question.
    wanted: Mapping[str, int]

    def at_the_worst(self, score: str, questions: Collection[str]) -> tuple[ByCase, int]:
        """Its scores with 0 for each that is missing, and how many those are."""
        scores = self.results.by_case(score).get(self.cell, {})
        lacking = {id: self.wanted[id] - len(scores.get(id, ())) for id in questions if id in self.wanted}
        return {id: [*scores.get(id, ()), *[0.0] * count] for id, count in lacking.items()}, sum(
            lacking.values()
        )

    def served(self, column: str) -> list[float]:
        """An outage says nothing of the agent's speed or appetite."""
        trials = self.results.trials.iloc[self.results.rows(self.cell)]
        return list(trials.loc[trials["status"] != "provider_error", column])

    def name(self, missing: int = 0, what: str = "missing score") -> str:
        return name_of(self.cell) + (f", with {counted(missing, what)} at the worst," if missing else "")

    def too_few(self, gate: str, missing: int, wanted: int, what: str = "scores") -> Check | None:
        if missing < MANY_MISSING * wanted:
            return None
        message = f"{self.name()} has too few {what} to pass: {missing} of {wanted} are missing."
        return Check(gate, self.cell, False, message)


def at_least(cell: Measured, score: str, questions: Collection[str], least: float) -> Check:
    gate = f"fail-under {score}"
    scores, missing = cell.at_the_worst(score, questions)
    if failed := cell.too_few(gate, missing, sum(map(len, scores.values()))):
        return failed
    found = mean_interval(list(scores.values()))
    said = f"{cell.name(missing)} scored {found.mean:.3f} on {score}"
    value = found.mean
    if len(scores) < len(questions):
        # A race stops when its leader looks good, so that mean runs high.
        value = found.low
        said += f" before the race ended. The low end of its range is {value:.3f}"
    passed = value >= least - _ROUNDING
    of_all = f"{len(scores):,} of " if len(scores) < len(cell.results.cases) else ""
    over = f"{of_all}{counted(len(cell.results.cases), 'question')}"
    return Check(gate, cell.cell, passed, f"{said}, {'not ' if passed else ''}under {least:g} ({over}).")


def all_pass(cell: Measured, score: str, part: Slice, ids: Sequence[str]) -> Check:
    scores, missing = cell.at_the_worst(score, ids)
    failed = [id for id in ids if min(scores.get(id, [0.0])) < 1 - _ROUNDING]
    asked = f"{counted(len(ids), 'question')} with {part}"
    message = f"{cell.name()} scored 1 on {score} in every trial of the {asked}."
    if failed:
        named = ", ".join(failed[:_IDS_NAMED]) + (" and more" if len(failed) > _IDS_NAMED else "")
        message = (
            f"{cell.name(missing)} scored under 1 on {score} for {len(failed):,} of the {asked}: {named}."
        )
    return Check(f"must-pass {part}", cell.cell, not failed, message)


def cost_at_most(cell: Measured, most: float) -> Check:
    gate = "cost-under"
    costs = cell.served("cost_usd")
    wanted = sum(cell.wanted.values())
    if failed := cell.too_few(gate, wanted - len(costs), wanted, "trials"):
        return failed
    if unknown := sum(map(math.isnan, costs)):
        message = (
            f"{cell.name()} has an unknown cost in {unknown:,} of {counted(len(costs), 'trial')}, so it is not shown "
            f"to be within ${most:g}. Its model needs a --price, and its replies must count their tokens."
        )
        return Check(gate, cell.cell, False, message)
    mean = fmean(costs)
    passed = mean <= most * (1 + _ROUNDING)
    over = (
        f"{len(costs):,} of {counted(wanted, 'trial')}" if len(costs) < wanted else counted(wanted, "trial")
    )
    message = f"{cell.name()} cost ${_plain(mean)} a trial, {'not ' if passed else ''}over ${_plain(most)} ({over})."
    return Check(gate, cell.cell, passed, message)


def p95_at_most(cell: Measured, most: float) -> Check:
    gate = "p95-under"
    known = [seconds for seconds in cell.served("latency_s") if not math.isnan(seconds)]
    wanted = sum(cell.wanted.values())
    unknown = wanted - len(known)
    # An unknown latency may be any length, so the percentile must fall among the known ones.
    if not known or 0.95 * (wanted - 1) > len(known) - 1 + _ROUNDING:
        message = (
            f"{cell.name()} has an unknown latency in {unknown:,} of {counted(wanted, 'trial')}, "
            f"so its p95 is not shown to be within {most:g} s."
        )
        return Check(gate, cell.cell, False, message)
    p95 = float(np.quantile([*known, *[max(known)] * unknown], 0.95))
    passed = p95 <= most
    message = (
        f"{cell.name(unknown, 'unknown time')} has a p95 latency of {_plain(p95)} s, "
        f"{'not ' if passed else ''}over {most:g} s ({counted(wanted, 'trial')})."
    )
    return Check(gate, cell.cell, passed, message)


def against_baseline(
    cells: Sequence[Measured],
    score: str,
    questions: Collection[str],
    baseline: Baseline,
    before: Mapping[CellKey, ByCase],
) -> Iterator[Check]:
    gate = f"baseline {score}"
    compared = []
    for cell in cells:
        scores, missing = cell.at_the_worst(score, questions)
        if failed := cell.too_few(gate, missing, sum(map(len, scores.values()))):
            yield failed
            continue
        now = [scores[id] for id in before[cell.cell]]
        then = list(before[cell.cell].values())
        compared.append((cell, missing, now, then, paired_difference(now, then)))
    adjusted = holm([difference.p_value for *_, difference in compared])
    for (cell, missing, now, then, difference), p_value in zip(compared, adjusted, strict=True):
        asked = counted(len(then), "question")
        passed = difference.mean > -_ROUNDING
        said = "is not below the baseline" if passed else f"is {-difference.mean:.2f} below the baseline"
        if not passed and p_value <= ALPHA:
            said += f" (p = {p_value:.2g})"
        elif not passed and paired_difference([[0.0]] * len(then), then).p_value * len(compared) > ALPHA:
            said += f", and with {asked} not even a fall to 0 could be told from chance"
        elif not passed:
            passed = True
            change = f"{difference.low:+.2f} to {difference.high:+.2f}"
            said += f", which chance can explain (p = {p_value:.2g}; the change is from {change})"
        message = (
            f"{cell.name(missing)} {said}. On {asked}, its {score} score is {fmean(map(fmean, now)):.3f}, against "
            f"{fmean(map(fmean, then)):.3f} for {name_of(baseline.counterpart(cell.cell))} in '{baseline.name}'."
        )
        yield Check(gate, cell.cell, passed, message)


def _plain(number: float) -> str:
    """Four figures, with no exponent."""
    return np.format_float_positional(number, 4, fractional=False, trim="-")
