"""The checks that a CI run can fail. One passes only on what was measured, whatever the missing scores were."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.analysis.results import ByCase, Results
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.plurals import counted
from bakeoff.evals.records.slices import Slice, find_slice
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.reporting import checks
from bakeoff.evals.reporting.baseline import Baseline, GateError
from bakeoff.evals.reporting.checks import Check, Measured
from bakeoff.evals.reporting.measured import family_of, mixed_scorers
from bakeoff.evals.reporting.verdict import MANY_MISSING, Verdict
from bakeoff.evals.reporting.wording import name_of
from bakeoff.evals.scoring.rubric import QuestionRubric

# With a user's own, these are the scores that look at the answer.
_OF_ANSWERS = ("answer", "answer_relevance", "groundedness")


@dataclass(frozen=True)
class GateSettings:
    # The least mean, by score. The gate's own score is under "".
    fail_under: Mapping[str, float] = field(default_factory=dict)
    must_pass: Sequence[str] = ()
    baseline: str | None = None
    score: str | None = None
    cost_under: float | None = None
    p95_under: float | None = None

    def __post_init__(self) -> None:
        if self.score is not None and not self.needs_score:
            raise InputError("--gate-on needs --baseline, --must-pass or a --fail-under that names no score.")
        if not all(0 <= least <= 1 for least in self.fail_under.values()):
            raise InputError("--fail-under must be from 0 to 1.")
        for flag, limit in (("--cost-under", self.cost_under), ("--p95-under", self.p95_under)):
            if limit is not None and not 0 <= limit < math.inf:
                raise InputError(f"{flag} must be a number, 0 or more.")

    @property
    def needs_score(self) -> bool:
        return "" in self.fail_under or bool(self.must_pass) or self.baseline is not None


@dataclass(frozen=True)
class Planned:
    """One score: the questions that should have it, and what gives it."""

    questions: Collection[str]
    scorers: set[str]

    def as_given(self, stored: set[str]) -> "Planned":
        """The scorers of stored scores take the place of those that would do the same job."""
        jobs = set(map(family_of, stored))
        return Planned(
            self.questions, stored | {each for each in self.scorers if family_of(each) not in jobs}
        )


class Gate:
    """Making one checks all that can be known before a run is paid for."""

    def __init__(
        self,
        settings: GateSettings,
        plan: Plan,
        suite: Suite,
        unasked: Collection[Case],
        planned: Mapping[str, Planned],
        baseline: Baseline | None,
    ) -> None:
        """`suite` has the questions that are asked, and `unasked` those that a limit leaves out."""
        if plan.race and (settings.must_pass or baseline):
            raise InputError(
                "--must-pass and --baseline need every question, and a race may end early. "
                "Race first, then gate a plain run of its pick."
            )
        self._settings = settings
        self._plan = plan
        self._planned = {score: each.questions for score, each in planned.items()}
        self._baseline = baseline
        self._score = settings.score or ""
        if settings.needs_score and not self._score:
            self._score = _default_score(plan, planned)
            if "" in settings.fail_under or baseline:
                asked = sum(not case.control_for for case in suite.cases)
                _require_most(self._score, len(self._planned[self._score]), asked)
        self._least = [(score or self._score, least) for score, least in settings.fail_under.items()]
        self._scores = list(filter(None, dict.fromkeys([self._score, *settings.fail_under])))
        for score in self._scores:
            if score not in planned:
                raise InputError(f"This run gives no score called '{score}'. It gives: {', '.join(planned)}.")
        self._must_pass = dict(self._tagged(text, suite.cases, unasked) for text in settings.must_pass)
        self._before: dict[CellKey, ByCase] = {}
        if baseline:
            cases = [case for case in suite.cases if case.id in self._planned[self._score]]
            for cell in plan.cells():
                self._before[cell.key] = baseline.shared(cell.key, self._score, cases, suite.kind)
            if self._score == "trajectory":
                baseline.require_same_paths(cases, plan.trajectory_rule(suite))
            baseline.require_alike(plan, self._score, planned[self._score].scorers)

    def _tagged(
        self, text: str, asked: Collection[Case], unasked: Collection[Case]
    ) -> tuple[Slice, list[str]]:
        try:
            part = find_slice(text, [*asked, *unasked])
        except InputError as error:
            raise GateError(f"The gate cannot pass. {error}") from None
        ids = [case.id for case in asked if part.holds(case)]
        if left_out := sum(map(part.holds, unasked)):
            raise GateError(
                f"The gate cannot pass: the limit leaves out {left_out:,} of the "
                f"{counted(left_out + len(ids), 'question')} with {part}. Run with no limit."
            )
        if unscored := [id for id in ids if id not in self._planned[self._score]]:
            raise GateError(
                f"The gate cannot pass: {counted(len(unscored), 'question')} with {part} would get no "
                f"{self._score} score, such as {unscored[0]}. Add references, or name another score with --gate-on."
            )
        return part, ids

    def notes(self, results: Results) -> list[str]:
        return list(self._baseline.notes(results, self._score)) if self._baseline else []

    def check(
        self, results: Results, scorers: Mapping[str, Collection[str]], verdict: Verdict
    ) -> list[Check]:
        """`scorers` says what gave each score's values."""
        gated = {score: scorers.get(score, ()) for score in self._scores}
        found = [
            Check("scorers", None, False, each) for each in mixed_scorers(gated, results.experiment.name)
        ]
        wanted = dict.fromkeys(results.cases, self._plan.replicates)
        cells = [Measured(results, cell.key, wanted) for cell in self._plan.cells()]
        if race := results.race:
            left = [verdict.pick.cell] if verdict.pick and verdict.pick.shown else race.alive
            found += [
                Check(
                    "race", each.cell, None, f"{name_of(each.cell)} is out of the race, so it is not checked."
                )
                for each in cells
                if each.cell not in left
            ]
            cells = [_as_raced(results, each.cell) for each in cells if each.cell in left]
        for cell in cells:
            found += self._of_cell(cell)
        if self._baseline:
            found += checks.against_baseline(
                cells, self._score, self._planned[self._score], self._baseline, self._before
            )
        return found

    def _of_cell(self, cell: Measured) -> Iterator[Check]:
        for score, least in self._least:
            yield checks.at_least(cell, score, self._planned[score], least)
        for part, ids in self._must_pass.items():
            yield checks.all_pass(cell, self._score, part, ids)
        if self._settings.cost_under is not None:
            yield checks.cost_at_most(cell, self._settings.cost_under)
        if self._settings.p95_under is not None:
            yield checks.p95_at_most(cell, self._settings.p95_under)


def _as_raced(results: Results, cell: CellKey) -> Measured:
    """A race wants only the trials that it asked for."""
    return Measured(results, cell, Counter(results.trials["case_id"].iloc[results.rows(cell)]))


def _default_score(plan: Plan, planned: Collection[str]) -> str:
    own = sorted(each.name for each in plan.scores if each.is_custom)
    rubrics = [QuestionRubric.name, *plan.rubrics]
    score = next((name for name in ("answer", *rubrics, *_OF_ANSWERS, *own) if name in planned), None)
    if score is None:
        raise GateError(
            "The gate cannot pass: no answer would be scored, since no question has a reference. "
            "Add references or a --score, or name another score with --gate-on."
        )
    return score


def _require_most(score: str, scored: int, questions: int) -> None:
    if questions - scored >= MANY_MISSING * questions:
        raise GateError(
            f"The gate cannot pass: only {scored} of {questions} questions have a reference. "
            f"Add the rest, or gate on those alone with --gate-on {score}."
        )
