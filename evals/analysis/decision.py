"""Which cell to use, and how sure that is. Every page, file and gate reads this one account."""

from enum import Enum, auto
from functools import cached_property

from bakeoff.evals.analysis.doubts import (
    MANY_MISSING,
    Doubt,
    cut_short,
    did_no_work,
    doubts_about,
    many_missing,
    missing_shares,
    slowed,
)
from bakeoff.evals.analysis.effects import Effect, effects
from bakeoff.evals.analysis.evidence import Evidence
from bakeoff.evals.analysis.picking import Limits, Pick, choose
from bakeoff.evals.analysis.race import Dropped
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.provenance import Terms

DEFAULT_MARGIN = 0.05
# Savings are given for this many questions.
QUESTIONS_PRICED = 1000


class Status(Enum):
    """Where a cell stands."""

    NO_SCORE = auto()
    OVER_LIMIT = auto()
    IN_DOUBT = auto()
    PICK = auto()
    GOOD_ENOUGH = auto()
    DROPPED = auto()
    BEATEN = auto()
    OPEN = auto()


def usual_margin(experiment: Experiment) -> float:
    return DEFAULT_MARGIN if experiment.race_margin is None else experiment.race_margin


def usual_score(results: Results) -> str:
    """The score that decides unless the user names another. People's labels correct the answer score."""
    return "answer" if results.reviewed.ready else results.lead_score


class Decision:
    """The pick and each cell's standing, from one score, the user's terms, people's labels and the doubts."""

    def __init__(self, results: Results, terms: Terms) -> None:
        self.results = results
        self.margin = usual_margin(results.experiment) if terms.margin is None else terms.margin
        known = (*results.score_names, "answer")
        self.score = terms.score if terms.score and terms.score in known else usual_score(results)
        self.limits = limits = Limits(terms.cost_usd, terms.median_s)
        self._evidence = evidence = Evidence(results, self.score, self.margin)
        # Whether it rests on scores corrected by people's labels. `plain` never does.
        self.corrected = evidence.corrected
        self.ranking = evidence.ranking
        self.plain = evidence.plain
        self.race = evidence.race
        self.level = evidence.level
        # The scores that it rests on, best first.
        self.intervals = evidence.intervals
        self.cells = {summary.cell: summary for summary in results.cells}
        self.allowed = [cell for cell in self.intervals if not limits.objection(self.cells[cell])]
        # The score that each trial has. With no references, that is the one that predicts people's labels.
        self.stored_score = results.lead_score if self.corrected else self.score
        self.missing = missing_shares(results, self.score, corrected=self.corrected)
        # These did no better than doing nothing, and are never picked, however cheap.
        self.useless = {cell for cell, each in self.intervals.items() if not each.mean}
        self.useless |= set() if self.corrected else did_no_work(results, self.score)
        self.doubts, good = self._doubts_and_confirmed()
        means = {
            cell: each.mean
            for cell, each in self.intervals.items()
            if not self.doubts_of(cell) and cell not in self.useless
        }
        # None if the leader is useless or in doubt, since the next cell would be a guess against the data.
        self.pick: Pick | None = None
        self.leader = next(iter(self.allowed or self.intervals), None)
        if self.leader in means:
            self.pick = choose(means, self.cells, limits, good, self.race.dropped if self.race else ())

    def _doubts_and_confirmed(self) -> tuple[list[Doubt], list[CellKey]]:
        """The doubts, and the cells that are confirmed to be good enough."""
        doubts = doubts_about(self.results, self.score, self.margin)
        doubts += cut_short(self.results, self.intervals)
        doubts += slowed(self.results, self.intervals, self.limits)
        if self.corrected:
            # A corrected score leaves out the trials that a service lost, and no label can stand for them.
            doubts += many_missing(self.missing, min(self.margin, MANY_MISSING))
        # A doubted cell could be the best, so nothing is confirmed beside it.
        contested = any(doubt.concerns(cell) for doubt in doubts for cell in self.allowed)
        good = [] if contested else list(self._evidence.confirmed_among(self.allowed))
        good = [cell for cell in good if cell not in self.useless]
        # A confirmed pick holds with every missing score at its worst. A guess has no such guard.
        return doubts if good or self.corrected else doubts + many_missing(self.missing), good

    def doubts_of(self, cell: CellKey) -> list[Doubt]:
        return [doubt for doubt in self.doubts if doubt.concerns(cell)]

    def status(self, cell: CellKey) -> Status:
        if cell not in self.intervals:
            return Status.NO_SCORE
        if cell not in self.allowed:
            return Status.OVER_LIMIT
        if self.doubts_of(cell):
            return Status.IN_DOUBT
        if not self.pick or not self.ranking:
            return Status.OPEN
        if cell == self.pick.cell:
            return Status.PICK
        if cell in self.pick.good:
            return Status.GOOD_ENOUGH
        if self.race and cell in self.race.dropped:
            return Status.DROPPED
        beaten = any(each.rival == cell and each.beaten for each in self.ranking.comparisons)
        return Status.BEATEN if beaten and not self.doubts_of(self.ranking.leader) else Status.OPEN

    @cached_property
    def dropped(self) -> dict[CellKey, Dropped[CellKey]]:
        """The cells that a race rules out on these terms, which may differ from those it ran with."""
        dropped = self.race.dropped if self.race else {}
        return {cell: why for cell, why in dropped.items() if self.status(cell) is Status.DROPPED}

    @cached_property
    def winner(self) -> CellKey | None:
        """The cell that is confirmed to beat every other, whatever the limits."""
        ranking = self.ranking
        if not ranking or not ranking.clear or self.doubts:
            return None
        return (
            ranking.leader if ranking.leader in self._evidence.confirmed_among(list(self.intervals)) else None
        )

    @property
    def open(self) -> bool:
        """Whether more questions could change the pick."""
        return (
            len(self.intervals) > 1 and self.pick is not None and not self.pick.confirmed and not self.doubts
        )

    @property
    def top_scorer(self) -> CellKey | None:
        """The cell with the highest score that is not in doubt."""
        trusted = [cell for cell in self.intervals if not self.doubts_of(cell) and cell not in self.dropped]
        return max(trusted, key=lambda cell: round(self.intervals[cell].mean, 9), default=None)

    def cost_of(self, cell: CellKey | None) -> float | None:
        """US dollars for `QUESTIONS_PRICED` questions, if that is known."""
        cost = self.cells[cell].cost_usd if cell else None
        return None if cost is None else cost * QUESTIONS_PRICED

    @property
    def saving(self) -> float | None:
        """What the pick saves against the top scorer on that many questions, if both costs are known."""
        ours = self.cost_of(self.pick.cell if self.pick else None)
        theirs = self.cost_of(self.top_scorer)
        return None if ours is None or theirs is None else round(theirs - ours, 7)

    @cached_property
    def behind(self) -> float | None:
        """The most that a best guess could be below the best cell. None if nothing bounds that."""
        if not self.open or not self.pick or (gap := self._evidence.behind(self.pick.cell)) is None:
            return None
        # Its own missing scores could all be 0, and a rival's all 1. A race's bound allows for that already.
        theirs = max((share for cell, share in self.missing.items() if cell != self.pick.cell), default=0)
        unseen = 0 if self.race and not self.corrected else self.missing.get(self.pick.cell, 0) + theirs
        return min(1.0, gap + unseen)

    @cached_property
    def effects(self) -> tuple[Effect, ...]:
        # A race leaves few questions that every cell has, and chooses them by their results.
        if self.race or len(self.intervals) < 2:
            return ()
        return effects(self.results.by_question(self.score))
