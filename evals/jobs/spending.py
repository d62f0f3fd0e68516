"""What a job may still spend, under the experiment's cap and on a key that a host lent."""

from collections.abc import Callable, Sequence

from bakeoff.agents.runtime.spans import Usage
from bakeoff.evals.jobs.experiment_job import ExperimentJob
from bakeoff.evals.records.pricing import call_cost, total_cost
from bakeoff.evals.records.trial import Trial

# Told what each trial cost; returns why no more may be spent, if so.
Allowance = Callable[[float], str]

_UNKNOWN = (
    "Stopped, since a trial's cost is unknown: a reply did not count its tokens, or a model has no price."
)


def unlimited(usd: float) -> str:
    return ""


class Budget:
    """A limit cannot be kept on a cost that is unknown, so one such cost stops a job that has a limit."""

    def __init__(self, job: ExperimentJob, allowance: Allowance = unlimited) -> None:
        self._job = job
        self._allowance = allowance
        self._spent_usd = job.store.get(job.id).spent_usd
        self._unknown = False

    @property
    def lent(self) -> bool:
        return self._allowance is not unlimited

    def charge(self, trial: Trial) -> None:
        """For a trial that was stored."""
        self.add(trial.cost_usd, trial.model, trial.model_calls or 1)
        self.add(trial.judge_cost_usd, self._job.plan.judge)

    def charge_lost(self, calls: Sequence[tuple[str, Usage]]) -> None:
        """For calls that were paid for but left no trial."""
        for model, usage in calls:
            cost = total_cost([(model, usage)], self._job.plan.prices)
            if cost:
                self._job.store.trials.add_spending(self._job.id, cost)
            self.add(cost, model)

    def add(self, usd: float | None, model: str | None, calls: int = 1) -> None:
        if usd is None:
            self._unknown = True
            # Or else each new run would get its first trials for nothing.
            self._allowance(calls * self._full_call_usd(model))
        elif usd:
            self._spent_usd += usd
            self._allowance(usd)

    def refusal(self) -> str:
        """Why no more may be spent, if so."""
        cap = self._job.plan.max_cost_usd
        if self._unknown and self.lent:
            return f"{_UNKNOWN} The host's key cannot be metered without it. Add your own key to go on."
        if self._unknown and cap:
            return f"{_UNKNOWN} The spending cap cannot be kept without it."
        if cap and self._spent_usd >= cap:
            return f"Stopped at the spending cap of ${cap:g}. Raise it to resume."
        return self._allowance(0.0)

    def _full_call_usd(self, model: str | None) -> float:
        plan = self._job.plan
        if not model or not self.lent:
            return 0.0
        # A call to a model that is no row is counted as the dearest row's would be.
        rows = [plan.settings_of(row) for row in ([model] if model in plan.models else plan.models)]
        return (
            call_cost(model, Usage(plan.context_tokens, max(row.max_tokens for row in rows)), plan.prices)
            or 0.0
        )
