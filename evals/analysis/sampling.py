"""Which answers people are asked to label, and in what order. See docs/review.md."""

import getpass
import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.copies import find_copies
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.storage.human_labels import HumanLabels, Label
from bakeoff.evals.storage.store import Store
from bakeoff.evals.tasks import TASK_TYPES, find_task_type

_AUTOMATIC_FAILURES = {cause for kind in TASK_TYPES.values() for cause in kind.automatic_failures}


@dataclass(frozen=True)
class Item:
    """One answer to one question, whoever gave it. It says nothing of a cell or a score."""

    id: str
    case: Case
    reference: str
    answer: str


@dataclass(frozen=True)
class Attempt:
    trial_id: int
    cell: CellKey
    case_id: str
    # Empty where there is nothing to label, as when the agent failed.
    answer: str
    failed: bool
    # The id under which that answer is labelled. Copies of a question share it.
    item: str


@dataclass(frozen=True)
class ReviewerView:
    """What one reviewer sees."""

    item: Item | None
    last: Label | None
    skipped: int
    labelled: int
    # Questions that are labelled in full, and answers that nobody has labelled.
    questions: int
    left: int
    # How many labels each person has given.
    reviewers: Counter[str]


def login_name() -> str:
    """The reviewer's name outside a workshop."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "unknown"


def judged_answer(store: Store, suite: Suite, trial_id: int, answer: str) -> str:
    """What a person or a judge weighs. Two conversations can end in the same reply, so they are given whole."""
    kind = find_task_type(suite.kind)
    return kind.as_judged(store.trials.get(trial_id).trial).answer if kind.has_user else answer


class Sample:
    """Every answered question with its copies, in a random order that more trials and new scores leave as it was."""

    def __init__(self, store: Store, experiment: Experiment) -> None:
        self._store = store
        self._experiment = experiment
        self.labels = HumanLabels(store.database, experiment.id)
        columns = ["id", "model", "architecture", "case_id", "status", "answer", "cause"]
        rows = store.trials.rows(experiment.id, columns).fetchall()
        scored = store.trials.scored_cases(experiment.id)
        self._suite = store.suite(experiment)
        copies = find_copies(self._suite.cases, imported=not experiment.plan)
        places = {case.id: self.item_id(case.id) for case in self._suite.cases}
        items: dict[tuple[str, str], str] = {}
        self.questions: dict[str, list[Attempt]] = {}
        for id, model, architecture, case_id, status, answer, cause in sorted(
            rows, key=lambda row: places[row[3]]
        ):
            # The corrected score is about the same questions as the scorer's, if there is one.
            if status != "provider_error" and (case_id in scored or not scored):
                failed = status != "ok" or cause in _AUTOMATIC_FAILURES
                text = "" if failed else judged_answer(store, self._suite, id, answer).strip()
                question = copies.get(case_id, case_id)
                if (question, text) not in items:
                    items[question, text] = self.item_id(case_id, text)
                attempt = Attempt(id, (model, architecture), case_id, text, failed, items[question, text])
                self.questions.setdefault(question, []).append(attempt)

    def item_id(self, case_id: str, answer: str = "") -> str:
        text = json.dumps([self._experiment.provenance.origin or self._experiment.id, case_id, answer])
        # The letter stops a spreadsheet from reading it as a number.
        return f"r{hashlib.sha256(text.encode()).hexdigest()[:14]}"

    @cached_property
    def items(self) -> dict[str, list[Item]]:
        """The distinct answers to each question. Their order is random too, so that it cannot give a cell away."""
        kind = find_task_type(self._suite.kind)
        cases = {case.id: case for case in self._suite.cases}
        found = {}
        for question, attempts in self.questions.items():
            first = {
                each.item: (cases[each.case_id], each.answer) for each in reversed(attempts) if each.answer
            }
            found[question] = [
                Item(id, case, kind.reference(case), answer) for id, (case, answer) in sorted(first.items())
            ]
        return found

    def unlabelled(self) -> Iterator[list[Item]]:
        """Each question's answers that still need a label."""
        labels = self.labels.latest()
        return filter(
            None, ([item for item in items if item.id not in labels] for items in self.items.values())
        )

    def draw(self, size: int) -> list[Item]:
        """The next answers to label: at least `size` if there are so many, since a question is never split."""
        drawn: list[Item] = []
        for items in self.unlabelled():
            if len(drawn) >= size:
                break
            drawn += items
        self.labels.draw(item.id for item in drawn)
        return drawn

    def turn(self, reviewer: str) -> ReviewerView:
        """Give a reviewer the next answer, and hold it so that nobody else is given it meanwhile."""
        asked = [items for items in self.items.values() if items]
        with self._store.database.write():
            given = self.labels.all()
            own = [each for each in given if each.reviewer == reviewer and not each.sheet]
            skipped = {each.item for each in own if each.label is None}
            unlabelled = list(self.unlabelled())
            waiting = [item for items in unlabelled for item in items]
            holders = self.labels.holders()
            free = [
                item
                for item in waiting
                if item.id not in skipped and holders.get(item.id, reviewer) == reviewer
            ]
            item = next((item for item in free if item.id in holders), free[0] if free else None)
            if item:
                self.labels.hold(item.id, reviewer)
        return ReviewerView(
            item,
            last=own[-1] if own else None,
            skipped=sum(item.id in skipped for item in waiting),
            labelled=sum(map(len, asked)) - len(waiting),
            questions=len(asked) - len(unlabelled),
            left=len(waiting),
            reviewers=Counter(each.reviewer for each in given if each.label is not None),
        )
