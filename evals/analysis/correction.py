"""The score that people would give, from a scorer on every question and marks on a random few.

This is prediction-powered inference with power tuning (Angelopoulos and others, 2023). See docs/review.md.
Questions run along each array's last axis, so that a simulation can pass all its draws at once.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from bakeoff.evals.analysis.stats import (
    ALPHA,
    NOISE,
    Difference,
    Floats,
    Interval,
    mean_interval,
    paired_difference,
    upper_limit,
)

# The weight of each of four imagined questions: right and wrong, at the scorer's lowest and highest score.
# They stand for mistakes that a few marks may not have met, and so widen the interval near 0 and 1.
_IMAGINED = 0.6


@dataclass(frozen=True)
class Marked:
    """One cell's questions, with those of the random sample first."""

    scores: Floats
    # For the sample only: people's score, and the least and most that it could be where a mark is lacking.
    marks: Floats
    least: Floats
    most: Floats

    @property
    def whole(self) -> bool:
        """People have marked everything, which leaves the scorer no part."""
        return self.marks.shape == self.scores.shape and np.array_equal(self.least, self.most)


@dataclass(frozen=True)
class Estimate:
    mean: Floats
    # What the lower and the upper limit start from, with their standard errors.
    floor: tuple[Floats, Floats]
    ceiling: tuple[Floats, Floats]
    freedom: int

    def limits(self, alpha: float = ALPHA) -> tuple[Floats, Floats]:
        t = stdtrit(self.freedom, 1 - alpha / 2)
        low = self.floor[0] - t * self.floor[1]
        high = self.ceiling[0] + t * self.ceiling[1]
        return np.minimum(low, self.mean), np.maximum(high, self.mean)

    @property
    def p_value(self) -> Floats:
        """The least alpha at which the limits leave out 0."""
        away = np.where(self.mean > 0, self.floor[0] / self.floor[1], -self.ceiling[0] / self.ceiling[1])
        p_value: Floats = np.minimum(1.0, 2 * stdtr(self.freedom, -away))
        return np.where(np.abs(self.mean) > NOISE, p_value, 1.0)


def corrected_interval(cell: Marked) -> Interval:
    if cell.whole:
        return mean_interval(cell.marks[:, None].tolist())
    found = estimate(cell)
    low, high = np.clip(found.limits(), 0, 1).tolist()
    return Interval(float(found.mean), low, high)


def corrected_difference(a: Marked, b: Marked) -> Difference:
    """`a` minus `b`. Both must list the same questions in the same order."""
    if a.whole and b.whole:
        return paired_difference(a.marks[:, None].tolist(), b.marks[:, None].tolist())
    found = estimate_gap(a, b)
    low, high = np.clip(found.limits(), -1, 1).tolist()
    mean = float(found.mean)
    return Difference(mean if abs(mean) > NOISE else 0.0, low, high, float(found.p_value))


def largest_gap(a: Marked, b: Marked, alpha: float) -> float:
    """The upper limit of `a` minus `b`, at a two-sided level."""
    if a.whole and b.whole:
        return upper_limit(a.marks - b.marks, alpha / 2)
    return float(estimate_gap(a, b).limits(alpha)[1])


def estimate(cell: Marked) -> Estimate:
    def end(marks: Floats) -> tuple[Floats, Floats]:
        fit = _fit(cell.scores, marks)
        return fit.centre, _error(fit.errors, fit.marks, fit.weights, cell)

    return Estimate(_mean(cell), end(cell.least), end(cell.most), _freedom(cell))


def estimate_gap(a: Marked, b: Marked) -> Estimate:
    def end(marks_a: Floats, marks_b: Floats) -> tuple[Floats, Floats]:
        first = _fit(a.scores, marks_a)
        second = _fit(b.scores, marks_b)
        # Real questions are paired. Each cell's imagined ones are its own.
        errors = np.concatenate([first.errors[..., :-4] - second.errors[..., :-4], _apart(first, second)], -1)
        gaps = _with_imagined(marks_a - marks_b, [-1, 1, -1, 1])
        return first.centre - second.centre, _error(errors, gaps, first.weights, a)

    return Estimate(_mean(a) - _mean(b), end(a.least, b.most), end(a.most, b.least), _freedom(a))


@dataclass(frozen=True)
class _Fit:
    centre: Floats
    # For the sample's questions and then the imagined ones.
    marks: Floats
    errors: Floats
    weights: Floats


def _mean(cell: Marked) -> Floats:
    count = cell.marks.shape[-1]
    centre, _ = _regress(cell.scores, cell.scores[..., :count], cell.marks, np.ones(count))
    return np.clip(centre, 0, 1)


def _fit(scores: Floats, marks: Floats) -> _Fit:
    count = marks.shape[-1]
    ends = np.stack([scores.min(-1), scores.max(-1)], -1).repeat(2, -1)
    sampled = np.concatenate([scores[..., :count], ends], -1)
    marks = _with_imagined(marks, [0, 1, 0, 1])
    weights = np.concatenate([np.ones(count), np.full(4, _IMAGINED)])
    centre, errors = _regress(scores, sampled, marks, weights)
    return _Fit(centre, marks, errors, weights)


def _regress(scores: Floats, sampled: Floats, marks: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The estimate, and each sampled question's part in its error."""

    def average(values: Floats) -> Floats:
        mean: Floats = (values @ weights)[..., None] / weights.sum()
        return mean

    centred = sampled - average(sampled)
    spread = np.maximum(average(centred**2), NOISE)
    # Power tuning: the scorer is trusted as far as it predicts the marks, and noise not at all.
    trust = np.clip(average(centred * (marks - average(marks))) / spread, 0, 1)
    shift = scores.mean(-1, keepdims=True) - average(sampled)
    # A question counts for more where the sample has too few with its score.
    leverage = 1 + (trust > 0) * shift * centred / spread
    return (average(marks) + trust * shift)[..., 0], leverage * (marks - average(marks) - trust * centred)


def _error(errors: Floats, marks: Floats, weights: Floats, cell: Marked) -> Floats:
    """Chance chose the questions from the job, and then the sample from the questions."""
    size = weights.sum()
    questions = cell.scores.shape[-1]
    spread = (marks - (marks @ weights)[..., None] / size) ** 2 @ weights / size
    unmarked = 1 - cell.marks.shape[-1] / questions
    error: Floats = np.sqrt(spread / questions + unmarked * (errors**2 @ weights) / (size * (size - 2)))
    return error


def _apart(first: _Fit, second: _Fit) -> Floats:
    apart: Floats = np.hypot(first.errors[..., -4:], second.errors[..., -4:])
    return apart


def _with_imagined(marks: Floats, imagined: list[int]) -> Floats:
    return np.concatenate([marks, np.broadcast_to(imagined, (*marks.shape[:-1], 4))], -1)


def _freedom(cell: Marked) -> int:
    return int(cell.marks.shape[-1]) + 1
