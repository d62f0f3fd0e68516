"""The earlier run that a gate compares with, and whether it can support the check."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from unicodedata import normalize

from bakeoff.agents.runtime.errors import InputError, KnownError
from bakeoff.evals.analysis.decision import DEFAULT_MARGIN
from bakeoff.evals.analysis.doubts import MANY_MISSING, doubts_about, rescore_command
from bakeoff.evals.analysis.results import ByCase, Results
from bakeoff.evals.records.cell import CellKey, same_cell
from bakeoff.evals.records.copies import same_question
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.suite import Case, TrajectoryRule
from bakeoff.evals.records.text import counted
from bakeoff.evals.reporting.wording import name_of
from bakeoff.evals.scoring.rubric import QuestionRubric
from bakeoff.evals.scoring.scorer import is_judged
from bakeoff.evals.scoring.trajectory import same_paths
from bakeoff.evals.tasks import find_task_type


class GateError(KnownError):
    """A gate could never pass, so the run is not started."""


@dataclass(frozen=True)
class Baseline:
    # An experiment's name, or a file's path.
    name: str
    results: Results

    def counterpart(self, cell: CellKey) -> CellKey:
        if found := self._nearest(cell):
            return found
        has = ", ".join(name_of(each.cell) for each in self.results.cells) or "no trials"
        raise InputError(
            f"The baseline '{self.name}' has no {name_of(cell)} to compare with. It has {has}. "
            "Run all of those too, or make a new baseline."
        )

    def _nearest(self, cell: CellKey) -> CellKey | None:
        """The same cell, or else the only one with its architecture, the only one with its model, or the only one."""
        cells = [summary.cell for summary in self.results.cells]
        of_architecture = [each for each in cells if same_cell((each[0], cell[1]), cells) == each]
        choices = (of_architecture, [each for each in cells if each[0] == cell[0]], cells)
        return same_cell(cell, cells) or next((each[0] for each in choices if len(each) == 1), None)

    def added(self, cells: Sequence[CellKey]) -> set[CellKey]:
        """Those of a run's cells that have nothing to be compared with, if it still has all of the baseline's."""
        had = {each.cell for each in self.results.cells}
        all_kept = had and had <= {same_cell(cell, had) for cell in cells}
        return {cell for cell in cells if all_kept and not self._nearest(cell)}

    def shared(self, cell: CellKey, score: str, cases: Sequence[Case], kind: str) -> ByCase:
        """The baseline's scores for this run's questions. Raises GateError if it lacks too many."""
        counterpart = self.counterpart(cell)
        scores = self.results.by_case(score).get(counterpart, {})
        shared = {
            case.id: scores[case.id] for case in cases if case.id in scores and self._asked(case, score, kind)
        }
        plan = self.results.experiment.plan
        if plan and not plan.limit and scores and scores.keys() <= {case.id for case in cases}:
            # The suite has only grown, and a new question cannot have broken.
            cases = [case for case in cases if case.id in self.results.cases]
        if len(cases) - len(shared) >= MANY_MISSING * len(cases):
            raise GateError(
                f"The baseline '{self.name}' cannot support the check: {name_of(counterpart)} has "
                f"{score} scores for {len(shared)} of this run's {counted(len(cases), 'question')}. "
                "Finish it, or make a new one with the same questions and references."
            )
        return shared

    def require_trusted(self, cell: CellKey, score: str) -> None:
        """Refuse a baseline whose score is in doubt. One that is too low by mistake would hide a fall."""
        for doubt in doubts_about(self.results, score, DEFAULT_MARGIN):
            if doubt.concerns(self.counterpart(cell)):
                raise GateError(f"The baseline '{self.name}' is in doubt. {doubt.message}")

    def _asked(self, case: Case, score: str, kind: str) -> bool:
        """Whether the baseline had this same question and reference, since two suites can share an id."""
        then = self.results.cases[case.id]
        if not same_question(then, case, text_only=not self.results.experiment.plan):
            return False
        if self.results.experiment.plan:
            same_rubric = score != QuestionRubric.name or case.rubric == then.rubric
            # A kind may keep its reference in the details, such as the actions of a conversation.
            return same_rubric and set(then.answers) == set(case.answers) and then.details == case.details
        # Only our own exports name their scorers, and write references as we do.
        return not self.results.scorers or _parts(" | ".join(then.answers)) == _parts(
            find_task_type(kind).reference(case)
        )

    def require_same_paths(self, cases: Sequence[Case], rule: TrajectoryRule) -> None:
        """Refuse a baseline that accepts other paths. A rule that accepts more would hide a fall."""
        if not (before := self.results.experiment.plan):
            return
        then = self.results.cases
        old_rule = before.trajectory_rule(self.results.suite)
        other = sum(not same_paths(case, rule, then[case.id], old_rule) for case in cases if case.id in then)
        if other:
            raise GateError(
                f"The baseline '{self.name}' accepts different paths for {counted(other, 'question')}, "
                "so its trajectory scores cannot be compared. Make a new baseline."
            )

    def require_same_user(self, plan: Plan) -> None:
        """Refuse a baseline whose conversations may have had another user. An easier one would hide a fall."""
        if not (before := self.results.experiment.plan):
            raise GateError(
                f"The baseline '{self.name}' does not say who played the user. "
                "Give the stored experiment, or the zip that bakeoff export --all makes of it."
            )
        if before.user != plan.user:
            raise GateError(
                f"The users differ: the baseline '{self.name}' had {before.user or 'fixed turns'}, and this run "
                f"has {plan.user or 'fixed turns'}. An easier user would hide a fall. Use the same one."
            )

    def require_alike(self, plan: Plan, score: str, now: set[str]) -> None:
        """Refuse a baseline that had other scorers."""
        before = self.results.experiment.plan
        then = self.results.scorers.get(score, set())
        if then <= now or not then:
            return
        own = {reference.name: reference for reference in plan.scores}
        command = rescore_command(self.name, own.get(score, score))
        if score == "trajectory" and (mode := plan.trajectory.get("mode")):
            command += f" --trajectory-mode {mode}"
        if score in plan.rubrics:
            command += " --rubric THIS_RUN.toml"
        if score == "answer" and (plan.judge_prompt or (before and before.judge_prompt)):
            command += f" --judge-prompt {shlex.quote(plan.judge_prompt)}"
        if any(map(is_judged, then | now)):
            judge = max(label.partition("judge/")[2].rpartition("/")[0] for label in now)
            command += f" --judge {shlex.quote(judge or 'match')}"
        advice = f"Score this run as the baseline was scored, or score the baseline again: {command}"
        if not self.results.experiment.scoring_plan or self.name != self.results.experiment.name:
            advice = (
                "It came from a file, so score the original again and export that, or make a new baseline."
            )
        raise GateError(
            f"The scorers differ: the baseline '{self.name}' has {score} scores by {', '.join(sorted(then))}, "
            f"and this run's are by {', '.join(sorted(now))}. {advice}"
        )

    def notes(self, results: Results, score: str) -> Iterator[str]:
        """What else differs. It may be the very change under test, so it fails nothing."""
        before = self.results.experiment
        if not self.results.scorers.get(score) and not before.plan:
            yield f"The baseline does not say what gave its {score} scores, so they may not be comparable."
        old, new = self.results.cases.keys(), results.cases.keys()
        for ids, whose in ((new - old, "this run"), (old - new, "the baseline")):
            if ids:
                yield f"Not compared: {counted(len(ids), 'question')} that only {whose} has."
        then = before.latest_versions
        for fact, version in results.experiment.latest_versions.items():
            if then.get(fact, version) != version:
                yield f"The {fact} differs from the baseline's: {then[fact]} then, {version} now."
        for warning in before.warnings:
            yield f"Of the baseline: {warning}"


def _parts(reference: str) -> set[str]:
    """A reference's alternatives, with spaces and accents as a table's reader leaves them."""
    return {" ".join(normalize("NFC", part).split()) for part in reference.split(" | ")}
