"""Intervals and paired tests that treat the question, not the trial, as the unit. See docs/statistics.md."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, expit, gammaln, ndtri, stdtrit

Cases = Sequence[Sequence[float]]
"""By question, that question's replicate scores. A question with no score is left out."""

Floats = NDArray[np.float64]

ALPHA = 0.05
NOISE = 1e-12  # Means that are equal on paper differ by less than this in floating point.

_Z = float(ndtri(1 - ALPHA / 2))
_GRID = 72_072_000  # Divisible by 1 to 16 and by 1,000: usual differences are whole multiples of 1 / _GRID.
_SLOW = 20_000_000  # Additions beyond which counting one question at a time is slower than by FFT.


@dataclass(frozen=True)
class Interval:
    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Difference:
    mean: float
    low: float
    high: float
    p_value: float


def mean_interval(cases: Cases) -> Interval:
    """The mean of the question means, with a 95% Wilson interval on an effective sample size."""
    scored = _scored(cases)
    means = question_means(scored)
    mean = math.fsum(means) / len(means)
    questions = len(means)
    size = _effective_size(means, [len(scores) for scores in scored])
    return Interval(mean, _lower_limit(mean, size, questions), 1 - _lower_limit(1 - mean, size, questions))


def paired_difference(a: Cases, b: Cases) -> Difference:
    """`a` minus `b` on the questions both have, with a 95% interval and a two-sided sign-flip test."""
    if len(a) != len(b):
        raise ValueError(f"a has {len(a)} questions and b has {len(b)}; give [] for a question one lacks.")
    pairs = [(x, y) for x, y in zip(a, b, strict=True) if len(x) and len(y)]
    if len(pairs) < len(a):
        _checked([*a, *b])
    if not pairs:
        raise ValueError("No question has a score in both a and b.")
    gaps = question_gaps([x for x, _ in pairs], [y for _, y in pairs])
    p_value = sign_flip(gaps)
    if any(len(x) != len(y) for x, y in pairs):
        # One replicate against five is lopsided even between equal cells, which fools a sign-flip test.
        matched = question_gaps([x[: len(y)] for x, y in pairs], [y[: len(x)] for x, y in pairs])
        p_value = max(p_value, sign_flip(matched))
    low = -upper_limit(-gaps, ALPHA / 2)
    high = upper_limit(gaps, ALPHA / 2)
    if p_value > ALPHA:
        low = min(low, 0.0)
        high = max(high, 0.0)
    mean = math.fsum(gaps) / len(gaps)
    return Difference(mean if abs(mean) > NOISE else 0.0, low, high, p_value)


def pass_k(cases: Cases) -> dict[int, float]:
    """For each k, the chance that k replicates all score 1, over the questions with at least k."""
    scored = _scored(cases)
    _checked(scored)
    tallies = [(sum(1 for score in scores if score == 1), len(scores)) for scores in scored]
    rates = {}
    for k in range(1, max(runs for _, runs in tallies) + 1):
        chances = [math.comb(passes, k) / math.comb(runs, k) for passes, runs in tallies if runs >= k]
        rates[k] = math.fsum(chances) / len(chances)
    return rates


def disagreement(cases: Cases) -> float | None:
    """The share of repeated questions whose replicates differ in score; None if none was repeated."""
    scored = _scored(cases)
    _checked(scored)
    split = [bool(max(scores) - min(scores) > NOISE) for scores in scored if len(scores) > 1]
    return sum(split) / len(split) if split else None


def holm(p_values: Sequence[float], tests: int = 0) -> list[float]:
    """Holm's step-down adjustment, in the order given. In a larger family of `tests`, the others count as p = 1."""
    if not all(0 <= p <= 1 for p in p_values):
        raise ValueError("Every p-value must be a number from 0 to 1.")
    adjusted = [1.0] * len(p_values)
    floor = 0.0
    for place, index in enumerate(np.argsort(p_values)):
        floor = max(floor, float(p_values[index]) * (max(tests, len(p_values)) - place))
        adjusted[index] = min(floor, 1.0)
    return adjusted


# Building blocks for the other files of this folder.


def question_means(cases: Cases) -> Floats:
    """Each question's mean score. Every question must have one."""
    counts = np.array([len(scores) for scores in cases])
    means: Floats = np.add.reduceat(_checked(cases), counts.cumsum() - counts) / counts
    return means


def question_gaps(a: Cases, b: Cases) -> Floats:
    """Each question's mean in `a` minus its mean in `b`."""
    gaps = question_means(a) - question_means(b)
    return np.where(np.abs(gaps) > NOISE, gaps, 0.0)


def sign_flip(gaps: Floats) -> float:
    """The share of all sign patterns whose sum is at least as far from 0 as that of `gaps`."""
    gaps = gaps[np.abs(gaps) > NOISE]
    if len(gaps) <= 14:
        sums = np.zeros(1)
        for gap in gaps:
            sums = np.concatenate([sums + gap, sums - gap])
        return float(np.mean(np.abs(sums) >= abs(gaps.sum()) - NOISE))
    weights = _whole_weights(np.abs(gaps))
    lighter_side = min(weights[gaps > 0].sum(), weights[gaps < 0].sum())
    if len(weights) * lighter_side > _SLOW:
        return min(1.0, 2 * _subset_tail(weights[weights > 0], int(lighter_side)))
    # chance[s] is the probability that a random subset of the weights so far sums to s.
    chance = np.zeros(lighter_side + 1)
    chance[0] = 1.0
    for weight in weights[weights > 0].tolist():
        chance[weight:] += chance[:-weight]
        chance *= 0.5
    return min(1.0, 2 * float(chance.sum()))


def upper_limit(gaps: Floats, alpha: float) -> float:
    """A one-sided score limit for the mean of values in [-1, 1]; Tango's limit when they are -1, 0 or 1.

    As in Wilson's interval, the variance is that of the likeliest distribution whose mean is the limit.
    That distribution weights each gap by 1 / (pole - gap) and may put weight on an unseen gap of 1, so
    equal gaps still leave room. The score equation reduces to mean((pole - mean) / (pole - gaps)) = 1 + k.
    """
    mean = float(gaps.mean())
    k = float(ndtri(alpha)) ** 2 / len(gaps)
    if mean > 1 - NOISE:
        return 1.0
    centred = gaps - mean
    target = len(gaps) * (1 + k)
    low = 0.0
    high = 1 / (1 - mean)
    for _ in range(32):
        middle = (low + high) / 2
        if (1 / (1 - middle * centred)).sum() < target:
            low = middle
        else:
            high = middle
    return mean + k / (1 + k) / high


def at_most(gaps: Floats, limit: float, alpha: float) -> bool:
    """Whether `upper_limit` is no more than `limit`, from one step of its search."""
    mean = float(gaps.mean())
    if limit >= 1 or mean >= limit:
        return limit >= 1
    k = float(ndtri(alpha)) ** 2 / len(gaps)
    needed = k / (1 + k) / (limit - mean)
    return needed * (1 - mean) < 1 and bool((1 / (1 - needed * (gaps - mean))).mean() <= 1 + k)


def _scored(cases: Cases) -> Cases:
    scored = [scores for scores in cases if len(scores)]
    if not scored:
        raise ValueError("No question has a score.")
    return scored


def _checked(cases: Cases) -> Floats:
    scores = np.array(list(chain.from_iterable(cases)), dtype=np.float64)
    valid = (scores >= 0) & (scores <= 1)
    if not valid.all():
        raise ValueError(f"A score must be from 0 to 1, not {scores[~valid][0]}; leave missing scores out.")
    return scores


def _effective_size(means: Floats, replicates: Sequence[int]) -> float:
    """How many independent yes/no trials would be as precise: between the questions and the trials."""
    questions = len(means)
    mean = float(means.mean())
    if questions == 1 or not 0 < mean < 1:
        return questions  # Nothing shows whether replicates are independent, so assume they are not.
    # Korn and Graubard's discount, because the variance is itself estimated from few questions.
    discount = (_Z / float(stdtrit(questions - 1, 1 - ALPHA / 2))) ** 2
    size = discount * questions * mean * (1 - mean) / max(float(means.var(ddof=1)), NOISE)
    trials = questions**2 / math.fsum(1 / count for count in replicates)
    return max(questions, min(size, trials))


def _lower_limit(mean: float, size: float, questions: int) -> float:
    if mean < NOISE:
        return 0.0
    k = _Z**2 / size
    wilson = (mean + k / 2 - math.sqrt(k * mean * (1 - mean) + k**2 / 4)) / (1 + k)
    # Wilson alone covers under 90% where only one or two successes are expected.
    exact_one_sided = float(betaincinv(size * mean, size * (1 - mean) + 1, ALPHA))
    # No number of replicates rules out a kind of question that always fails and was not drawn.
    unseen_failures = mean * questions / (questions + _Z**2)
    return max(0.0, min(wilson, exact_one_sided, unseen_failures))


def _subset_tail(weights: NDArray[np.int64], most: int) -> float:
    """The chance that a random subset of the weights sums to `most` or less, in n log n time.

    Equal weights make one binomial, and the binomials are convolved in pairs. An FFT is precise only near
    the peak, so the distribution is first tilted to peak at `most`, and the tilt is undone at the end.
    """
    values, counts = np.unique(weights, return_counts=True)
    tilt = 0.0
    for step in 16 / 2 ** np.arange(40):
        if (counts * values * expit(-(tilt + step) * values)).sum() > most:
            tilt += step
    parts = []
    log_scale = tilt * most
    for value, count in zip(values.tolist(), counts.tolist(), strict=True):
        taken = np.arange(count + 1)
        log_ways = gammaln(count + 1) - gammaln(taken + 1) - gammaln(count - taken + 1)
        log_total = count * math.log1p(math.exp(-tilt * value))
        part = np.zeros(value * count + 1)
        part[::value] = np.exp(log_ways - tilt * value * taken - log_total)
        parts.append(part[: most + 1])
        log_scale += log_total - count * math.log(2)
    while len(parts) > 1:
        a = parts.pop(0)
        b = parts.pop(0)
        size = 1 << (len(a) + len(b)).bit_length()
        product = np.fft.irfft(np.fft.rfft(a, size) * np.fft.rfft(b, size), size)
        parts.append(product[: min(len(a) + len(b) - 1, most + 1)])
    untilt = np.exp(tilt * (np.arange(len(parts[0])) - most))
    return float((parts[0] * untilt).sum()) * math.exp(log_scale)


def _whole_weights(sizes: Floats) -> NDArray[np.int64]:
    """Whole numbers in proportion to `sizes`, rounded only when counting would otherwise be slow.

    Rounding ignores the signs, so the test on the rounded weights keeps its level.
    """
    weights = np.ceil(sizes * _GRID - 1e-3).clip(min=1).astype(np.int64)
    weights //= np.gcd.reduce(weights)
    budget = max(20_000, 8 * len(sizes))
    if weights.sum() > budget:
        weights = np.rint(sizes * (budget / sizes.sum())).astype(np.int64)
    return weights
