"""The score that people would give, from a scorer on every question and labels on a random few.

This is prediction-powered inference with power tuning (Angelopoulos and others, 2023). See docs/statistics.md.
Questions run along each array's last axis, so that a simulation can pass all its draws at once.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtr, stdtrit

from bakeoff.evals.analysis.stats import (
    ALPHA,
    NOISE,
    Difference,
    Floats,
    Interval,
    mean_interval,
    sign_flip,
    upper_limit,
)

# The weight of each of four imagined questions: right and wrong, at the scorer's lowest and highest score.
# They stand for mistakes that a few labels may not have met, and so widen the interval near 0 and 1.
_IMAGINED = 0.6
# Two cells are compared only at these numbers of labelled questions, each with its share of the error rate. What
# is unspent goes to the comparison made once every question is labelled. So looking after each label is safe.
CHECKPOINTS = {
    10: 0.04, 20: 0.08, 30: 0.08, 45: 0.1, 60: 0.33, 80: 0.06, 100: 0.06, 150: 0.05, 200: 0.04, 300: 0.03,
    500: 0.02, 1000: 0.01,
}  # fmt: skip


@dataclass(frozen=True)
class Labelled:
    """One cell's scores and human labels, with the questions of the random sample first."""

    scores: Floats
    # For the sample only: people's score, and the least and most that it could be where a label is lacking.
    labels: Floats
    least: Floats
    most: Floats
    # False where no scorer gave the scores, which are then only a stand-in.
    scored: bool = True

    def first(self, count: int) -> "Labelled":
        """The cell as it was when the sample had `count` questions."""
        labels, least, most = (each[..., :count] for each in (self.labels, self.least, self.most))
        return replace(self, labels=labels, least=least, most=most)

    @property
    def whole(self) -> bool:
        """Whether people have labelled everything, so that the scorer plays no part."""
        return self.labels.shape == self.scores.shape and np.array_equal(self.least, self.most)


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


def corrected_interval(cell: Labelled) -> Interval:
    if cell.whole:
        return mean_interval(cell.labels[:, None].tolist())
    found = estimate(cell)
    low, high = np.clip(found.limits(), 0, 1).tolist()
    return Interval(float(found.mean), low, high)


def checkpoint(labelled: int, questions: int) -> tuple[int, float]:
    """The last checkpoint reached, and its share of the error rate. Both are 0 before the first."""
    reached = [
        (count, share) for count, share in CHECKPOINTS.items() if count <= labelled and count < questions
    ]
    if labelled == questions:
        return questions, 1 - sum(share for _, share in reached)
    return reached[-1] if reached else (0, 0.0)


def next_checkpoint(labelled: int, questions: int) -> int | None:
    return min((count for count in (*CHECKPOINTS, questions) if labelled < count <= questions), default=None)


def corrected_difference(a: Labelled, b: Labelled) -> Difference:
    """`a` minus `b`, which must list the same questions in the same order.

    The estimate uses every label. The interval and the p-value are those of the last checkpoint.
    """
    gap = float(_mean(a) - _mean(b))
    gap = gap if abs(gap) > NOISE else 0.0
    low = min(gap, -largest_gap(b, a, ALPHA))
    high = max(gap, largest_gap(a, b, ALPHA))
    count, share = checkpoint(a.labels.shape[-1], a.scores.shape[-1])
    if a.whole and b.whole:
        p_value = sign_flip(a.labels - b.labels) / share
    elif count and gap * (then := estimate_gap(a.first(count), b.first(count))).mean > 0:
        p_value = float(then.p_value) / share
    else:
        p_value = 1.0
    if p_value > ALPHA:
        low = min(low, 0.0)
        high = max(high, 0.0)
    return Difference(gap, low, high, min(p_value, 1.0))


def largest_gap(a: Labelled, b: Labelled, alpha: float) -> float:
    """The upper limit of `a` minus `b` at the last checkpoint, at a two-sided level."""
    count, share = checkpoint(a.labels.shape[-1], a.scores.shape[-1])
    if not count:
        return 1.0
    if a.whole and b.whole:
        return upper_limit(a.labels - b.labels, share * alpha / 2)
    limit = estimate_gap(a.first(count), b.first(count)).limits(share * alpha)[1]
    # Labels given since the checkpoint can take a claim away, though they cannot make one.
    return min(1.0, max(float(limit), float(_mean(a) - _mean(b))))


def estimate(cell: Labelled) -> Estimate:
    def end(labels: Floats) -> tuple[Floats, Floats]:
        fit = _fit(cell.scores, labels)
        return fit.centre, _error(fit.errors, fit.labels, fit.weights, cell)

    return Estimate(_mean(cell), end(cell.least), end(cell.most), _freedom(cell))


def estimate_gap(a: Labelled, b: Labelled) -> Estimate:
    def end(labels_a: Floats, labels_b: Floats) -> tuple[Floats, Floats]:
        first = _fit(a.scores, labels_a)
        second = _fit(b.scores, labels_b)
        # Real questions are paired. Each cell's imagined ones are its own.
        errors = np.concatenate([first.errors[..., :-4] - second.errors[..., :-4], _apart(first, second)], -1)
        gaps = _with_imagined(labels_a - labels_b, [-1, 1, -1, 1])
        return first.centre - second.centre, _error(errors, gaps, first.weights, a)

    return Estimate(_mean(a) - _mean(b), end(a.least, b.most), end(a.most, b.least), _freedom(a))


@dataclass(frozen=True)
class _Fit:
    centre: Floats
    # For the sample's questions and then the imagined ones.
    labels: Floats
    errors: Floats
    weights: Floats


def _mean(cell: Labelled) -> Floats:
    """The scorer's mean, moved towards what the labels say as far as they stand out from chance."""
    count = cell.labels.shape[-1]
    questions = cell.scores.shape[-1]
    sampled = cell.scores[..., :count]
    scorer = cell.scores.mean(-1)
    centred = sampled - sampled.mean(-1, keepdims=True)
    # Where the sample's scores are all alike, the scorer is trusted on the rest: no label speaks against it.
    trust = np.clip(
        ((centred * cell.labels).sum(-1) + NOISE**0.5) / ((centred**2).sum(-1) + NOISE**0.5), 0, 1
    )
    move = cell.labels.mean(-1) + trust * (scorer - sampled.mean(-1)) - scorer
    if cell.scored:
        residuals = cell.labels - trust[..., None] * sampled
        # How far the luck of the sample could move it. One imagined disagreement keeps a small sample modest.
        chance = (1 - count / questions) * (residuals.var(-1) + 1 / count) / count
        move = move * move**2 / np.maximum(move**2 + chance, NOISE)
    # Whatever the other questions hold, the labelled ones are known.
    known = cell.labels.sum(-1) / questions
    mean: Floats = np.clip(scorer + move, known, known + (questions - count) / questions)
    return mean


def _fit(scores: Floats, labels: Floats) -> _Fit:
    count = labels.shape[-1]
    ends = np.stack([scores.min(-1), scores.max(-1)], -1).repeat(2, -1)
    sampled = np.concatenate([scores[..., :count], ends], -1)
    labels = _with_imagined(labels, [0, 1, 0, 1])
    weights = np.concatenate([np.ones(count), np.full(4, _IMAGINED)])
    centre, errors = _regress(scores, sampled, labels, weights)
    return _Fit(centre, labels, errors, weights)


def _regress(scores: Floats, sampled: Floats, labels: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The estimate, and each sampled question's part in its error."""

    def average(values: Floats) -> Floats:
        mean: Floats = (values @ weights)[..., None] / weights.sum()
        return mean

    centred = sampled - average(sampled)
    spread = np.maximum(average(centred**2), NOISE)
    # Power tuning: the scorer is trusted as far as it predicts the labels, and noise not at all.
    trust = np.clip(average(centred * (labels - average(labels))) / spread, 0, 1)
    shift = scores.mean(-1, keepdims=True) - average(sampled)
    # A question counts for more where the sample has too few with its score.
    leverage = 1 + (trust > 0) * shift * centred / spread
    return (average(labels) + trust * shift)[..., 0], leverage * (labels - average(labels) - trust * centred)


def _error(errors: Floats, labels: Floats, weights: Floats, cell: Labelled) -> Floats:
    """The standard error from two draws: the questions from all possible ones, and the sample from the questions."""
    size = weights.sum()
    questions = cell.scores.shape[-1]
    spread = (labels - (labels @ weights)[..., None] / size) ** 2 @ weights / size
    unlabelled = 1 - cell.labels.shape[-1] / questions
    error: Floats = np.sqrt(spread / questions + unlabelled * (errors**2 @ weights) / (size * (size - 2)))
    return error


def _apart(first: _Fit, second: _Fit) -> Floats:
    apart: Floats = np.hypot(first.errors[..., -4:], second.errors[..., -4:])
    return apart


def _with_imagined(labels: Floats, imagined: list[int]) -> Floats:
    return np.concatenate([labels, np.broadcast_to(imagined, (*labels.shape[:-1], 4))], -1)


def _freedom(cell: Labelled) -> int:
    return int(cell.labels.shape[-1]) + 1
