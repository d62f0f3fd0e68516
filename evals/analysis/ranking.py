"""Which cell leads, and what can be said about each of its rivals. See docs/statistics.md."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import ndtri

from bakeoff.evals.analysis.race import anytime_difference
from bakeoff.evals.analysis.stats import (
    ALPHA,
    NOISE,
    Difference,
    Floats,
    at_most,
    holm,
    paired_difference,
    question_gaps,
    question_means,
    upper_limit,
)
from bakeoff.evals.records.cell import CellKey

Scores = Mapping[str, Sequence[float]]
"""Question id to that question's replicate scores."""

Within = Callable[[CellKey, CellKey], bool]
"""Whether the first cell is confirmed to lead the second by no more than the margin."""

# What all the interim analyses after the first may add, together, to the chance of a false claim.
LATER_LOOKS = 0.02
_POWER = 0.8
# For a run that has no results yet: how often two cells' answers differ, and how alike replicates are.
_USUAL_DISAGREEMENT = 0.25
_USUAL_CORRELATION = 0.5


@dataclass(frozen=True)
class Comparison:
    """The leader minus one rival, on the questions both have."""

    rival: CellKey
    questions: int
    difference: Difference | None  # None when they share no question. Not adjusted for other comparisons.
    adjusted_p: float
    beaten: bool
    within_margin: bool  # Confirmed to be at most the margin below the leader; a beaten rival can be, too.
    more_questions: int | None  # None when the rival is beaten or is not behind on the shared questions.


@dataclass(frozen=True)
class Ranking:
    leader: CellKey
    comparisons: tuple[Comparison, ...]  # Highest-scoring rival first.

    @property
    def clear(self) -> bool:
        """Whether there is a rival, and the leader beats every one."""
        return bool(self.comparisons) and all(comparison.beaten for comparison in self.comparisons)


def level_at(look: int) -> float:
    """The level of a run's claims once it has been extended `look - 1` times: 5%, 1%, 0.33%, 0.17% and so on."""
    return ALPHA if look == 1 else LATER_LOOKS / (look * (look - 1))


class Paired(Protocol):
    """Cells that can be compared two at a time: by a scorer's scores, or by scores that people's labels correct."""

    @property
    def overall(self) -> Mapping[CellKey, float]:
        """The mean of each cell that has one."""

    def questions(self, *cells: CellKey) -> int:
        """How many questions all these cells have."""

    def difference(self, a: CellKey, b: CellKey) -> Difference | None:
        """`a` minus `b`. None if they share no question."""

    def largest_gap(self, a: CellKey, b: CellKey, alpha: float) -> float:
        """The upper limit of `a` minus `b`, at a two-sided level."""

    def within(self, margin: float, level: float) -> Within: ...

    def more_questions(self, a: CellKey, b: CellKey, alpha: float) -> int | None:
        """Roughly how many more it would take to confirm the lead of `a`, if that can be said."""


class Means:
    """Each cell's mean on each question, so that any pair is quick to compare."""

    def __init__(self, cells: Mapping[CellKey, Scores]) -> None:
        places = {id: place for place, id in enumerate(sorted(set().union(*cells.values())))}
        self._scores: dict[CellKey, Scores] = {}
        self._rows: dict[CellKey, Floats] = {}
        self.overall: dict[CellKey, float] = {}
        for cell, scores in cells.items():
            if kept := answered(scores):
                self._scores[cell] = kept
                means = question_means(list(kept.values()))
                self._rows[cell] = np.full(len(places), np.nan)
                self._rows[cell][[places[id] for id in kept]] = means
                # Rounded so that floating-point noise never breaks a tie.
                self.overall[cell] = round(math.fsum(means.tolist()) / len(means), 12)

    def gaps(self, a: CellKey, b: CellKey, theirs: "Means | None" = None) -> Floats:
        """`a` minus `b`, on the questions both have. `b` may be from other means of the same questions."""
        gaps = self._rows[a] - (theirs or self)._rows[b]
        gaps = gaps[~np.isnan(gaps)]
        return np.where(np.abs(gaps) > NOISE, gaps, 0.0)

    def questions(self, *cells: CellKey) -> int:
        return int((~np.isnan([self._rows[cell] for cell in cells])).all(axis=0).sum())

    def difference(self, a: CellKey, b: CellKey) -> Difference | None:
        ours, theirs = self._scores[a], self._scores[b]
        if not (shared := sorted(ours.keys() & theirs.keys())):
            return None
        return paired_difference([ours[id] for id in shared], [theirs[id] for id in shared])

    def largest_gap(self, a: CellKey, b: CellKey, alpha: float) -> float:
        gaps = self.gaps(a, b)
        return upper_limit(gaps, alpha / 2) if len(gaps) else 1.0

    def more_questions(self, a: CellKey, b: CellKey, alpha: float) -> int | None:
        return _more_questions(self.gaps(a, b), alpha)

    def within(self, margin: float, level: float, theirs: "Means | None" = None) -> Within:
        def confirmed(a: CellKey, b: CellKey) -> bool:
            gaps = self.gaps(a, b, theirs)
            # A wrong claim needs some cell to pass against the truly best, so the rivals are family enough.
            return len(gaps) > 0 and at_most(gaps, margin, level / 2 / (len(self._rows) - 1))

        return confirmed


class Watched(Means):
    """Means with a test that holds while people watch. Each cell's questions are in the order of their arrival."""

    def difference(self, a: CellKey, b: CellKey) -> Difference | None:
        ours, theirs = self._scores[a], self._scores[b]
        if not (shared := [id for id in ours if id in theirs]):
            return None
        return anytime_difference(question_gaps([ours[id] for id in shared], [theirs[id] for id in shared]))


def rank(
    cells: Mapping[CellKey, Scores] | Paired,
    margin: float = 0.05,
    first: CellKey | None = None,
    level: float = ALPHA,
) -> Ranking | None:
    """Compare `first`, or the cell with the highest mean, against every other; None if no cell has a score."""
    if not 0 <= margin <= 1:
        raise ValueError(f"The margin must be from 0 to 1, not {margin}.")
    paired = Means(cells) if isinstance(cells, Mapping) else cells
    if not (overall := paired.overall):
        return None
    leader, *rivals = sorted(
        overall, key=lambda cell: (cell != first, -overall[cell], -paired.questions(cell), cell)
    )
    within = paired.within(margin, level)
    differences = [paired.difference(leader, rival) for rival in rivals]
    # Any cell could have come first, so the family is every pair.
    pairs = math.comb(len(overall), 2)
    adjusted = holm([each.p_value if each else 1.0 for each in differences], pairs)

    def compare(rival: CellKey, difference: Difference | None, adjusted_p: float) -> Comparison:
        if difference is None:
            return Comparison(rival, 0, None, 1.0, beaten=False, within_margin=False, more_questions=None)
        behind = difference.mean > 0
        beaten = behind and adjusted_p <= level
        return Comparison(
            rival=rival,
            questions=paired.questions(leader, rival),
            difference=difference,
            adjusted_p=adjusted_p,
            beaten=beaten,
            within_margin=difference.high <= margin and within(leader, rival),
            more_questions=paired.more_questions(leader, rival, level / pairs)
            if behind and not beaten
            else None,
        )

    return Ranking(leader, tuple(map(compare, rivals, differences, adjusted)))


def answered(scores: Scores) -> Scores:
    """Only the questions that have a score."""
    return {question: replicates for question, replicates in scores.items() if len(replicates)}


def as_good(cells: Sequence[CellKey], within: Within, ranking: Ranking | None = None) -> list[CellKey]:
    """The cells confirmed to be within the margin of every other, since the leader may not be the truly best.

    It is quickest with the best first. A rival that `ranking` has as beaten does not count against its leader.
    """
    beaten = {(each.rival, ranking.leader) for each in ranking.comparisons if each.beaten} if ranking else ()
    return [
        cell
        for cell in cells
        if all(other == cell or (other, cell) in beaten or within(other, cell) for other in cells)
    ]


def despite_missing(
    good: Sequence[CellKey],
    cells: Mapping[CellKey, Scores],
    missing: Mapping[CellKey, Sequence[str]],
    margin: float,
    level: float,
) -> list[CellKey]:
    """Those of `good` that still are if their own missing scores are 0 and every rival's are 1.

    A service may fail most on the questions that a cell gets wrong. `missing` has each rival, and the question
    of each trial that it lost. A question on which no cell has a score favours none, and is left out.
    """
    if not good or not any(missing.values()):
        return list(good)
    scored = set().union(*map(answered, cells.values()))

    def filled(value: float) -> dict[CellKey, dict[str, Sequence[float]]]:
        found = {cell: dict(scores) for cell, scores in cells.items()}
        for cell, questions in missing.items():
            for question in filter(scored.__contains__, questions):
                found[cell][question] = [*found[cell].get(question, ()), value]
        return found

    low = filled(0.0)
    high = filled(1.0)
    ranking = rank(high | {good[0]: low[good[0]]}, margin, good[0], level)
    still = as_good(list(missing), Means(high).within(margin, level, Means(low)), ranking)
    return [cell for cell in good if cell in still]


def fewest_questions(cells: int, level: float = ALPHA) -> int:
    """The fewest questions with which a cell that is ahead on every one can win."""
    return math.ceil(math.log2(2 * math.comb(cells, 2) / level))


def visible_gap(questions: int, cells: int, replicates: int, level: float = ALPHA) -> float | None:
    """Roughly the least true gap that a run of this size confirms four times in five; None if there is none."""
    if questions < fewest_questions(cells, level):
        return None
    kept = _USUAL_CORRELATION + (1 - _USUAL_CORRELATION) / replicates
    gaps = np.arange(1, 101) / 100
    # Cells cannot be far apart and still agree on most questions.
    variance = kept * (np.maximum(_USUAL_DISAGREEMENT, gaps) - gaps**2)
    critical = -ndtri(level / math.comb(cells, 2) / 2)
    spread = critical * np.sqrt(variance + gaps**2) + ndtri(_POWER) * np.sqrt(variance)
    large = gaps[(gaps - 1 / replicates / questions) * math.sqrt(questions) >= spread]
    return float(large[0]) if len(large) else 1.0


def _more_questions(gaps: Floats, alpha: float) -> int:
    """Connor's sample size for a paired test, with a continuity correction, less the questions in hand."""
    gap = float(gaps.mean())
    sizes = np.abs(gaps[gaps != 0])
    spread = float(-ndtri(alpha / 2) * np.sqrt(np.mean(gaps**2)) + ndtri(_POWER) * gaps.std())
    root = (spread + math.sqrt(spread**2 + 4 * gap * float(sizes.min()))) / (2 * gap)
    # However large the gap, n questions that differ cannot give a p-value below 2 / 2**n.
    fewest = math.ceil(math.log2(2 / alpha)) * len(gaps) / len(sizes)
    return max(1, math.ceil(max(root**2, fewest)) - len(gaps))
