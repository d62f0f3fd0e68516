"""Score stored trials again, with no agent rerun. The earlier scores are kept."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.refs import ScorerRef
from bakeoff.evals.jobs.experiment_job import ExperimentJob
from bakeoff.evals.jobs.experiments import completed, scorable
from bakeoff.evals.jobs.job import Stopped
from bakeoff.evals.jobs.ledger import Account
from bakeoff.evals.jobs.preflight import check_models, check_prices, require
from bakeoff.evals.jobs.provenance import judge_facts, record_versions, warn_of_mixed_scorers
from bakeoff.evals.jobs.scoring_pass import Pass, already_judged
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.plan import RULE_BASED, Plan
from bakeoff.evals.records.rubric import Rubric
from bakeoff.evals.records.suite import Suite
from bakeoff.evals.records.text import counted
from bakeoff.evals.records.trial import StoredTrial
from bakeoff.evals.scoring.answer import MatchedAnswer
from bakeoff.evals.scoring.custom import CustomScorer, function_of
from bakeoff.evals.scoring.judge import JudgedScorer
from bakeoff.evals.scoring.objects import Fields, reference_objects
from bakeoff.evals.scoring.optional import needs_judge
from bakeoff.evals.scoring.rubric import QuestionRubric
from bakeoff.evals.scoring.scorer import Scorer, is_judged
from bakeoff.evals.storage.store import Store
from bakeoff.evals.tasks import find_task_type
from bakeoff.evals.trial.planned import planned_scorers
from bakeoff.evals.trial.scorecard import Scorecard, require_judge

_ALWAYS_GIVEN = ("answer", "trajectory")


def built_in_scores(suite: Suite) -> list[str]:
    """The scores that every run on the suite gives, unasked."""
    names = [*_ALWAYS_GIVEN, *(scorer.name for scorer in find_task_type(suite.kind).scorers)]
    if any(case.rubric for case in suite.cases):
        names.append(QuestionRubric.name)
    if any(map(reference_objects, suite.cases)):
        names.append(Fields.name)
    return list(dict.fromkeys(names))


@dataclass(frozen=True)
class Rescoring:
    """What to score again. `judge` alone scores the answers; with `scores` or `rubrics`, it gives only those."""

    judge: str | None = None
    # Any score that the experiment has, by name, or a further one as in a plan.
    scores: Sequence[str] = ()
    trajectory: dict[str, Any] = field(default_factory=dict)
    # New or reworded, as in a plan.
    rubrics: dict[str, Any] = field(default_factory=dict)
    # None keeps the plan's, and an empty one goes back to the usual.
    judge_prompt: str | None = None
    # Ask the judge even for what an earlier try of the same scoring has stored.
    afresh: bool = False
    # A new cap on all that the experiment has spent.
    max_cost_usd: float | None = None
    # Consent to run generated code, where the experiment's own does not hold on this machine.
    allow_code: bool = False
    unprotected: bool = False

    @property
    def _refs(self) -> list[ScorerRef]:
        return [*map(ScorerRef.parse, self.scores)]

    @property
    def _rejudges(self) -> bool:
        return self.judge_prompt is not None or (bool(self.judge) and not self.scores and not self.rubrics)

    def with_rubrics_of(self, experiment: Experiment) -> "Rescoring":
        """The same request, with each score that names one of the experiment's rubrics replaced by that rubric."""
        had = experiment.rubrics
        named = {name: had[name].model_dump(mode="json") for name in self.scores if name in had}
        return replace(self, scores=[s for s in self.scores if s not in had], rubrics=named | self.rubrics)

    def names(self) -> set[str]:
        names = {*(score.name for score in self._refs), *self.rubrics}
        names |= {"answer"} if self._rejudges else set()
        names |= {"trajectory"} if self.trajectory else set()
        if not names:
            raise InputError("Say what to change: a judge, a score, a rubric or a trajectory mode.")
        return names

    def wants(self, scorer: Scorer) -> bool:
        """Whether this scorer is to run. A change of judge does not rerun a task type's own answer scorer."""
        if scorer.name == "answer" and "answer" not in self.scores:
            return self._rejudges and isinstance(scorer, JudgedScorer | MatchedAnswer)
        return scorer.name in self.names()

    def check(self, store: Store, experiment: Experiment, credentials: Credentials) -> "Rescoring":
        """Raises if it cannot be done, or would change nothing. Returns it without a judge that it would not use."""
        self.names()
        # A score from a dict stands for the function that returned it.
        functions = {
            name: max(map(function_of, of)) for name, of in store.trials.scorers(experiment.id).items()
        }
        if (scores := [functions.get(score) or score for score in self.scores]) != [*self.scores]:
            return replace(self, scores=scores).check(store, experiment, credentials)
        suite = store.suite(experiment, documents=True)
        plan = self.with_rubrics_of(experiment).applied_to(scorable(experiment), suite)
        planned = planned_scorers(plan, suite)
        # Before anything is paid for: a new score must not take the name of one of another sort.
        others = {*store.trials.score_names(experiment.id)} - experiment.rubrics.keys()
        own = {score.name for score in self._refs if score.is_custom}
        if clash := (others & self.rubrics.keys()) | (own & experiment.rubrics.keys()):
            raise InputError(f"There is already a score called {min(clash)}. Choose another name.")
        if QuestionRubric.name in self.scores and QuestionRubric.name in built_in_scores(suite):
            require_judge(plan, "The score rubric")
        scorers = [each for by_case in planned.values() for each in by_case.values() if self.wants(each)]
        if self.judge and not any(isinstance(each, JudgedScorer | MatchedAnswer) for each in scorers):
            if not self.scores and not self.trajectory and not self.rubrics:
                raise InputError(
                    f"No judge is used for the answers of '{experiment.name}', so nothing was changed. "
                    "It takes references. Name a score to give, or write a rubric."
                )
            return replace(self, judge=None).check(store, experiment, credentials)
        if idle := self.names() - planned.keys():
            raise InputError(f"No question of '{experiment.name}' can have the score {min(idle)}.")
        if plan.judge and any(isinstance(each, JudgedScorer) for each in scorers):
            check_prices(plan, [plan.judge])
            require(check_models({plan.judge: False}, credentials))
        return self

    def applied_to(self, plan: Plan, suite: Suite, *, lasting: bool = False) -> Plan:
        """The plan to score by now or, if `lasting`, the one that later trials are to be scored by."""
        had = {reference.name: reference for reference in plan.scores}
        added = {
            score.name: had.get(score, score)
            for score in self._refs
            if score in had or score not in built_in_scores(suite)
        }
        judge = None if self.judge == RULE_BASED else self.judge or plan.judge
        if lasting and "answer" not in self.names():
            judge = plan.judge
        scores = (had | added if lasting else added).values()
        rubrics = self.rubrics
        if lasting:
            rubrics = plan.rubrics | rubrics if judge else {}
        prompt = plan.judge_prompt if judge else ""
        changes = {
            "judge": judge,
            "scores": [score for score in scores if judge or not lasting or not _uses_judge(score, plan)],
            "rubrics": rubrics,
            "judge_prompt": prompt if self.judge_prompt is None else self.judge_prompt,
            "trajectory": plan.trajectory | self.trajectory,
            "max_cost_usd": plan.max_cost_usd if self.max_cost_usd is None else self.max_cost_usd,
            "allow_code": plan.allow_code or self.allow_code,
            "unprotected": plan.unprotected or self.unprotected,
        }
        return completed(plan.revised(**changes))


def _uses_judge(reference: ScorerRef, plan: Plan) -> bool:
    if reference.is_custom:
        # A file that has since gone is a matter for the run that needs it.
        with suppress(InputError):
            return "judge" in CustomScorer.load(reference, Path(plan.folder), plan.deadline_s).wanted
    return needs_judge(reference)


async def rescore(job: ExperimentJob, rescoring: Rescoring) -> int:
    """Score an experiment again. Returns how many of the judge's scores an earlier try had stored."""
    rescoring = rescoring.with_rubrics_of(job.experiment)
    names = sorted(rescoring.names())
    suite = await asyncio.to_thread(job.store.suite, job.experiment, documents=True)
    plan = rescoring.applied_to(job.plan, suite)
    planned = await asyncio.to_thread(planned_scorers, plan, suite)
    judged = any(
        isinstance(scorer, JudgedScorer) and rescoring.wants(scorer)
        for by_case in planned.values()
        for scorer in by_case.values()
    )
    scorecard = await Scorecard.open(suite, plan, job.resources, judged=judged)
    scorecard.names.recall(job.store.trials.scorers(job.id))
    judge = scorecard.judge
    facts = judge_facts(job, filter(rescoring.wants, scorecard.scorers))
    topic = f"rescoring {' '.join(names)}"
    earlier = job.experiment.provenance.warnings.get(topic, "")
    fresh = not {*names} & {*job.store.trials.score_names(job.id), *scorecard.names.given}
    effect = (
        "did not finish, so only some answers are scored"
        if fresh
        else "again did not finish, so old and new scores are mixed"
    )
    job.warn(topic, f"Scoring {', '.join(names)} {effect}.")
    job.plan = job.plan.model_copy(update={"max_cost_usd": plan.max_cost_usd})
    job.ledger.account = Account.of(job.id, plan)
    had = already_judged(job, filter(rescoring.wants, scorecard.scorers), afresh=rescoring.afresh)
    scoring = Pass(
        job,
        suite,
        scorecard,
        lambda stored, scorer: rescoring.wants(scorer) and (stored.id, scorer.name) not in had,
    )
    # Recorded first, so that `--score NAME` alone finishes the job by the new wording, however this ends.
    had_rubrics = job.experiment.rubrics
    with job.store.database.write():
        _record_rubrics(job, had_rubrics | plan.rubrics)
        _record_plan(job, rescoring.applied_to(job.plan, suite, lasting=True))
    whole = False
    try:
        await scoring.run()
        whole = not scoring.refused
    finally:
        if whole or scoring.given:
            record_versions(job, facts, 0 if whole else None)
            warn_of_mixed_scorers(job)
            if judge:
                job.record_sent(judge, judge=True)
        else:
            # No score changed, so the old wording stands. A new rubric keeps its name.
            _record_rubrics(job, had_rubrics | plan.rubrics | had_rubrics)
            _record_plan(job, job.plan)
        if whole or not scoring.given:
            job.warn(topic, "" if whole else earlier)
        if whole:
            _settle_warnings(
                job, [*names, *(key for name in names for key in scorecard.names.given.get(name, ()))]
            )
    if scoring.refused:
        raise Stopped(
            f"{counted(len(scoring.refused), 'score')} could not be given again, so the old ones stand. "
            f"The first: {scoring.refused[0].reason}"
        )
    return len(had)


def _record_plan(job: ExperimentJob, plan: Plan) -> None:
    if job.experiment.logged:
        job.record(scoring=plan)
    else:
        job.store.update(job.id, plan=plan)


def _settle_warnings(job: ExperimentJob, names: Sequence[str]) -> None:
    """Clear the warnings left by unfinished tries at any of these scores."""
    for topic, warning in job.store.get(job.id).provenance.warnings.items():
        act, *scores = topic.split()
        if warning and act == "rescoring" and {*scores} <= {*names}:
            job.warn(topic, "")


def _record_rubrics(job: ExperimentJob, rubrics: dict[str, Rubric]) -> None:
    """Store rubrics in the provenance, since a plan with no judge cannot hold them."""
    if rubrics:
        job.record(rubrics=rubrics)


async def rejudge_missing(job: ExperimentJob, suite: Suite, scorecard: Scorecard) -> None:
    """Ask the judge again for each score that it failed to give."""

    def unjudged(stored: StoredTrial, scorer: Scorer) -> bool:
        scores = map(stored.trial.scores.get, scorecard.names.given.get(scorer.name) or [scorer.name])
        return any(score and score.value is None and is_judged(score.scorer) for score in scores)

    scoring = Pass(job, suite, scorecard, unjudged)
    try:
        await scoring.run()
    finally:
        if scoring.given:
            record_versions(job, judge_facts(job, scorecard.scorers), None)
            warn_of_mixed_scorers(job)
