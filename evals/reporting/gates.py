"""The checks that a CI run can fail. One passes only on what was measured, whatever the missing scores were."""

import shlex
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from statistics import fmean

from bakeoff.agents.runtime.errors import InputError, KnownError
from bakeoff.evals.analysis.results import ByCase, Results
from bakeoff.evals.analysis.stats import ALPHA, holm, paired_difference
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.plurals import counted
from bakeoff.evals.records.suite import Case
from bakeoff.evals.reporting.measured import mixed_scorers, rescore_command
from bakeoff.evals.reporting.verdict import MANY_MISSING
from bakeoff.evals.reporting.wording import name_of
from bakeoff.evals.scoring.rubric import QuestionRubric
from bakeoff.evals.scoring.scorer import Scorer, is_judged
from bakeoff.evals.storage.store import Store

# With a user's own, these are the scores that look at the answer.
_OF_ANSWERS = ("answer", "answer_relevance", "groundedness")


class GateError(KnownError):
    """A gate could never pass, so the run is not started."""


@dataclass(frozen=True)
class GateSettings:
    fail_under: float | None = None
    baseline: str | None = None
    score: str | None = None


class Gate:
    """Making one checks all that can be known before a run is paid for."""

    def __init__(
        self,
        store: Store,
        settings: GateSettings,
        plan: Plan,
        cases: Collection[Case],
        planned: Mapping[str, Mapping[str, Scorer]],
    ) -> None:
        if settings.fail_under is None and settings.baseline is None:
            raise InputError("--gate-on needs --fail-under or --baseline.")
        if settings.fail_under is not None and not 0 <= settings.fail_under <= 1:
            raise InputError("--fail-under must be from 0 to 1.")
        self._store = store
        self._plan = plan
        self._fail_under = settings.fail_under
        self.baseline = None if settings.baseline is None else Results(store, store.named(settings.baseline))
        self.score = settings.score or _default_score(plan, planned, len(cases))
        if self.score not in planned:
            raise InputError(
                f"This run gives no score called '{self.score}'. It gives: {', '.join(planned)}."
            )
        self._cases = [case for case in cases if case.id in planned[self.score]]
        self._before: dict[CellKey, ByCase] = {}
        if self.baseline:
            self._before = {cell.key: self._shared(cell.key, self.baseline) for cell in plan.cells()}
            self._require_alike(self.baseline, planned[self.score])

    def _shared(self, cell: CellKey, baseline: Results) -> ByCase:
        """The baseline's scores for this run's questions."""
        counterpart = _counterpart(cell, baseline)
        scores = baseline.by_case(self.score).get(counterpart, {})
        shared = {
            case.id: scores[case.id]
            for case in self._cases
            if case.id in scores
            and _same_case(case, baseline)
            and (self.score != QuestionRubric.name or case.rubric == baseline.cases[case.id].rubric)
        }
        if len(self._cases) - len(shared) >= MANY_MISSING * len(self._cases):
            raise GateError(
                f"The baseline '{baseline.experiment.name}' cannot support the check: {name_of(counterpart)} has "
                f"{self.score} scores for {len(shared)} of this run's {counted(len(self._cases), 'question')}. "
                "Finish it, or make a new one with the same questions and references."
            )
        return shared

    def _require_alike(self, baseline: Results, scorers: Mapping[str, Scorer]) -> None:
        name = baseline.experiment.name
        then = self._store.trials.scorers(baseline.experiment.id).get(self.score, set())
        now = {scorer.label for scorer in scorers.values()}
        if then <= now or not then:
            return
        command = rescore_command(name, self.score)
        own = {reference.rpartition(":")[2]: reference for reference in self._plan.scores}
        if self.score in own:
            command = rescore_command(name, own[self.score])
        if self.score == "trajectory" and (mode := self._plan.trajectory.get("mode")):
            command += f" --trajectory-mode {mode}"
        if self.score in self._plan.rubrics:
            command += " --rubric THIS_RUN.toml"
        if self.score == "answer" and (self._plan.judge_prompt or _has_own_prompt(baseline)):
            command += f" --judge-prompt {shlex.quote(self._plan.judge_prompt)}"
        if any(map(is_judged, then | now)):
            command += f" --judge {shlex.quote(self._plan.judge or 'match')}"
        advice = f"Score this run as the baseline was scored, or score the baseline again: {command}"
        if not baseline.experiment.plan:
            advice = "It was imported, so score the original again and export that, or make a new baseline."
        raise GateError(
            f"The scorers differ: the baseline '{name}' has {self.score} scores by {', '.join(sorted(then))}, "
            f"and this run's are by {', '.join(sorted(now))}. {advice}"
        )

    def notes(self, results: Results) -> Iterator[str]:
        """What else differs from the baseline. It may be the very change under test, so it fails nothing."""
        if not self.baseline:
            return
        before = self.baseline.experiment
        if not self._store.trials.scorers(before.id).get(self.score) and not before.plan:
            yield f"The baseline does not say what gave its {self.score} scores, so they may not be comparable."
        then = before.latest_versions
        for fact, version in results.experiment.latest_versions.items():
            if then.get(fact, version) != version:
                yield f"The {fact} differs from the baseline's: {then[fact]} then, {version} now."
        for warning in before.warnings:
            yield f"Of the baseline: {warning}"

    def failures(self, results: Results) -> list[str]:
        experiment = results.experiment
        labels = self._store.trials.scorers(experiment.id).get(self.score, set())
        failures = mixed_scorers({self.score: labels}, experiment.name)
        compared = {}
        for cell in self._plan.cells():
            name = name_of(cell.key)
            scores = results.by_case(self.score).get(cell.key, {})
            wanted = len(self._cases) * self._plan.replicates
            missing = wanted - sum(len(scores.get(case.id, ())) for case in self._cases)
            if missing >= MANY_MISSING * wanted:
                failures.append(f"{name} has too few scores to pass: {missing} of {wanted} are missing.")
                continue
            if missing:
                name += f", with {counted(missing, 'missing score')} at the worst,"
            worst = {
                case.id: [*scores.get(case.id, ()), *[0.0] * self._plan.replicates][: self._plan.replicates]
                for case in self._cases
            }
            mean = fmean(map(fmean, worst.values()))
            if self._fail_under is not None and mean < self._fail_under - 1e-9:
                failures.append(f"{name} scored {mean:.3f} on {self.score}, under {self._fail_under:g}.")
            if before := self._before.get(cell.key):
                compared[name] = ([worst[id] for id in before], list(before.values()))
        return failures + list(_falls(compared))


def _falls(compared: Mapping[str, tuple[list[list[float]], list[list[float]]]]) -> Iterator[str]:
    """`compared` has each cell's scores now and in the baseline, question by question."""
    differences = [paired_difference(now, then) for now, then in compared.values()]
    adjusted = holm([difference.p_value for difference in differences])
    for (name, (_, then)), difference, p_value in zip(compared.items(), differences, adjusted, strict=True):
        if difference.mean > -1e-9:
            continue
        fall = f"{name} is {-difference.mean:.2f} below the baseline"
        if p_value <= ALPHA:
            yield f"{fall} (p = {p_value:.2g})."
        elif paired_difference([[0.0]] * len(then), then).p_value * len(compared) > ALPHA:
            yield f"{fall}, and with {counted(len(then), 'question')} not even a fall to 0 could be told from chance."


def _default_score(plan: Plan, planned: Mapping[str, Collection[str]], questions: int) -> str:
    own = sorted(reference.rpartition(":")[2] for reference in plan.scores if ":" in reference)
    rubrics = [QuestionRubric.name, *sorted(plan.rubrics)]
    score = next((name for name in ("answer", *rubrics, *_OF_ANSWERS, *own) if name in planned), None)
    if score is None:
        raise GateError(
            "The gate cannot pass: no answer would be scored, since no question has a reference. "
            "Add references or a --score, or name another score with --gate-on."
        )
    if questions - len(planned[score]) >= MANY_MISSING * questions:
        raise GateError(
            f"The gate cannot pass: only {len(planned[score])} of {questions} questions have a reference. "
            f"Add the rest, or gate on those alone with --gate-on {score}."
        )
    return score


def _has_own_prompt(baseline: Results) -> bool:
    return bool(baseline.experiment.plan and baseline.experiment.plan.judge_prompt)


def _counterpart(cell: CellKey, baseline: Results) -> CellKey:
    """The same cell in the baseline or, if it has only one, that."""
    cells = [summary.cell for summary in baseline.cells]
    if cell not in cells and len(cells) > 1:
        raise InputError(f"The baseline '{baseline.experiment.name}' has no {name_of(cell)} to compare with.")
    return cell if cell in cells else cells[0]


def _same_case(case: Case, baseline: Results) -> bool:
    """Two suites can use one id for different questions. An import may not say what its questions were."""
    then = baseline.cases[case.id]
    if then.question.strip() not in ("", case.question.strip()):
        return False
    return not baseline.experiment.plan or set(then.answers) == set(case.answers)
