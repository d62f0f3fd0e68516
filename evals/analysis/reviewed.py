"""An experiment's scores as corrected by people's labels on a random sample. See docs/review.md."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from bakeoff.evals.analysis.correction import (
    CHECKPOINTS,
    Labelled,
    corrected_difference,
    corrected_interval,
    largest_gap,
    next_checkpoint,
)
from bakeoff.evals.analysis.ranking import Within
from bakeoff.evals.analysis.sampling import Attempt, Sample
from bakeoff.evals.analysis.stats import Difference, Interval
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.storage.human_labels import HumanLabels
from bakeoff.evals.storage.store import Store

# With fewer labelled questions than this in some cell, intervals are valid but too wide to decide by.
ENOUGH_QUESTIONS = min(CHECKPOINTS)


@dataclass(frozen=True)
class Corrected(Interval):
    # The cell's answers in the sample that have a label.
    labels: int


@dataclass(frozen=True)
class _Question:
    """One cell's replicates, averaged."""

    score: float
    # Only in the sample: people's score, and the least and most that it could be.
    human: tuple[float, float, float] | None


class Reviewed:
    """Each cell's corrected score, and comparisons between cells.

    `lead_score` predicts the labels. Any score would be valid, and a better one gives narrower intervals.
    """

    def __init__(
        self, store: Store, experiment: Experiment, lead_score: str, trial_ids: Container[int]
    ) -> None:
        self.cells: dict[CellKey, Corrected] = {}
        self._questions: dict[CellKey, dict[str, _Question]] = {}
        # Answers in the sample that have a label, and that lack one.
        self.labelled = 0
        self.unlabelled = 0
        # The questions labelled in full, in the cell that has fewest.
        self.fewest = 0
        self.ready = False
        # How many labelled questions it takes for cells to be compared again. None once all are labelled.
        self.next_checkpoint: int | None = None
        # For each cell, the cases on which a person labelled one of its answers wrong.
        self.wrong: dict[CellKey, set[str]] = {}
        self._unscored: set[CellKey] = set()
        self.labels = HumanLabels(store.database, experiment.id).latest()
        if self.labels:
            sample = Sample(store, experiment)
            # A slice of a random order is in random order too.
            inside = {
                id: [each for each in tried if each.trial_id in trial_ids]
                for id, tried in sample.questions.items()
            }
            self._read(
                {id: tried for id, tried in inside.items() if tried},
                store.trials.unaided(experiment.id, lead_score),
            )

    def _read(self, sample: Mapping[str, Sequence[Attempt]], scores: Mapping[int, float]) -> None:
        labels = {
            case_id: {each.answer: self.labels.get(each.item) for each in attempts if each.answer}
            for case_id, attempts in sample.items()
        }
        for attempt in (each for attempts in sample.values() for each in attempts):
            if attempt.answer and self.labels.get(attempt.item, 1) < 1:
                self.wrong.setdefault(attempt.cell, set()).add(attempt.case_id)
        labels = {case_id: labels[case_id] for case_id in _in_sample(labels)}
        given = [label for each in labels.values() for label in each.values()]
        self.unlabelled = given.count(None)
        self.labelled = len(given) - self.unlabelled
        cells: dict[CellKey, dict[str, list[Attempt]]] = {}
        for case_id, attempts in sample.items():
            for attempt in attempts:
                cells.setdefault(attempt.cell, {}).setdefault(case_id, []).append(attempt)
        whole = []
        for cell, questions in cells.items():
            # An imported cell may have scores and no text, which nobody can check.
            if any(each.answer or each.failed for attempts in questions.values() for each in attempts):
                self._add(cell, questions, labels, scores)
            found = self._questions.get(cell, {}).values()
            whole.append(
                (sum(bool(each.human and each.human[1] == each.human[2]) for each in found), len(questions))
            )
        self.fewest = min((count for count, _ in whole), default=0)
        self.ready = bool(whole) and all(count >= min(ENOUGH_QUESTIONS, size) for count, size in whole)
        sizes = (
            (sum(bool(each.human) for each in found.values()), len(found))
            for found in self._questions.values()
        )
        self.next_checkpoint = min(filter(None, (next_checkpoint(*size) for size in sizes)), default=None)

    def _add(
        self,
        cell: CellKey,
        questions: Mapping[str, Sequence[Attempt]],
        labels: Mapping[str, Mapping[str, float | None]],
        scores: Mapping[int, float],
    ) -> None:
        attempts = [(case_id, each) for case_id, replicates in questions.items() for each in replicates]
        known = [scores[each.trial_id] for _, each in attempts if each.answer and each.trial_id in scores]
        usual = fmean(known) if known else 0.5
        if not known:
            self._unscored.add(cell)
        predicted = {
            each.trial_id: 0.0 if each.failed else scores.get(each.trial_id, usual if each.answer else 0.0)
            for _, each in attempts
        }
        # What people said of the answers that the scorer passed, and of those it failed.
        said: dict[bool, list[float]] = {True: [], False: []}
        for case_id, each in attempts:
            if (label := labels.get(case_id, {}).get(each.answer)) is not None:
                said[predicted[each.trial_id] >= 0.5].append(label)

        def bounds(case_id: str, attempt: Attempt) -> tuple[float, float, float]:
            score = predicted[attempt.trial_id]
            label = labels[case_id][attempt.answer] if attempt.answer else score
            if label is not None:
                return label, label, label
            # People skip what is hard, so a missing label is neither left out nor taken on trust.
            return fmean(said[score >= 0.5] or [score]), 0.0, 1.0

        found = self._questions[cell] = {}
        for case_id, replicates in questions.items():
            human = None
            if case_id in labels:
                guess, least, most = map(
                    fmean, zip(*(bounds(case_id, each) for each in replicates), strict=True)
                )
                human = guess, least, most
            found[case_id] = _Question(fmean(predicted[each.trial_id] for each in replicates), human)
        if labelled := self._labelled(cell, found):
            interval = corrected_interval(labelled)
            self.cells[cell] = Corrected(
                interval.mean, interval.low, interval.high, sum(map(len, said.values()))
            )

    @property
    def overall(self) -> dict[CellKey, float]:
        # Rounded so that floating-point noise never breaks a tie.
        return {cell: round(corrected.mean, 12) for cell, corrected in self.cells.items()}

    def questions(self, *cells: CellKey) -> int:
        return len(self._shared(*cells))

    def _shared(self, *cells: CellKey) -> list[str]:
        first, *others = (self._questions.get(cell, {}) for cell in cells)
        return [case_id for case_id in first if all(case_id in other for other in others)]

    def _labelled(self, cell: CellKey, ids: Iterable[str]) -> Labelled | None:
        """A cell's scores and labels on these questions. The sample is the start of their order, so it comes first."""
        questions = [self._questions[cell][id] for id in ids]
        if not (human := [each.human for each in questions if each.human]):
            return None
        guess, least, most = np.array(human).T
        return Labelled(
            np.array([each.score for each in questions]), guess, least, most, cell not in self._unscored
        )

    def _paired(self, a: CellKey, b: CellKey) -> tuple[Labelled, Labelled] | None:
        shared = self._shared(a, b)
        first = self._labelled(a, shared)
        second = self._labelled(b, shared)
        return (first, second) if first and second else None

    def difference(self, a: CellKey, b: CellKey) -> Difference | None:
        """`a` minus `b` on the questions they share; None if none of those is in the sample."""
        pair = self._paired(a, b)
        return corrected_difference(*pair) if pair else None

    def largest_gap(self, a: CellKey, b: CellKey, alpha: float) -> float:
        pair = self._paired(a, b)
        return largest_gap(*pair, alpha) if pair else 1.0

    def within(self, margin: float, level: float) -> Within:
        return lambda a, b: self.largest_gap(a, b, level / (len(self.cells) - 1)) <= margin

    def more_questions(self, a: CellKey, b: CellKey, alpha: float) -> None:
        """Always None: more labels narrow a corrected comparison, and more questions seldom do."""


def _in_sample(labels: Mapping[str, Mapping[str, float | None]]) -> list[str]:
    """The questions as far as people have got in the random order, whether or not each was labelled.

    Taking only the finished ones would favour those on which cells agree or fail, since they need fewer labels.
    """
    order = list(labels)
    given = [list(each.values()) for each in labels.values()]
    begun = [place for place, each in enumerate(given) if each.count(None) < len(each)]
    if not begun:
        return []
    # It ends at the first question from there that is still waiting for a label.
    return order[
        : next((place for place in range(begun[-1], len(order)) if None in given[place]), len(order))
    ]
