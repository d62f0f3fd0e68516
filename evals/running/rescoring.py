"""Score stored trials again, with no agent rerun. The earlier scores are kept."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from bakeoff.agents.models.access import Access
from bakeoff.agents.runtime.context import together
from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.plan import Plan, make_plan
from bakeoff.evals.records.suite import Suite
from bakeoff.evals.records.trial import Trial
from bakeoff.evals.running.experiment_job import ExperimentJob
from bakeoff.evals.running.experiments import completed, runnable
from bakeoff.evals.running.job import Halt
from bakeoff.evals.running.preflight import check_models, require
from bakeoff.evals.running.scorecard import Scorecard, chosen_scorers
from bakeoff.evals.scoring.answer import JudgedAnswer, MatchedAnswer
from bakeoff.evals.scoring.judge import open_judge
from bakeoff.evals.scoring.optional import needs_judge
from bakeoff.evals.scoring.scorer import Scorer
from bakeoff.evals.storage.store import Store

# As a judge's name, this asks for the keyless reference match.
KEYLESS = "match"


@dataclass(frozen=True)
class Rescoring:
    """`judge` alone scores answers again; with `scores`, it gives only those."""

    judge: str | None = None
    scores: Sequence[str] = ()
    trajectory: dict[str, Any] = field(default_factory=dict)

    def names(self) -> set[str]:
        names = {score.rpartition(":")[2] for score in self.scores}
        names |= {"answer"} if self.judge and not self.scores else set()
        names |= {"trajectory"} if self.trajectory else set()
        if not names:
            raise InputError("Say what to change: a judge, a score or a trajectory mode.")
        return names

    def wants(self, scorer: Scorer) -> bool:
        """A change of judge is nothing to a kind's own answer scorer."""
        if scorer.name == "answer" and not self.scores:
            return bool(self.judge) and isinstance(scorer, JudgedAnswer | MatchedAnswer)
        return scorer.name in self.names()

    def check(self, store: Store, experiment: Experiment, access: Access) -> None:
        plan = self.applied_to(runnable(experiment))
        suite = store.suite(experiment)
        plan.trajectory_rule(suite)
        chosen_scorers(plan, suite)
        if self.uses_judge(plan):
            require(check_models({str(plan.judge): False}, access))

    def uses_judge(self, plan: Plan) -> bool:
        return bool(plan.judge) and any(name == "answer" or needs_judge(name) for name in self.names())

    def applied_to(self, plan: Plan, *, lasting: bool = False) -> Plan:
        """The plan to score by now or, if `lasting`, the one that later trials are to be scored by."""
        added = [score for score in self.scores if score != "answer"]
        judge = None if self.judge == KEYLESS else self.judge or plan.judge
        if lasting and "answer" not in self.names():
            judge = plan.judge
        scores = [*plan.scores, *added] if lasting else added
        changes = {
            "judge": judge,
            "scores": [score for score in scores if judge or not lasting or not needs_judge(score)],
            "trajectory": plan.trajectory | self.trajectory,
        }
        return completed(make_plan(**plan.model_dump() | changes))


async def rescore(job: ExperimentJob, rescoring: Rescoring) -> None:
    names = rescoring.names()
    plan = rescoring.applied_to(job.plan)
    suite = await asyncio.to_thread(job.store.suite, job.experiment, documents=True)
    judge = await open_judge(str(plan.judge), job.resources) if rescoring.uses_judge(plan) else None
    scorecard = Scorecard(suite, plan, judge)
    topic = f"rescoring {' '.join(sorted(names))}"
    job.warn(
        topic, f"Scoring {', '.join(sorted(names))} again did not finish, so old and new scores are mixed."
    )
    await _score_each(job, suite, scorecard, lambda trial, scorer: rescoring.wants(scorer))
    job.warn(topic, "")
    if judge:
        job.record_sent(judge, judge=True)
    job.store.update(job.id, plan=rescoring.applied_to(job.plan, lasting=True))


async def rejudge_missing(job: ExperimentJob, suite: Suite, scorecard: Scorecard) -> None:
    def unjudged(trial: Trial, scorer: Scorer) -> bool:
        score = trial.scores.get(scorer.name)
        return score is not None and score.value is None and score.scorer.startswith("judge/")

    await _score_each(job, suite, scorecard, unjudged)


async def _score_each(
    job: ExperimentJob, suite: Suite, scorecard: Scorecard, wanted: Callable[[Trial, Scorer], bool]
) -> None:
    cases = {case.id: case for case in suite.cases}
    trials = job.store.trials.each(job.id)
    done = 0
    cap = job.plan.max_cost_usd
    spent = job.experiment.spent_usd

    async def work() -> None:
        nonlocal done, spent
        for stored in trials:
            asked = partial(wanted, stored.trial)
            if any(map(asked, scorecard.scorers)):
                scored = await scorecard.score(cases[stored.trial.case_id], stored.trial, asked)
                if scored.fatal:
                    raise scored.fatal
                job.store.trials.add_scores(stored.id, scored.trial.scores, scored.trial)
                spent += scored.trial.judge_cost_usd or 0
                if cap and scored.trial.judge_cost_usd and spent >= cap:
                    raise Halt(f"Stopped at the spending cap of ${cap:g}. Raise it to go on.")
            done += 1
            job.report("Scoring again", done / job.experiment.done)
            # Keyless scoring never waits, and would keep the stop button from being seen.
            await asyncio.sleep(0)

    await together(work() for _ in range(job.plan.concurrency))
