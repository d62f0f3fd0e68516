"""An experiment's scores as corrected by its random marks. See docs/review.md."""

import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from bakeoff.evals.analysis.correction import Marked, corrected_difference, corrected_interval, largest_gap
from bakeoff.evals.analysis.ranking import Comparison, Ranking, Within
from bakeoff.evals.analysis.sampling import Attempt, Sample
from bakeoff.evals.analysis.stats import ALPHA, Difference, Interval, holm
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.storage.marks import Marks
from bakeoff.evals.storage.store import Store

# With fewer marked questions than this in some cell, intervals are valid but too wide to decide by.
ENOUGH_QUESTIONS = 10


@dataclass(frozen=True)
class Corrected(Interval):
    # The cell's answers in the sample that have a mark.
    labels: int


@dataclass(frozen=True)
class _Question:
    """One cell's replicates, averaged."""

    score: float
    # Only in the sample: people's score, and the least and most that it could be.
    marks: tuple[float, float, float] | None


class Reviewed:
    """`lead_score` predicts the marks. Any score would be valid, and a better one gives narrower intervals."""

    def __init__(self, store: Store, experiment: Experiment, lead_score: str, asked: Container[str]) -> None:
        self.cells: dict[CellKey, Corrected] = {}
        self._questions: dict[CellKey, dict[str, _Question]] = {}
        # Answers in the sample that have a mark, and that lack one.
        self.marked = 0
        self.unmarked = 0
        # The questions marked in full, in the cell that has fewest.
        self.fewest = 0
        self.ready = False
        self.labels = Marks(store.database, experiment.id).labels()
        if self.labels:
            sample = Sample(store, experiment)
            # A slice of a random order is in random order too.
            sample.questions = {id: attempts for id, attempts in sample.questions.items() if id in asked}
            self._read(sample, store.trials.unaided(experiment.id, lead_score))

    def _read(self, sample: Sample, scores: Mapping[int, float]) -> None:
        items = {
            case_id: {each.answer: sample.item_id(case_id, each.answer) for each in attempts if each.answer}
            for case_id, attempts in sample.questions.items()
        }
        labels = {
            case_id: {answer: self.labels.get(id) for answer, id in items[case_id].items()}
            for case_id in items
        }
        labels = {case_id: labels[case_id] for case_id in _in_sample(labels)}
        given = [label for each in labels.values() for label in each.values()]
        self.unmarked = given.count(None)
        self.marked = len(given) - self.unmarked
        cells: dict[CellKey, dict[str, list[Attempt]]] = {}
        for case_id, attempts in sample.questions.items():
            for attempt in attempts:
                cells.setdefault(attempt.cell, {}).setdefault(case_id, []).append(attempt)
        whole = []
        for cell, questions in cells.items():
            # An imported cell may have scores and no text, which nobody can check.
            if any(each.answer or each.failed for attempts in questions.values() for each in attempts):
                self._add(cell, questions, labels, scores)
            found = self._questions.get(cell, {}).values()
            whole.append(
                (sum(bool(each.marks and each.marks[1] == each.marks[2]) for each in found), len(questions))
            )
        self.fewest = min((count for count, _ in whole), default=0)
        self.ready = bool(whole) and all(count >= min(ENOUGH_QUESTIONS, size) for count, size in whole)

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
            # People skip what is hard, so a lacking mark is neither left out nor taken on trust.
            return fmean(said[score >= 0.5] or [score]), 0.0, 1.0

        found = self._questions[cell] = {}
        for case_id, replicates in questions.items():
            marks = None
            if case_id in labels:
                guess, least, most = map(
                    fmean, zip(*(bounds(case_id, each) for each in replicates), strict=True)
                )
                marks = guess, least, most
            found[case_id] = _Question(fmean(predicted[each.trial_id] for each in replicates), marks)
        if marked := _marked(list(found.values())):
            interval = corrected_interval(marked)
            self.cells[cell] = Corrected(
                interval.mean, interval.low, interval.high, sum(map(len, said.values()))
            )

    def questions(self, cell: CellKey) -> int:
        return len(self._questions[cell])

    def _paired(self, a: CellKey, b: CellKey) -> tuple[Marked, Marked] | None:
        ours = self._questions.get(a, {})
        theirs = self._questions.get(b, {})
        shared = [case_id for case_id in ours if case_id in theirs]
        first = _marked([ours[case_id] for case_id in shared])
        second = _marked([theirs[case_id] for case_id in shared])
        return (first, second) if first and second else None

    def difference(self, a: CellKey, b: CellKey) -> Difference | None:
        """`a` minus `b` on the questions they share; None if none of those is in the sample."""
        pair = self._paired(a, b)
        return corrected_difference(*pair) if pair else None

    def within(self, margin: float, level: float) -> Within:
        def shown(a: CellKey, b: CellKey) -> bool:
            pair = self._paired(a, b)
            return pair is not None and largest_gap(*pair, level / (len(self.cells) - 1)) <= margin

        return shown

    def rank(self, margin: float, level: float = ALPHA) -> Ranking | None:
        """By the rules of `ranking.rank`."""
        if not self.cells:
            return None
        leader, *rivals = sorted(
            self.cells, key=lambda cell: (-round(self.cells[cell].mean, 12), -self.questions(cell), cell)
        )
        pairs = [self._paired(leader, rival) for rival in rivals]
        gaps = [corrected_difference(*pair) if pair else None for pair in pairs]
        untested = [1.0] * (math.comb(len(self.cells), 2) - len(rivals))
        adjusted = holm([gap.p_value if gap else 1.0 for gap in gaps] + untested)
        comparisons = []
        for rival, pair, gap, p_value in zip(rivals, pairs, gaps, adjusted, strict=False):
            worst = max(gap.high, largest_gap(*pair, level / len(rivals))) if pair and gap else math.inf
            beaten = gap is not None and gap.mean > 0 and p_value <= level
            questions = len(pair[0].scores) if pair else 0
            comparisons.append(Comparison(rival, questions, gap, p_value, beaten, worst <= margin, None))
        return Ranking(leader, tuple(comparisons))


def _in_sample(labels: Mapping[str, Mapping[str, float | None]]) -> list[str]:
    """The questions as far as people have got in the random order, whether or not each was marked.

    Taking only the finished ones would favour those on which cells agree or fail, since they need fewer marks.
    """
    order = list(labels)
    given = [list(each.values()) for each in labels.values()]
    begun = [place for place, each in enumerate(given) if each.count(None) < len(each)]
    if not begun:
        return []
    # It ends at the first question from there that is still waiting for a mark.
    return order[
        : next((place for place in range(begun[-1], len(order)) if None in given[place]), len(order))
    ]


def _marked(questions: Sequence[_Question]) -> Marked | None:
    """The sample's questions come first already, since it is the start of the order."""
    marks = [each.marks for each in questions if each.marks]
    return Marked(np.array([each.score for each in questions]), *np.array(marks).T) if marks else None
