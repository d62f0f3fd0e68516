"""Two cells' answers to each question, and the tally of a judge's stored preferences between them."""

from dataclasses import dataclass
from typing import Literal

from bakeoff.agents.models.spec import ModelRef
from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.evals.analysis.sampling import judged_answer
from bakeoff.evals.analysis.stats import Difference, paired_difference
from bakeoff.evals.records.copies import find_copies, same_question
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.scoring.preference import verdict_key
from bakeoff.evals.storage.reusable import Verdicts
from bakeoff.evals.storage.store import Store
from bakeoff.evals.tasks import find_task_type


@dataclass(frozen=True)
class SideBySide:
    # Each side's experiment id, model and architecture.
    a: tuple[str, str, str]
    b: tuple[str, str, str]
    judge: str
    # What makes an answer good, if not the usual.
    standard: str = ""

    @property
    def job_id(self) -> str:
        """The judging job's id. It is the same with the sides swapped, since the same verdicts are needed."""
        return fingerprint([sorted([self.a, self.b]), self.judge, self.standard])

    def key(self, pair: "Pair", first: str, second: str) -> str:
        return verdict_key(
            ModelRef.parse(self.judge), pair.case, pair.instructions, first, second, self.standard
        )


@dataclass(frozen=True)
class Pair:
    case: Case
    # None where the agent failed.
    a: str | None
    b: str | None
    instructions: str = ""

    @property
    def orders(self) -> list[tuple[str, str]]:
        """The two orders in which the judge is shown the answers. Empty where no judge is needed."""
        if self.a is None or self.b is None or self.a == self.b:
            return []
        return [(self.a, self.b), (self.b, self.a)]


@dataclass(frozen=True)
class Preference:
    pair: Pair
    winner: Literal["A", "B", "tie"]
    reason: str


@dataclass(frozen=True)
class Tally:
    outcomes: list[Preference]
    # Questions that lack a verdict, and the calls that would give them one.
    waiting: int
    calls_left: int

    def count(self, winner: str) -> int:
        return sum(outcome.winner == winner for outcome in self.outcomes)

    @property
    def difference(self) -> Difference:
        """The share of questions that B won, less the share that A won."""
        b, a = ([[float(each.winner == side)] for each in self.outcomes] for side in "BA")
        return paired_difference(b, a)

    @property
    def longer_won(self) -> list[bool]:
        """Whether the longer answer won, for each win that the judge gave between answers of unequal length."""
        judged = [each for each in self.outcomes if each.pair.orders and each.winner != "tie"]
        gaps = [(len(each.pair.b or "") - len(each.pair.a or ""), each.winner) for each in judged]
        return [(gap > 0) == (winner == "B") for gap, winner in gaps if gap]


def tally(store: Store, asked: SideBySide) -> Tally:
    """Count wins and ties from the stored verdicts, without asking the judge."""
    pairs = pairs_of(store, asked)
    keys = [[asked.key(pair, *order) for order in pair.orders] for pair in pairs]
    needed = {key for both in keys for key in both}
    known = Verdicts(store.database).recall(needed)
    outcomes = []
    for pair, both in zip(pairs, keys, strict=True):
        if not both:
            outcomes.append(_without_a_judge(pair))
        elif all(key in known for key in both):
            for_a, for_b = (known[key] for key in both)
            if for_a.value == for_b.value:
                reason = "It preferred whichever came first." if for_a.value else "It found neither better."
                outcomes.append(Preference(pair, "tie", reason))
            else:
                outcomes.append(
                    Preference(pair, "A", for_a.reason)
                    if for_a.value
                    else Preference(pair, "B", for_b.reason)
                )
    return Tally(outcomes, len(pairs) - len(outcomes), len(needed - known.keys()))


def _without_a_judge(pair: Pair) -> Preference:
    if pair.a == pair.b:
        return Preference(pair, "tie", "Neither answered." if pair.a is None else "The answers are the same.")
    return Preference(pair, "B" if pair.a is None else "A", "The other gave no answer.")


def pairs_of(store: Store, asked: SideBySide, *, files: bool = False) -> list[Pair]:
    """Both sides' answers to each question that they share. An id is not enough, since two suites may both use it."""
    experiments = [store.get(side[0]) for side in (asked.a, asked.b)]
    suites = [store.suite(experiment, documents=files) for experiment in experiments]
    a = _answers(store, suites[0], *asked.a)
    b = _answers(store, suites[1], *asked.b)
    # What only one side was told would favour it.
    told = {find_task_type(suite.kind).instructions(suite) for suite in suites}
    instructions = told.pop() if len(told) == 1 else ""
    imported = not all(experiment.plan for experiment in experiments)
    pairs = []
    for id, (case, answer) in a.items():
        if id not in b or not case.question.strip():
            continue
        other, other_answer = b[id]
        # The judge is shown whatever came with the text, so that must agree too.
        bare = not any(each.history or each.inputs or each.files for each in (case, other))
        if same_question(case, other, text_only=imported and bare):
            # A reference that only one side has would favour it.
            shared = case if case.answers == other.answers else case.model_copy(update={"answers": ()})
            pairs.append(Pair(shared, answer, other_answer, instructions))
    # Copies of a question are its replicates, and only the first is judged.
    copies = find_copies((pair.case for pair in pairs), imported=not experiments[0].plan)
    return [pair for pair in pairs if pair.case.id not in copies]


def _answers(
    store: Store, suite: Suite, id: str, model: str, architecture: str
) -> dict[str, tuple[Case, str | None]]:
    """Each question's first replicate that a service did not fail, in the experiment's seeded order."""
    rows = store.trials.rows(id, ["model", "architecture", "replicate", "case_id", "status", "answer", "id"])
    first: dict[str, str | None] = {}
    for *_, case_id, status, answer, trial_id in sorted(
        row for row in rows if row[:2] == (model, architecture)
    ):
        # An import may hold scores and no answers.
        if case_id not in first and status != "provider_error" and (answer or status != "ok"):
            first[case_id] = judged_answer(store, suite, trial_id, answer) if status == "ok" else None
    return {case.id: (case, first[case.id]) for case in suite.cases if case.id in first}
