"""A test that may look after every trial: which cells can stop, and is one confirmed to be good enough?

For each pair of cells, a gambler bets question by question that the first is no more than the margin below
the second. If that is false the game is unfair to them, so by Ville's inequality their stake ever grows
n-fold with a chance of at most 1/n. A score that is not in hand counts against the bet, and so no order of
running, outage or later extension can help it. Where costs differ, the same bet with no margin confirms that a
cell is worse than another, and only that rules out a cheaper cell. See docs/statistics.md.
"""

from bisect import bisect_left
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from bakeoff.evals.analysis.stats import ALPHA, Difference, Floats
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.trial import TrialKey

C = TypeVar("C", bound=Hashable)

# The stake is split evenly between gamblers, who each risk one of these shares of their wealth on a question.
BETS = np.array([0.15, 0.35, 0.5, 0.65, 0.8, 0.95])
# The share of the error rate that is spent on first replicates. The rest is kept for any number of others.
FIRST_REPLICATE = 0.9
# Costs are measured, so a cell counts as cheaper only if it spent less than this share of what another did.
CHEAPER = 0.9

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Dropped(Generic[C]):
    """Why a cell is out: `by` is confirmed to be better than it, or at most the margin below it."""

    by: C
    # What confirmed it: the first so many questions of the order, with so many replicates of each.
    questions: int
    replicates: int
    # How far it is behind `by` on the questions that both have. It is chosen by stopping, so it runs high.
    behind: float
    # It is confirmed to be worse than `by`, which alone rules out a cell that costs less.
    worse: bool = False


@dataclass(frozen=True)
class Standing(Generic[C]):
    margin: float
    # Still in contention, the pick first. Once the race is decided, they are those that are good enough.
    alive: tuple[C, ...]
    # The last to be dropped comes first.
    dropped: dict[C, Dropped[C]]
    # None until some trial has a score.
    pick: C | None
    # Every cell confirmed to be within the margin of the best, the pick first. One guarantee covers them all.
    good_enough: tuple[C, ...]
    # Confirmed to be worse than the pick, allowing for every pair. A race seldom runs a cell long enough for this.
    beaten: tuple[C, ...]
    # How many trials have run, and how many the full grid has.
    trials: int
    full_grid: int
    # The most that the race may still run. With none left it is over, whether or not the pick is confirmed.
    left: int
    # Cells that cost less than a confirmed pick, and are neither confirmed to be good enough nor ruled out.
    cheaper: tuple[C, ...] = ()

    @property
    def decided(self) -> bool:
        """Whether no further trial could change the pick."""
        return self.confirmed and not self.cheaper

    @property
    def confirmed(self) -> bool:
        """Whether the pick is statistically confirmed. If not, it is a best guess."""
        return bool(self.good_enough)

    @property
    def saved(self) -> int:
        """Trials of the full grid that have not run. They are saved only once the race is over."""
        return self.full_grid - self.trials


class Race(Generic[C]):
    """Record scores in any order, and give further trials to the cells that are `alive`.

    `questions` must be in a random order, fixed before any was scored. New ones go at the end. `cells` must
    be all that were ever in contention. What it says depends on the scores alone, not on when they came.
    `copies` are those of the questions that repeat an earlier one. They are no new evidence, and need not run.
    """

    def __init__(
        self,
        cells: Sequence[C],
        questions: Iterable[str],
        replicates: int = 1,
        margin: float = 0.05,
        looks: int = 1,
        copies: Collection[str] = (),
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
        self._distinct = np.array([question not in copies for question in self._places], bool)
        self._counts = self._distinct.copy()
        self._costs: dict[tuple[int, int], dict[int, float | None]] = {}
        # What a row's cell spent on the trials that a column's has too, and whether all of that is known.
        self._spent = np.zeros((count, count))
        self._unknown = np.zeros((count, count), bool)
        # For each cell and replicate, the place after its last score.
        self._depths = np.zeros((count, replicates), int)
        # Whether a row's cell has won its bet against a column's, and whether to look again. The first layer has
        # the bets with the margin, and the second those without.
        self._won = np.zeros((2, count, count), bool)
        self._stale = np.zeros((2, count, count), bool)

    def record(self, cell: C, question: str, replicate: int, score: float | None) -> None:
        """Record a score from 0 to 1, or None if it is missing; only None may be replaced. `replicate` starts at 1."""
        row = self._rows[cell]
        place = self._places[question]
        self._ran[row, replicate - 1, place] = True
        if score is None:
            return
        if not 0 <= score <= 1:
            raise ValueError(f"A score must be from 0 to 1, not {score}.")
        self._scores[row, replicate - 1, place] = score
        self._depths[row, replicate - 1] = max(self._depths[row, replicate - 1], place + 1)
        self._stale[:, row, :] = True
        self._stale[:, self._depths[:, replicate - 1 :].max(axis=1) > place, row] = True

    def record_cost(self, cell: C, question: str, replicate: int, cost: float | None) -> None:
        """Record a trial's cost, or None if it is unknown. A race that is told no costs goes by scores alone."""
        row = self._rows[cell]
        costs = self._costs.setdefault((replicate, self._places[question]), {})
        if row in costs:
            return
        for other, theirs in costs.items():
            for pair, spent in (((row, other), cost), ((other, row), theirs)):
                self._spent[pair] += spent or 0.0
                self._unknown[pair] |= spent is None
        costs[row] = cost

    def leave_out(self, question: str) -> None:
        """Stop counting a question that the score does not apply to, whatever the answer."""
        self._counts[self._places[question]] = False
        self._stale[:] = True

    def alive(self) -> list[C]:
        """The cells still in the race: the cheapest first, and then the leader. It is over when one is left.

        A dropped cell comes back if the one that ruled it out is dropped, until another rules it out too.
        """
        leads, shared = self._leads()
        order = self._order(leads, shared)
        cheaper = self._cheaper()
        worse = self._worse(order, leads, shared)
        return [self._cells[row] for row in self._contenders(order, worse, cheaper)]

    def standing(self) -> Standing[C]:
        leads, shared = self._leads()
        order = self._order(leads, shared)
        cheaper = self._cheaper()
        worse = self._worse(order, leads, shared)
        field = [row for row in order if row not in worse]
        running = self._contenders(order, worse, cheaper)
        good = [row for row in order if self._covers_all(row, field)]
        good = sorted(good, key=lambda row: cheaper[good, row].sum())
        decided = len(running) == 1 and bool(good)
        alive = good if decided else good + [row for row in order if row in running and row not in good]

        def dropped_by(row: int) -> Dropped[C]:
            able = (other for other in running if not cheaper[row, other] and self._wins(other, [row]).all())
            by = worse[row] if row in worse else next(able)
            margin = 0.0 if row in worse else self.margin
            replicates, questions = self._won_at(by, [row], margin, len(order) - 1)[0].tolist()
            behind = float(leads[by, row] / max(shared[by, row], 1))
            return Dropped(self._cells[by], questions, replicates, behind, row in worse)

        dropped = {self._cells[row]: dropped_by(row) for row in order if row not in alive}
        pick = alive[0]
        rivals = [row for row in order if row != pick]
        beats = self._beats(pick, rivals)
        waiting = ~self._ran[running][:, :, self._distinct]
        return Standing(
            margin=self.margin,
            alive=tuple(self._cells[row] for row in alive),
            dropped=dict(sorted(dropped.items(), key=lambda item: (-item[1].replicates, -item[1].questions))),
            pick=self._cells[pick] if shared[pick, pick] else None,
            good_enough=tuple(self._cells[row] for row in good),
            beaten=tuple(self._cells[row] for row, beaten in zip(rivals, beats, strict=True) if beaten),
            trials=int(self._ran.sum()),
            full_grid=self._ran.size,
            left=int(waiting.sum()) if len(running) > 1 or not rivals else 0,
            cheaper=tuple(self._cells[row] for row in field if good and cheaper[row, pick] and not decided),
        )

    def behind(self, cell: C) -> float:
        """The least margin, to two places, within which the cell is confirmed to be of every other."""
        row = self._rows[cell]
        leads, shared = self._leads()
        order = self._order(leads, shared)
        worse = self._worse(order, leads, shared)
        rivals = [other for other in order if other != row and other not in worse]

        def confirmed(hundredths: int) -> bool:
            return bool(self._won_at(row, rivals, hundredths / 100, len(order) - 1)[:, 0].all())

        return bisect_left(range(100), True, key=confirmed) / 100

    def _cheaper(self) -> Flags:
        """Whether a row's cell is known to cost less than a column's, on the trials that both have."""
        # Rounded so that the order of adding never tips the balance.
        cheaper: Flags = (np.round(self._spent - CHEAPER * self._spent.T, 12) < 0) & ~self._unknown
        return cheaper

    def _worse(self, order: list[int], leads: Floats, shared: Floats) -> dict[int, int]:
        """The cells confirmed to be worse than another, with that other. The best cell is not among them.

        This costs none of the error rate. A cell inside the margin can do harm only by beating the best, and one
        outside it cannot beat the best without winning its bet with the margin too. So each still has one bet.
        """
        worse: dict[int, int] = {}
        cheaper = self._cheaper()
        # A cheaper cell that is only a little behind may yet be confirmed to be good enough.
        spared = cheaper.T & (leads < self.margin * shared)
        for place, row in enumerate(order if cheaper.any() else ()):
            rest = [other for other in order[place + 1 :] if other not in worse and not spared[row, other]]
            worse |= dict.fromkeys(compress(rest, self._wins(row, rest, outright=True)), row)
        return worse

    def _leads(self) -> tuple[Floats, Floats]:
        """For each pair, the first's total lead on the questions that both have, and how many those are."""
        depth = self._depths.max()
        scores = np.where(self._distinct[:depth], self._scores[:, :, :depth], np.nan)
        counts = (~np.isnan(scores)).sum(axis=1)
        known = (counts > 0).astype(float)
        totals = (np.nansum(scores, axis=1) / np.maximum(counts, 1)) @ known.T
        # Rounded so that floating-point noise never breaks a tie.
        return np.round(totals - totals.T, 9), known @ known.T

    @staticmethod
    def _order(leads: Floats, shared: Floats) -> list[int]:
        """Sort the cells by how each does against its strongest rival. The guarantee does not rest on this order."""
        answered = shared.diagonal()
        # A few lucky answers must not put a cell that is new, or whose service is down, in the lead.
        seasoned = 2 * answered >= answered.max()
        worst = leads[:, seasoned].min(axis=1)
        return [int(place) for place in np.lexsort((-leads.sum(axis=1), -worst, ~seasoned))]

    def _contenders(self, order: list[int], worse: Collection[int], cheaper: Flags) -> list[int]:
        field = [row for row in order if row not in worse]
        # How many cells that may yet be picked cost less than each.
        undercut = cheaper[field].sum(axis=0).tolist()
        for row in order:
            if not undercut[row] and self._covers_all(row, field):
                return [row]
        alive = []
        waiting = sorted(field, key=undercut.__getitem__)
        while waiting:
            row, *rest = waiting
            alive.append(row)
            waiting = list(compress(rest, ~self._wins(row, rest) | cheaper[rest, row]))
        return alive

    def _covers_all(self, row: int, field: list[int]) -> bool:
        """Whether it is confirmed to be within the margin of every cell that could be the best."""
        rivals = [other for other in field if other != row]
        # Most fail against the leader, which saves testing the rest.
        return len(self._cells) > 1 and all(self._wins(row, each).all() for each in (rivals[:1], rivals))

    def _wins(self, row: int, rivals: list[int], *, outright: bool = False) -> Flags:
        """Whether it is confirmed to be at most the margin below each rival or, if `outright`, to be above it."""
        won = self._won[int(outright), row]
        stale = self._stale[int(outright), row]
        # A new score replaces the worst case, so a bet that was won stays won.
        unsettled = (stale & ~won).tolist()
        if asked := [rival for rival in rivals if unsettled[rival]]:
            # Only a bet against the best cell can make a bad pick, and each of the others has one such bet.
            found = self._won_at(row, asked, 0.0 if outright else self.margin, len(self._cells) - 1)
            won[asked] = found.any(axis=1)
            stale[asked] = False
        answer: Flags = won[rivals]
        return answer

    def _beats(self, row: int, rivals: list[int]) -> Flags:
        # Among equal cells, any pair's bet could be won by luck, in either direction.
        pairs = len(self._cells) * (len(self._cells) - 1)
        return self._won_at(row, rivals, 0.0, pairs)[:, 0] > 0

    def _won_at(self, row: int, rivals: list[int], margin: float, bets: int) -> NDArray[np.int_]:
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
            if new.any():
                found[new, 0] = replicates
                found[new, 1] = self._distinct.cumsum()[won[new].argmax(axis=1)]
        return found


def race_level(looks: int) -> float:
    """A race's error rate. It is halved for an extended run, whose earlier verdict could also have been wrong."""
    return ALPHA if looks == 1 else ALPHA / 2


def wealth(gains: Floats) -> Floats:
    """What a stake of 1 has become after each question of the last axis. No gain is below -1."""
    logs = np.log1p(np.multiply.outer(BETS, gains)).cumsum(axis=-1)
    # Far beyond any threshold either way, and short of overflow.
    grown: Floats = np.exp(logs.clip(-100, 100)).mean(axis=0)
    return grown


def anytime_difference(gaps: Floats) -> Difference:
    """The mean gap, with an interval and a p-value that hold wherever a race stopped. `gaps` are in its order."""

    def upper_limit(gaps: Floats) -> float:
        limits = np.arange(-999, 1000) / 1000
        place = bisect_left(limits, 2 / ALPHA, key=lambda limit: wealth((limit - gaps) / (1 - limit)).max())
        return max(float(gaps.mean()), (place - 999) / 1000)

    p_value = min(1.0, 2 / float(wealth(gaps * np.sign(gaps.mean())).max()))
    return Difference(float(gaps.mean()), -upper_limit(-gaps), upper_limit(gaps), p_value)


def fewest_questions(cells: int, margin: float) -> int:
    """How many questions it takes to drop a cell that gets all of them wrong, where another gets all right."""
    flawless = wealth(np.full(100, (1 + margin) / (1 - margin)))
    return int(np.argmax(flawless >= (cells - 1) / (ALPHA * _share(1)))) + 1


def _share(replicates: int) -> float:
    """The share of the error rate for the test at this many replicates. Each number has its own, and they sum to 1."""
    return FIRST_REPLICATE if replicates == 1 else (1 - FIRST_REPLICATE) / (replicates * (replicates - 1))


class RaceTrial(NamedTuple):
    """What a race needs to know of a trial. The schedule and the results both record these, so they agree."""

    status: str
    scores: Mapping[str, float | None]
    cost_usd: float | None


def record_one(race: Race[CellKey], score: str, key: TrialKey, outcome: RaceTrial) -> None:
    race.record(key[:2], key[2], key[3], outcome.scores.get(score))
    # An outage says nothing of what the agent costs.
    if outcome.status != "provider_error":
        race.record_cost(key[:2], key[2], key[3], outcome.cost_usd)


def record_all(race: Race[CellKey], score: str, outcomes: Mapping[TrialKey, RaceTrial]) -> None:
    for key, outcome in outcomes.items():
        record_one(race, score, key, outcome)
    for case_id in unscored(score, outcomes):
        race.leave_out(case_id)


def unscored(score: str, outcomes: Mapping[TrialKey, RaceTrial]) -> Collection[str]:
    """The questions that the score does not apply to, such as those with no reference."""
    answered = {key[2] for key, each in outcomes.items() if each.status == "ok"}
    return answered - {key[2] for key, each in outcomes.items() if score in each.scores}
