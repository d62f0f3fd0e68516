"""Scores slice by slice, and the slices in which the leader loses. See docs/statistics.md."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bakeoff.evals.analysis.race import anytime_difference
from bakeoff.evals.analysis.ranking import Scores
from bakeoff.evals.analysis.stats import ALPHA, NOISE, Difference, holm, paired_difference, question_gaps
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.slices import Slice

# With fewer questions, no p-value is as low as ALPHA.
FEWEST_TESTED = math.ceil(math.log2(2 / ALPHA))


@dataclass(frozen=True)
class Reversal:
    """A slice in which a rival is confirmed to beat the leader, which is ahead on the other questions."""

    slice: Slice
    leader: CellKey
    rival: CellKey
    questions: int
    # The rival minus the leader, in the slice. Not adjusted for the other slices.
    difference: Difference
    adjusted_p: float
    # The leader minus the rival, on the other questions that they share.
    elsewhere: float
    slices_tested: int


def reversals(
    cells: Mapping[CellKey, Scores],
    leader: CellKey,
    slices: Mapping[Slice, Collection[str]],
    raced: Sequence[str] = (),
) -> list[Reversal]:
    """Find the slices in which a rival beats the leader, surest first, with Holm's adjustment over all of them.

    Picking the leader inflates its scores, which works against this claim: its rivals are family enough.
    `raced` has a race's questions in order. A race stops on its results, so it takes a test that allows for that.
    """
    ours = cells.get(leader, {})
    # Two names for the same questions are one test.
    distinct: dict[frozenset[str], Slice] = {}
    for part, ids in slices.items():
        distinct.setdefault(frozenset(ids), part)
    tested = []
    found = []
    for rival, theirs in cells.items():
        shared = [id for id in raced or ours if id in ours and id in theirs]
        if rival == leader or not shared:
            continue
        gaps = question_gaps([theirs[id] for id in shared], [ours[id] for id in shared])
        places = {id: place for place, id in enumerate(shared)}
        for members, part in distinct.items():
            inside = sorted(places[id] for id in members if id in places)
            if not FEWEST_TESTED <= len(inside) < len(shared):
                continue
            tested.append(part)
            within = gaps[inside]
            elsewhere = float(within.sum() - gaps.sum()) / (len(shared) - len(inside))
            # A sum within one standard deviation is never significant, and counting exactly is slow.
            if elsewhere > NOISE and within.sum() > np.sqrt(np.sum(within**2)):
                asked = [shared[place] for place in inside]
                gap = (
                    anytime_difference(within)
                    if raced
                    else paired_difference([theirs[id] for id in asked], [ours[id] for id in asked])
                )
                found.append((part, rival, len(inside), gap, elsewhere))
    adjusted = holm([each[3].p_value for each in found], len(tested))
    confirmed = [
        Reversal(part, leader, rival, questions, gap, p_value, elsewhere, len(set(tested)))
        for (part, rival, questions, gap, elsewhere), p_value in zip(found, adjusted, strict=True)
        if p_value <= ALPHA
    ]
    return sorted(confirmed, key=lambda each: (each.adjusted_p, -each.difference.mean))
