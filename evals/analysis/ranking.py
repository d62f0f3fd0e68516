"""Which cell leads, and what can be said about each of its rivals. See docs/statistics.md."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from bakeoff.evals.analysis.stats import (
    ALPHA,
    Difference,
    Floats,
    holm,
    paired_difference,
    question_gaps,
    question_means,
    upper_limit,
)
from bakeoff.evals.records.cell import CellKey

Scores = Mapping[str, Sequence[float]]
"""Question id to that question's replicate scores."""


_POWER = 0.8


@dataclass(frozen=True)
class Comparison:
    """The leader minus one rival, on the questions both have."""

    rival: CellKey
    questions: int
    difference: Difference | None  # None when they share no question. Not adjusted for other comparisons.
    adjusted_p: float
    beaten: bool
    within_margin: bool  # Shown to be at most the margin below the leader; a beaten rival can be, too.
    more_questions: int | None  # None when the rival is beaten or is not behind on the shared questions.


@dataclass(frozen=True)
class Ranking:
    leader: CellKey
    comparisons: tuple[Comparison, ...]  # Highest-scoring rival first.

    @property
    def clear(self) -> bool:
        """There is a rival, and the leader beats every one."""
        return bool(self.comparisons) and all(comparison.beaten for comparison in self.comparisons)


def rank(
    cells: Mapping[CellKey, Scores], margin: float = 0.05, first: CellKey | None = None
) -> Ranking | None:
    """Compare `first`, or the cell with the highest mean, against every other; None if no cell has a score."""
    if not 0 <= margin <= 1:
        raise ValueError(f"The margin must be from 0 to 1, not {margin}.")
    scored = {cell: kept for cell, scores in cells.items() if (kept := answered(scores))}
    if not scored:
        return None
    leader, *rivals = sorted(
        scored, key=lambda cell: (cell != first, -_mean(scored[cell]), -len(scored[cell]), cell)
    )

    differences: dict[CellKey, Difference] = {}
    gaps: dict[CellKey, Floats] = {}
    for rival in rivals:
        if shared := sorted(scored[leader].keys() & scored[rival].keys()):
            a, b = ([scored[cell][question] for question in shared] for cell in (leader, rival))
            differences[rival] = paired_difference(a, b)
            gaps[rival] = question_gaps(a, b)

    # Any cell could have come first, so the family is every pair. Those not tested count as p = 1.
    pairs = math.comb(len(scored), 2)
    p_values = [difference.p_value for difference in differences.values()]
    adjusted = dict(zip(differences, holm(p_values + [1.0] * (pairs - len(p_values))), strict=False))

    def compare(rival: CellKey) -> Comparison:
        if rival not in differences:
            return Comparison(rival, 0, None, 1.0, beaten=False, within_margin=False, more_questions=None)
        difference = differences[rival]
        behind = difference.mean > 0
        beaten = behind and adjusted[rival] <= ALPHA
        # Picking the leader inflates its gaps, which works against this claim: the rivals are family enough.
        worst_gap = max(difference.high, upper_limit(gaps[rival], ALPHA / 2 / len(rivals)))
        return Comparison(
            rival=rival,
            questions=len(gaps[rival]),
            difference=difference,
            adjusted_p=adjusted[rival],
            beaten=beaten,
            within_margin=worst_gap <= margin,
            more_questions=_more_questions(gaps[rival], ALPHA / pairs) if behind and not beaten else None,
        )

    return Ranking(leader, tuple(compare(rival) for rival in rivals))


def answered(scores: Scores) -> Scores:
    """Only the questions that have a score."""
    return {question: replicates for question, replicates in scores.items() if len(replicates)}


def _mean(scores: Scores) -> float:
    # Rounded so that floating-point noise never breaks a tie.
    return round(math.fsum(question_means(list(scores.values()))) / len(scores), 12)


def _more_questions(gaps: Floats, alpha: float) -> int:
    """Connor's sample size for a paired test, with a continuity correction, less the questions in hand."""
    gap = float(gaps.mean())
    sizes = np.abs(gaps[gaps != 0])
    spread = float(-ndtri(alpha / 2) * np.sqrt(np.mean(gaps**2)) + ndtri(_POWER) * gaps.std())
    root = (spread + math.sqrt(spread**2 + 4 * gap * float(sizes.min()))) / (2 * gap)
    # However large the gap, n questions that differ cannot give a p-value below 2 / 2**n.
    fewest = math.ceil(math.log2(2 / alpha)) * len(gaps) / len(sizes)
    return max(1, math.ceil(max(root**2, fewest)) - len(gaps))
