"""One gate on one cell. Each counts from the trials that were wanted, and says what it compared."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from bakeoff.evals.analysis.comparing import Side, pair
from bakeoff.evals.analysis.doubts import MANY_MISSING
from bakeoff.evals.analysis.results import ByCase, Results
from bakeoff.evals.analysis.stats import mean_interval, paired_difference, pass_k
from bakeoff.evals.gates.baseline import Baseline
from bakeoff.evals.gates.regression import confirmed_worse, too_far
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.copies import merge_copies
from bakeoff.evals.records.slices import Slice
from bakeoff.evals.records.text import counted
from bakeoff.evals.reporting import losses
from bakeoff.evals.reporting.wording import name_of

_ROUNDING = 1e-9
QUESTIONS_NAMED = 10


@dataclass(frozen=True)
class Movement:
    """How a cell differs from its baseline. Each pair is before and after."""

    scores: tuple[float, float]
    cost_usd: tuple[float | None, float | None]
    median_s: tuple[float | None, float | None]
    # The questions that score less than they did, and those that score more, by the most first.
    broke: Sequence[str]
    mended: Sequence[str]
    # Both answers, for the first few of each.
    answers: Mapping[str, losses.Change]


@dataclass(frozen=True)
class Check:
    # The same from run to run, so that a CI service can keep its history.
    gate: str
    cell: CellKey | None
    # None if the gate does not apply to the cell.
    passed: bool | None
    message: str
    # The questions that brought a failed check down, the worst first.
    questions: Sequence[str] = ()
    movement: Movement | None = None

    @property
    def outcome(self) -> str:
        return {True: "passed", False: "failed", None: "skipped"}[self.passed]


def check_json(check: Check) -> dict[str, object]:
    cell = {"model": check.cell[0], "architecture": check.cell[1]} if check.cell else None
    found: dict[str, object] = {
        "gate": check.gate,
        "cell": cell,
        "outcome": check.outcome,
        "message": check.message,
    }
    if moved := check.movement:
        found |= {
            "before": moved.scores[0],
            "after": moved.scores[1],
            "broke": moved.broke,
            "mended": moved.mended,
        }
    return found


@dataclass(frozen=True)
class Measured:
    """One cell's results, beside the trials that it should have."""

    results: Results
    cell: CellKey
    # How many trials it should have, by question.
    wanted: Mapping[str, int]

    def at_the_worst(self, score: str, questions: Collection[str]) -> tuple[ByCase, int]:
        """Its scores with 0 for each that is missing, and how many those are."""
        scores = self.results.by_case(score).get(self.cell, {})
        lacking = {id: self.wanted[id] - len(scores.get(id, ())) for id in questions if id in self.wanted}
        filled = {id: [*scores.get(id, ()), *[0.0] * count] for id, count in lacking.items()}
        return filled, sum(lacking.values())

    def served(self, column: str) -> list[Any]:
        """A column of its trials, without those that a service failed, which say nothing of its speed or cost."""
        trials = self.results.trials.iloc[self.results.rows(self.cell)]
        return list(trials.loc[trials["status"] != "provider_error", column])

    def labelled_wrong(self) -> set[str]:
        """The questions on which a person labelled one of its answers wrong."""
        return self.results.reviewed.wrong.get(self.cell, set())

    def name(self, missing: int = 0, what: str = "missing score") -> str:
        return name_of(self.cell) + (f", with {counted(missing, what)} at the worst," if missing else "")

    def too_few(self, gate: str, missing: int, wanted: int, what: str = "scores") -> Check | None:
        if missing < MANY_MISSING * wanted:
            return None
        message = f"{self.name()} has too few {what} to pass: {missing} of {wanted} are missing."
        return Check(gate, self.cell, False, message)


def at_least(
    cell: Measured, score: str, questions: Collection[str], least: float, *, by_labels: bool
) -> Check:
    """Check that a cell's mean score is at least `least`. With `by_labels`, people's labels correct it."""
    gate = f"fail-under {score}"
    results = cell.results
    scores, missing = cell.at_the_worst(score, questions)
    wanted = sum(map(len, scores.values()))
    labelled = results.reviewed.cells.get(cell.cell) if by_labels else None
    corrected = labelled if results.reviewed.ready else None
    if corrected:
        # Labels stand for answers that the scorer left unscored, but not for trials that a service lost.
        missing = wanted - sum(id in scores for id in cell.served("case_id"))
    if failed := cell.too_few(gate, missing, wanted):
        return failed
    found = corrected or mean_interval(list(merge_copies(scores, results.copies).values()))
    kept = 1 - missing / wanted if corrected else 1
    value = found.mean * kept
    said = (
        f"{cell.name(missing)} scored {value:.3f} on {'answer, corrected by labels' if corrected else score}"
    )
    if len(scores) < len(questions):
        # A race stops when its leader looks good, so that mean runs high.
        value = found.low * kept
        said += f" before the race ended. The low end of its range is {value:.3f}"
    if labelled and not corrected and labelled.mean < value:
        value = labelled.mean
        said += f". The labels so far put it at {value:.3f}"
    passed = value >= least - _ROUNDING
    of_all = f"{len(scores):,} of " if len(scores) < len(results.cases) else ""
    over = f"{of_all}{counted(len(results.cases), 'question')}"
    message = f"{said}, {'not ' if passed else ''}under {least:g} ({over})."
    return Check(gate, cell.cell, passed, message, () if passed else _short_of_one(cell, scores, by_labels))


def pass_k_at_least(
    cell: Measured, score: str, questions: Collection[str], k: int, least: float, *, by_labels: bool
) -> Check:
    """Check a cell's pass^k. A missing score fails its question, as does an answer that a person labelled wrong."""
    gate = f"fail-under pass_{k}"
    scores, missing = cell.at_the_worst(score, questions)
    if failed := cell.too_few(gate, missing, sum(map(len, scores.values()))):
        return failed
    wrong = cell.labelled_wrong() if by_labels else ()
    scores = {id: [0.0] * len(each) if id in wrong else each for id, each in scores.items()}
    merged = merge_copies(scores, cell.results.copies)
    value = pass_k(list(merged.values()))[k]
    said = f"{cell.name(missing)} has a pass^{k} of {value:.3f} on {score}"
    labelled = cell.results.reviewed.cells.get(cell.cell) if by_labels else None
    # Being right k times running is no likelier than being right once.
    if labelled and labelled.mean < value:
        value = labelled.mean
        said += f". People's labels put it at {value:.3f} at most"
    passed = value >= least - _ROUNDING
    message = f"{said}, {'not ' if passed else ''}under {least:g} ({counted(len(merged), 'question')})."
    return Check(gate, cell.cell, passed, message, () if passed else _short_of_one(cell, scores, by_labels))


def all_pass(cell: Measured, score: str, part: Slice, ids: Sequence[str], *, by_labels: bool) -> Check:
    """Check that every trial of a slice's questions scored 1."""
    scores, missing = cell.at_the_worst(score, ids)
    failed = _short_of_one(cell, {id: scores.get(id, [0.0]) for id in ids}, by_labels)
    asked = f"{counted(len(ids), 'question')} with {part}"
    message = f"{cell.name()} scored 1 on {score} in every trial of the {asked}."
    if failed:
        how = f"scored under 1 on {score}{', or was labelled wrong,' if by_labels and cell.labelled_wrong() else ''}"
        message = f"{cell.name(missing)} {how} for {len(failed):,} of the {asked}: {_listed(failed)}."
    return Check(f"must-pass {part}", cell.cell, not failed, message, failed)


def _short_of_one(cell: Measured, scores: ByCase, by_labels: bool) -> list[str]:
    """The questions with a trial that scored under 1 or that a person labelled wrong, the lowest first."""
    wrong = cell.labelled_wrong() if by_labels else ()
    means = {id: 0.0 if id in wrong else fmean(each) for id, each in scores.items()}
    return sorted((id for id in means if means[id] < 1 - _ROUNDING), key=means.__getitem__)


def _listed(ids: Sequence[str]) -> str:
    return ", ".join(ids[:QUESTIONS_NAMED]) + (" and more" if len(ids) > QUESTIONS_NAMED else "")


def cost_at_most(cell: Measured, most: float) -> Check:
    gate = "cost-under"
    costs = cell.served("cost_usd")
    wanted = sum(cell.wanted.values())
    if failed := cell.too_few(gate, wanted - len(costs), wanted, "trials"):
        return failed
    if unknown := sum(map(math.isnan, costs)):
        message = (
            f"{cell.name()} has an unknown cost in {unknown:,} of {counted(len(costs), 'trial')}, so it is not known "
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
            f"so its p95 is not known to be within {most:g} s."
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
    cell: Measured,
    score: str,
    questions: Collection[str],
    baseline: Baseline,
    before: ByCase,
    max_drop: float,
    *,
    by_labels: bool,
) -> Check:
    """Check that a cell has not fallen. `before` has the baseline's scores for the questions that both share."""
    gate = f"baseline {score}"
    results = cell.results
    scores, missing = cell.at_the_worst(score, questions)
    if failed := cell.too_few(gate, missing, sum(map(len, scores.values()))):
        return failed
    then, now = (
        list(merge_copies({id: each[id] for id in before}, results.copies).values())
        for each in (before, scores)
    )
    change = paired_difference(now, then)
    old, new = fmean(map(fmean, then)), fmean(map(fmean, now))
    theirs = Side(baseline.results, baseline.counterpart(cell.cell))
    passed = not (too_far(change.mean, max_drop) or confirmed_worse(change))
    said = f"is {-change.mean:.2f} below the baseline"
    if change.mean > -_ROUNDING:
        said = "is not below the baseline"
    elif too_far(change.mean, max_drop):
        said += f", and may fall by at most {max_drop:g}"
    elif confirmed_worse(change):
        said += f", and is confirmed to be worse (p = {change.p_value:.2g})"
    else:
        said += f", which is within {max_drop:g} and may be chance (p = {change.p_value:.2g})"
    if passed and by_labels and (labelled := results.reviewed.cells.get(cell.cell)):
        # The two runs have samples of their own, so their labels cannot be paired.
        was = theirs.results.reviewed.cells[theirs.cell].mean if theirs.is_corrected(score) else old
        if too_far(labelled.mean - was, max_drop):
            passed, old, new = False, was, labelled.mean
            said = f"is {old - new:.2f} below the baseline by people's labels"
    movement = _movement(theirs, Side(results, cell.cell), score, before, (old, new))
    message = (
        f"{cell.name(missing)} {said}. On {counted(len(then), 'question')}, its {score} score is {new:.3f}, "
        f"against {old:.3f} for {name_of(theirs.cell)} in '{baseline.name}'."
    )
    if movement.broke and not passed:
        message += f" It does worse on: {_listed(movement.broke)}."
    return Check(gate, cell.cell, passed, message, () if passed else movement.broke, movement)


def _movement(
    old: Side, new: Side, score: str, shared: Collection[str], scores: tuple[float, float]
) -> Movement:
    pairing = pair(old, new, score)
    broke, mended = ([id for id in losses.lost_by(letter, pairing) if id in shared] for letter in "BA")
    answers = losses.changes(old, new, pairing, score, [*broke[:QUESTIONS_NAMED], *mended[:QUESTIONS_NAMED]])
    before, after = (
        next(each for each in side.results.cells if each.cell == side.cell) for side in (old, new)
    )
    return Movement(
        scores,
        (before.cost_usd, after.cost_usd),
        (before.median_s, after.median_s),
        broke,
        mended,
        {each.case_id: each for each in answers},
    )


def _plain(number: float) -> str:
    """Four figures, with no exponent."""
    return np.format_float_positional(number, 4, fractional=False, trim="-")
