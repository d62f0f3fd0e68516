"""A judge's work on stored answers that changes no score. The experiment pays, within its cap."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from bakeoff.agents.models.chat import ChatModel
from bakeoff.agents.models.spec import ModelRef
from bakeoff.agents.runtime.context import TrialContext
from bakeoff.agents.runtime.tracing import Tracer
from bakeoff.evals.jobs.estimate import USUAL_CALL
from bakeoff.evals.jobs.job import Job, Stopped
from bakeoff.evals.jobs.preflight import check_prices, require_models
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.plan import Price
from bakeoff.evals.records.pricing import call_cost, is_free, total_cost
from bakeoff.evals.records.settings import read_settings
from bakeoff.evals.records.trial import Score
from bakeoff.evals.reporting.wording import dollars
from bakeoff.evals.scoring.judge import open_judge
from bakeoff.evals.storage.store import Store


@dataclass
class Judging:
    store: Store
    experiment: Experiment
    judge: ChatModel
    prices: dict[str, Price]
    # Set once no more may be asked. Calls under way finish, so that what they cost is recorded.
    ending: Exception | None = None

    @classmethod
    async def open(cls, job: Job, store: Store, experiment: Experiment, judge: str) -> "Judging":
        judge = ModelRef.parse(judge)
        prices = _prices(experiment)
        if experiment.plan:
            check_prices(experiment.plan.model_copy(update={"prices": prices}), [judge])
        await require_models([judge], job.resources.credentials)
        return cls(store, experiment, await open_judge(judge, job.resources), prices)

    async def pay_for(self, ask: Callable[[], Awaitable[Score]]) -> Score | None:
        """None if it was not asked, since the work has to end."""
        cap = self.experiment.plan.max_cost_usd if self.experiment.plan else None
        if cap and self.store.get(self.experiment.id).spent_usd >= cap:
            self.ending = self.ending or Stopped(
                f"Stopped at {self.experiment.name}'s spending cap of ${cap:g}."
            )
        if self.ending:
            return None
        tracer = Tracer(TrialContext())
        try:
            with tracer.active():
                return await ask()
        finally:
            cost = total_cost(tracer.calls(), self.prices)
            if cost:
                self.store.trials.add_spending(self.experiment.id, cost)
            if cap and cost is None:
                self.ending = Stopped("Stopped, since a reply's cost is unknown and there is a spending cap.")
            if tracer.context.outage and tracer.context.outage.fatal:
                self.ending = tracer.context.outage


def describe_cost(experiment: Experiment, judge: str, calls: int) -> str:
    judge = ModelRef.parse(judge)
    prices = _prices(experiment)
    each = call_cost(judge, USUAL_CALL, prices)
    if is_free(judge, prices):
        cost = "at no cost"
    else:
        cost = (
            "at an unknown price" if each is None else f"very roughly {dollars(float(f'{each * calls:.2g}'))}"
        )
    return f"{calls:,} {'call' if calls == 1 else 'calls'} to the judge, {cost}"


def _prices(experiment: Experiment) -> dict[str, Price]:
    return read_settings().prices | (experiment.plan.prices if experiment.plan else {})
