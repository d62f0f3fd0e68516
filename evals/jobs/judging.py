"""A judge's work on stored answers that changes no score. The experiment pays, within its cap."""

from collections.abc import Awaitable
from typing import TypeVar

from bakeoff.agents.models.chat import ChatModel
from bakeoff.agents.models.spec import ModelRef
from bakeoff.agents.runtime.context import TrialContext
from bakeoff.evals.jobs.job import Job
from bakeoff.evals.jobs.ledger import Account
from bakeoff.evals.jobs.preflight import check_prices, require_models
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.trial import Score
from bakeoff.evals.scoring.judge import open_judge
from bakeoff.evals.storage.store import Store

S = TypeVar("S", bound=Score | None)


async def judge_paid_by(job: Job, store: Store, experiment: Experiment, judge: str) -> ChatModel:
    judge = ModelRef.parse(judge)
    if plan := experiment.scoring_plan:
        check_prices(plan, [judge])
    await require_models([judge], job.resources.credentials)
    job.charge_to(store, Account.of(experiment.id, plan))
    return await open_judge(judge, job.resources)


async def verdict_of(asking: Awaitable[S], context: TrialContext) -> S:
    """Raises a failure that would meet every later call too, where a judge would give a missing score."""
    with context.active():
        score = await asking
    context.raise_if_fatal()
    return score
