"""The checks that a CI run can fail. One passes only on what was measured, whatever the missing scores were."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.analysis.decision import Decision
from bakeoff.evals.analysis.doubts import (
    MANY_MISSING,
    Doubt,
    doubts_about,
    family_of,
    of_agents,
    rescore_command,
)
from bakeoff.evals.analysis.results import OF_ANSWERS, ByCase, Results, lead_score
from bakeoff.evals.gates import checks
from bakeoff.evals.gates.baseline import Baseline, GateError
from bakeoff.evals.gates.checks import Check, Measured
from bakeoff.evals.gates.regression import (
    FEW_QUESTIONS,
    MAX_DROP,
    RARE,
    false_alarm_chance,
    replicates_needed,
)
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.copies import find_copies, merge_copies
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.slices import Slice, find_slice
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.records.text import counted
from bakeoff.evals.reporting.wording import name_of
from bakeoff.evals.scoring.rubric import QuestionRubric
from bakeoff.evals.tasks import find_task_type


@dataclass(frozen=True)
class GateSettings:
    # The least mean, by score. The gate's own score is under "".
    fail_under: Mapping[str, float] = field(default_factory=dict)
    must_pass: Sequence[str] = ()
    baseline: str | None = None
    score: str | None = None
    cost_under: float | None = None
    p95_under: float | None = None
    max_drop: float | None = None

    def __post_init__(self) -> None:
        if self.max_drop is not None and not (self.baseline is not None and 0 <= self.max_drop <= 1):
            raise InputError("--max-drop goes with --baseline, and must be from 0 to 1.")
        if self.score is not None and not self.needs_score:
            raise InputError("--gate-on needs --baseline, --must-pass or a --fail-under that names no score.")
        if not all(0 <= least <= 1 for least in self.fail_under.values()):
            raise InputError("--fail-under must be from 0 to 1.")
        for flag, limit in (("--cost-under", self.cost_under), ("--p95-under", self.p95_under)):
            if limit is not None and not 0 <= limit < math.inf:
                raise InputError(f"{flag} must be a number, 0 or more.")

    @property
    def needs_score(self) -> bool:
        return "" in self.fail_under or bool(self.must_pass or self.pass_k) or self.baseline is not None

    @property
    def pass_k(self) -> dict[str, int]:
        """The names in `fail_under` that ask for pass^k of the gate's own score, such as pass_3, each with its k."""
        return {name: int(name[5:]) for name in self.fail_under if re.fullmatch("pass_[1-9][0-9]{0,5}", name)}


@dataclass(frozen=True)
class Planned:
    """One score: the questions that should have it, and what gives it."""

    questions: Collection[str]
    scorers: set[str]
    # Whether some stored values were given by an earlier version of one of those.
    outdated: bool = False

    def as_given(self, stored: set[str]) -> "Planned":
        """The same, with the scorers of stored scores in place of those that would do the same job."""
        jobs = set(map(family_of, stored))
        coming = {each for each in self.scorers if family_of(each) not in jobs}
        outdated = set(map(_unversioned, stored - self.scorers)) & set(map(_unversioned, self.scorers))
        return Planned(self.questions, stored | coming, bool(outdated))


def _unversioned(scorer: str) -> str:
    """A scorer's label without its version, or the judge that a user's own scorer may name after it."""
    return scorer.partition("+judge/")[0].rpartition("/")[0]


class Gate:
    """A run's gates. Making one checks all that can be known before the run is paid for."""

    def __init__(
        self,
        settings: GateSettings,
        plan: Plan,
        suite: Suite,
        unasked: Collection[Case],
        planned: Mapping[str, Planned],
        baseline: Baseline | None,
        stored: Experiment | None,
        stale: Sequence[Doubt],
    ) -> None:
        """`suite` has the questions that are asked, and `unasked` those that a limit leaves out."""
        if plan.race and (settings.must_pass or baseline):
            raise InputError(
                "--must-pass and --baseline need every question, and a race may end early. "
                "Race first, then gate a plain run of its pick."
            )
        # A user's own score keeps its name.
        self._pass_k = {name: k for name, k in settings.pass_k.items() if name not in planned}
        if self._pass_k and (plan.race or plan.replicates < max(self._pass_k.values())):
            k = max(self._pass_k.values())
            raise InputError(f"pass_{k} needs a run with --replicates {k} or more that is not a race.")
        self._settings = settings
        self._plan = plan
        self._planned = {score: each.questions for score, each in planned.items()}
        self._outdated = {score for score, each in planned.items() if each.outdated}
        self._stale = list(stale)
        self._baseline = baseline
        self._max_drop = MAX_DROP if settings.max_drop is None else settings.max_drop
        self._copies = find_copies(suite.cases)
        self._score = settings.score or ""
        if settings.needs_score and not self._score:
            self._score = _default_score(plan, planned, stored)
            if "" in settings.fail_under or self._pass_k or baseline:
                asked = sum(not case.control_for for case in suite.cases)
                _require_most(self._score, len(self._planned[self._score]), asked)
        for score in filter(None, [self._score, *settings.fail_under]):
            if score not in planned and score not in self._pass_k:
                raise InputError(f"This run gives no score called '{score}'. It gives: {', '.join(planned)}.")
        self._must_pass = dict(self._tagged(text, suite.cases, unasked) for text in settings.must_pass)
        self._before: dict[CellKey, ByCase] = {}
        if baseline:
            cases = [case for case in suite.cases if case.id in self._planned[self._score]]
            cells = [cell.key for cell in plan.cells()]
            added = baseline.added(cells)
            self._before = {
                cell: baseline.shared(cell, self._score, cases, suite.kind)
                for cell in cells
                if cell not in added
            }
            if self._score == "trajectory":
                baseline.require_same_paths(cases, plan.trajectory_rule(suite))
            if find_task_type(suite.kind).has_user:
                baseline.require_same_user(plan)
            baseline.require_alike(plan, self._score, planned[self._score].scorers)
            for cell in self._before:
                baseline.require_trusted(cell, self._score)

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
        if not self._baseline:
            return []
        notes = list(self._baseline.notes(results, self._score))
        in_both = self._baseline.results.cases.keys() & set(self._planned[self._score])
        if left_out := sorted(in_both.difference(*self._before.values())):
            notes.append(
                f"Not compared: {counted(len(left_out), 'question')} that changed since the baseline, "
                f"or that it did not score, such as {left_out[0]}."
            )
        return notes

    def forecast(self) -> str:
        """How often the baseline gate would fail an unchanged agent. Nothing if there is no baseline."""
        if not self._before:
            return ""
        cells = [list(merge_copies(each, self._copies).values()) for each in self._before.values()]
        chances = [false_alarm_chance(each, self._plan.replicates, self._max_drop) for each in cells]
        said = f"An unchanged agent would fail against the baseline by chance in {_often(max(chances))}"
        anywhere = 1 - math.prod(1 - each for each in chances)
        if _often(anywhere) != _often(max(chances)):
            said += f" in the least steady cell, and in {_often(anywhere)} in some cell"
        said += "."
        if all(len(scores) == 1 for each in cells for scores in each):
            said += " That is a guess, since the baseline has one replicate."
        elif (fewest := min(map(len, cells))) < FEW_QUESTIONS:
            said += f" That is rough, since it rests on {counted(fewest, 'question')}."
        if max(chances) > RARE:
            needed = [replicates_needed(each, self._max_drop) for each in cells]
            enough = (
                "more questions"
                if None in needed
                else f"--replicates {max(filter(None, needed))} in both runs"
            )
            said += f" To bring a cell under {RARE:.0%}, use {enough}."
        if self._plan.cache:
            said += " That is for fresh calls: one that is replayed from the baseline's run cannot differ."
        return said

    def check(self, decision: Decision) -> list[Check]:
        results = decision.results
        wanted = dict.fromkeys(results.cases, self._plan.replicates)
        cells = [Measured(results, cell.key, wanted) for cell in self._plan.cells()]
        found = []
        if decision.race:
            pick = decision.pick
            left = [pick.cell] if pick and pick.confirmed else decision.cells.keys() - decision.dropped.keys()
            found += [
                Check("race", each.cell, None, f"{each.name()} is out of the race, so it is not checked.")
                for each in cells
                if each.cell not in left
            ]
            cells = [_as_raced(results, each.cell) for each in cells if each.cell in left]
        for cell in cells:
            found += (_unless(doubts, check) for check, doubts in self._of_cell(cell, decision))
        return found

    def _of_cell(self, cell: Measured, decision: Decision) -> Iterator[tuple[Check, list[Doubt]]]:
        """Each check, with the doubts about the number that it rests on."""
        settings, score = self._settings, self._score
        # With no references, the verdict reads people's labels in place of its lead score. So does the gate.
        labelled = score == "answer" or (not settings.score and score == decision.results.lead_score)
        if self._baseline and cell.cell not in self._before:
            message = f"{cell.name()} is new, so the baseline has nothing to compare it with."
            yield Check(f"baseline {score}", cell.cell, None, message), []
        elif self._baseline:
            before = self._before[cell.cell]
            check = checks.against_baseline(
                cell, score, self._planned[score], self._baseline, before, self._max_drop, by_labels=labelled
            )
            yield check, self._doubts(decision, score, by_labels=labelled)
        for named, least in settings.fail_under.items():
            k = self._pass_k.get(named)
            its, by_labels = (named, named == "answer") if named and not k else (score, labelled)
            if k:
                check = checks.pass_k_at_least(cell, its, self._planned[its], k, least, by_labels=by_labels)
            else:
                check = checks.at_least(cell, its, self._planned[its], least, by_labels=by_labels)
            yield check, self._doubts(decision, its, by_labels=by_labels)
        for part, ids in self._must_pass.items():
            check = checks.all_pass(cell, score, part, ids, by_labels=labelled)
            yield check, self._doubts(decision, score, by_labels=labelled)
        of_code = [*self._stale, *of_agents(decision.results)]
        if settings.cost_under is not None:
            yield checks.cost_at_most(cell, settings.cost_under), of_code
        if settings.p95_under is not None:
            yield checks.p95_at_most(cell, settings.p95_under), of_code

    def _doubts(self, decision: Decision, score: str, *, by_labels: bool) -> list[Doubt]:
        results = decision.results
        found = list(self._stale)
        if by_labels and results.reviewed.ready:
            score = "answer"
        elif score in self._outdated:
            command = rescore_command(results.experiment.name, score)
            found.append(
                Doubt(f"The scorer of {score} has changed since it gave these scores. Run: {command}")
            )
        return found + (
            decision.doubts if score == decision.score else doubts_about(results, score, decision.margin)
        )


def _unless(doubts: Sequence[Doubt], check: Check) -> Check:
    """The check, failed if any of the doubts concerns its cell."""
    assert check.cell
    if not check.passed or not (why := [each.message for each in doubts if each.concerns(check.cell)]):
        return check
    message = (
        f"{name_of(check.cell)} cannot pass {check.gate} while its results are in doubt. {' '.join(why)}"
    )
    return replace(check, passed=False, message=message)


def _often(chance: float) -> str:
    return "under 1% of runs" if chance < 0.01 else f"about {chance:.0%} of runs"


def _as_raced(results: Results, cell: CellKey) -> Measured:
    """A cell of a race, which is held only to the trials that the race gave it."""
    return Measured(results, cell, Counter(results.trials["case_id"].iloc[results.rows(cell)]))


def _default_score(plan: Plan, planned: Collection[str], stored: Experiment | None) -> str:
    """The score that the verdict goes by."""
    if stored and (chosen := stored.provenance.terms.score) and chosen in planned:
        return chosen
    rubrics = stored.rubrics if stored else plan.rubrics
    score = lead_score(planned, rubrics)
    own = [each.name for each in plan.scores if each.is_custom]
    if score not in planned or score not in ("answer", QuestionRubric.name, *rubrics, *OF_ANSWERS, *own):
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
