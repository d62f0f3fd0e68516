"""A test that may look after every trial: which cells can stop, and is one shown to be good enough?

For each pair of cells, a gambler bets question by question that the first is no more than the margin below
the second. If that is false the game is unfair to them, so by Ville's inequality their stake ever grows
n-fold with a chance of at most 1/n. A score that is not in hand counts against the bet, and so no order of
running, outage or later extension can help it. See docs/deciding.md.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from bakeoff.evals.analysis.stats import ALPHA, Floats

C = TypeVar("C", bound=Hashable)

# The stake is split evenly between gamblers, who each risk one of these shares of their wealth on a question.
BETS = np.array([0.15, 0.35, 0.5, 0.65, 0.8, 0.95])
# The share of the error rate that is spent on first replicates. The rest is kept for any number of others.
FIRST_REPLICATE = 0.9


@dataclass(frozen=True)
class Dropped(Generic[C]):
    """`by` is shown to be better than this cell, or at most the margin below it."""

    by: C
    # What showed it: the first so many questions of the order, with so many replicates of each.
    questions: int
    replicates: int
    # How far it is behind `by` on the questions that both have. It is chosen by stopping, so it runs high.
    behind: float


@dataclass(frozen=True)
class Standing(Generic[C]):
    margin: float
    # Still in contention, the leader first. Once the pick is shown, they are those that are good enough.
    alive: tuple[C, ...]
    # The last to be dropped comes first.
    dropped: dict[C, Dropped[C]]
    # None until some trial has a score.
    pick: C | None
    # Every cell that is shown to be within the margin of the best, the pick first. One guarantee covers them all.
    good_enough: tuple[C, ...]
    # Shown to be worse than the pick, allowing for every pair. A race seldom runs a cell long enough for this.
    beaten: tuple[C, ...]
    # Those that have run, and those of the full grid.
    trials: int
    full_grid: int
    # The most that the race may still run. With none left it is over, whether or not the pick is shown.
    left: int

    @property
    def shown(self) -> bool:
        """If not, the pick is a best guess."""
        return bool(self.good_enough)

    @property
    def clear(self) -> bool:
        """The pick beats every other cell."""
        return self.shown and len(self.beaten) == len(self.alive) + len(self.dropped) - 1

    @property
    def saved(self) -> int:
        """Trials of the full grid that have not run. They are saved only once the race is over."""
        return self.full_grid - self.trials


class Race(Generic[C]):
    """Record scores in any order, and give further trials to the cells that are `alive`.

    `questions` must be in a random order, fixed before any was scored. New ones go at the end. `cells` must
    be all that were ever in contention. What it says depends on the scores alone, not on when they came.
    """

    def __init__(
        self,
        cells: Sequence[C],
        questions: Iterable[str],
        replicates: int = 1,
        margin: float = 0.05,
        looks: int = 1,
    ) -> None:
        if not 0 <= margin < 1:
            raise ValueError(f"A race's margin must be at least 0 and below 1, not {margin}.")
        self.margin = margin
        self._level = race_level(looks)
        self._cells = list(cells)
        self._rows = {cell: row for row, cell in enumerate(cells)}
        self._places = {question: place for place, question in enumerate(questions)}
        count = len(self._cells)
        self._scores = np.full((count, replicates, len(self._places)), np.nan)
        self._ran = np.zeros(self._scores.shape, bool)
        self._counts = np.ones(len(self._places), bool)
        # For each cell and replicate, the place after its last score.
        self._depths = np.zeros((count, replicates), int)
        # Whether a row's cell is shown to be within the margin of a column's, and whether to look again.
        self._covers = np.eye(count, dtype=bool)
        self._stale = np.zeros((count, count), bool)

    def record(self, cell: C, question: str, replicate: int, score: float | None) -> None:
        """`replicate` starts at 1. A score is from 0 to 1, or None if missing, and only then may be replaced."""
        row = self._rows[cell]
        place = self._places[question]
        self._ran[row, replicate - 1, place] = True
        if score is None:
            return
        if not 0 <= score <= 1:
            raise ValueError(f"A score must be from 0 to 1, not {score}.")
        self._scores[row, replicate - 1, place] = score
        self._depths[row, replicate - 1] = max(self._depths[row, replicate - 1], place + 1)
        self._stale[row, :] = True
        self._stale[:, row] = True

    def leave_out(self, question: str) -> None:
        """For a question that the score does not apply to, whatever the answer."""
        self._counts[self._places[question]] = False
        self._stale[:] = True

    def alive(self) -> list[C]:
        """The leader first. The race is over when one is left.

        A dropped cell comes back if the one that ruled it out is dropped, until another rules it out too.
        """
        return [self._cells[row] for row in self._contenders(self._order(*self._leads()))]

    def standing(self) -> Standing[C]:
        leads, shared = self._leads()
        order = self._order(leads, shared)
        alive = self._contenders(order)
        good = [row for row in order if self._covers_all(row, order)]
        dropped = {}
        for row in order:
            if row not in (good or alive):
                by = next(other for other in alive if self._cover(other, [row]).all())
                replicates, questions = self._shown_at(by, [row], self.margin, len(order) - 1)[0].tolist()
                behind = float(leads[by, row] / max(shared[by, row], 1))
                dropped[self._cells[row]] = Dropped(self._cells[by], questions, replicates, behind)
        pick = alive[0]
        rivals = [row for row in order if row != pick]
        beats = self._beats(pick, rivals)
        return Standing(
            margin=self.margin,
            alive=tuple(self._cells[row] for row in good or alive),
            dropped=dict(sorted(dropped.items(), key=lambda item: (-item[1].replicates, -item[1].questions))),
            pick=self._cells[pick] if shared[pick, pick] else None,
            good_enough=tuple(self._cells[row] for row in good),
            beaten=tuple(self._cells[row] for row, beaten in zip(rivals, beats, strict=True) if beaten),
            trials=int(self._ran.sum()),
            full_grid=self._ran.size,
            left=int((~self._ran[alive]).sum()) if len(alive) > 1 or not rivals else 0,
        )

    def _leads(self) -> tuple[Floats, Floats]:
        """For each pair, the first's total lead on the questions that both have, and how many those are."""
        scores = self._scores[:, :, : self._depths.max()]
        counts = (~np.isnan(scores)).sum(axis=1)
        known = (counts > 0).astype(float)
        totals = (np.nansum(scores, axis=1) / np.maximum(counts, 1)) @ known.T
        # Rounded so that floating-point noise never breaks a tie.
        return np.round(totals - totals.T, 9), known @ known.T

    @staticmethod
    def _order(leads: Floats, shared: Floats) -> list[int]:
        """By each cell's worst match. The guarantee does not rest on this order."""
        answered = shared.diagonal()
        # A few lucky answers must not put a cell that is new, or whose service is down, in the lead.
        seasoned = 2 * answered >= answered.max()
        worst = leads[:, seasoned].min(axis=1)
        return [int(place) for place in np.lexsort((-leads.sum(axis=1), -worst, ~seasoned))]

    def _contenders(self, order: list[int]) -> list[int]:
        alive = []
        waiting = order
        while waiting:
            row, *rest = waiting
            alive.append(row)
            waiting = [other for other, out in zip(rest, self._cover(row, rest), strict=True) if not out]
        return next(([row] for row in order if self._covers_all(row, order)), alive)

    def _covers_all(self, row: int, order: list[int]) -> bool:
        rivals = [other for other in order if other != row]
        # Most fail against the leader, which saves testing the rest.
        return bool(rivals and self._cover(row, rivals[:1]).all() and self._cover(row, rivals).all())

    def _cover(self, row: int, rivals: list[int]) -> NDArray[np.bool_]:
        # A new score replaces the worst case, so what has been shown stays shown.
        unsettled = (self._stale[row] & ~self._covers[row]).tolist()
        if asked := [rival for rival in rivals if unsettled[rival]]:
            # Only a bet against the best cell can make a bad pick, and each of the others has one such bet.
            found = self._shown_at(row, asked, self.margin, len(self._cells) - 1)
            self._covers[row, asked] = found.any(axis=1)
            self._stale[row, asked] = False
        return self._covers[row, rivals]

    def _beats(self, row: int, rivals: list[int]) -> NDArray[np.bool_]:
        # Among equal cells, any pair's bet could be won by luck, in either direction.
        pairs = len(self._cells) * (len(self._cells) - 1)
        return self._shown_at(row, rivals, 0.0, pairs)[:, 0] > 0

    def _shown_at(self, row: int, rivals: list[int], margin: float, bets: int) -> NDArray[np.int_]:
        """For each rival, the replicates and questions after which the bet was won, or two zeros."""
        found = np.zeros((len(rivals), 2), int)
        for replicates, depth in enumerate(self._depths[row].tolist(), 1):
            if not depth or not rivals:
                continue
            own = np.fmax(self._scores[row, :replicates, :depth], 0.0)
            theirs = np.fmin(self._scores[rivals, :replicates, :depth], 1.0)
            gains = ((own - theirs).mean(axis=1) + margin) / (1 - margin) * self._counts[:depth]
            won = wealth(gains) >= bets / (self._level * _share(replicates))
            new = won.any(axis=1) & (found[:, 0] == 0)
            found[new, 0] = replicates
            found[new, 1] = won[new].argmax(axis=1) + 1
        return found


def race_level(looks: int) -> float:
    """An extended run may have been a grid, whose verdict had a chance of its own to be wrong."""
    return ALPHA if looks == 1 else ALPHA / 2


def wealth(gains: Floats) -> Floats:
    """What a stake of 1 has become after each question of the last axis. No gain is below -1."""
    logs = np.log1p(np.multiply.outer(BETS, gains)).cumsum(axis=-1)
    # Far beyond any threshold either way, and short of overflow.
    grown: Floats = np.exp(logs.clip(-100, 100)).mean(axis=0)
    return grown


def fewest_questions(cells: int, margin: float) -> int:
    """To drop a cell that gets all of them wrong, where another gets all right."""
    flawless = wealth(np.full(100, (1 + margin) / (1 - margin)))
    return int(np.argmax(flawless >= (cells - 1) / (ALPHA * _share(1)))) + 1


def _share(replicates: int) -> float:
    """Replicates are not new questions, so each number of them is a test of its own. The shares sum to 1."""
    return FIRST_REPLICATE if replicates == 1 else (1 - FIRST_REPLICATE) / (replicates * (replicates - 1))
