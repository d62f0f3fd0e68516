"""Precision, recall and F1 of the labels that a cell chose."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bakeoff.evals.analysis.stats import Interval

DRAWS = 2000

# One question's replicates, each as the label expected and the label chosen.
Choices = Sequence[tuple[str, str]]


@dataclass(frozen=True)
class LabelScores:
    label: str
    # None where the label was never chosen, or never expected.
    precision: float | None
    recall: float | None
    f1: float
    questions: float


@dataclass(frozen=True)
class Classification:
    by_label: list[LabelScores]
    macro_f1: Interval


def classify(questions: Sequence[Choices], labels: Collection[str]) -> Classification:
    """Score each label that was expected or chosen. Each question weighs 1, shared among its replicates.

    A choice that is no label, such as a failure, lowers the expected label's recall and nobody's precision.
    """
    used = sorted({name for choices in questions for pair in choices for name in pair} & {*labels})
    place = {label: number for number, label in enumerate(used)}
    # Questions with the same outcome are one row of hits, expected and chosen, and are drawn together.
    alike = Counter(tuple(sorted(choices)) for choices in questions)
    rows = np.zeros((3, len(alike), len(used)))
    for row, choices in enumerate(alike):
        for expected, chosen in choices:
            rows[0, row, place[expected]] += (expected == chosen) / len(choices)
            rows[1, row, place[expected]] += 1 / len(choices)
            if chosen in place:
                rows[2, row, place[chosen]] += 1 / len(choices)
    counts = np.array([*alike.values()], float)
    hits, wanted, picked = counts @ rows
    f1 = 2 * hits / (wanted + picked)
    by_label = [
        LabelScores(
            label, _ratio(hits[n], picked[n]), _ratio(hits[n], wanted[n]), float(f1[n]), float(wanted[n])
        )
        for n, label in enumerate(used)
    ]
    mean = float(f1.mean())
    low, high = _bounds(rows, counts, mean)
    return Classification(by_label, Interval(mean, min(low, mean), max(high, mean)))


def _bounds(rows: NDArray[np.float64], counts: NDArray[np.float64], mean: float) -> tuple[float, float]:
    """A Bayesian bootstrap over questions, with made-up questions added so that a perfect run is not certain.

    As in Clopper and Pearson's interval, the lower end adds wrong ones and the upper end right ones.
    """
    chance = np.random.default_rng(0)
    hits, wanted, picked = chance.gamma(counts, size=(DRAWS, len(counts))) @ rows
    labels = hits.shape[1]
    added = chance.gamma(1 / np.sqrt(labels), size=(DRAWS, labels))
    total = wanted + picked + added
    low = (2 * hits / total).mean(axis=1)
    high = (2 * (hits + added) / (total + added)).mean(axis=1)
    # F1 of a rare label runs low, in the draws as against the run, and as much in the run as against the truth.
    bias = 2 * (mean - (2 * hits / (wanted + picked)).mean())
    return float(np.quantile(low, 0.025)), min(1.0, float(np.quantile(high, 0.975) + bias))


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
