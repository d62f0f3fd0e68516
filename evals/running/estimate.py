"""Roughly what a run will cost, before it starts."""

from dataclasses import dataclass
from statistics import fmean

from bakeoff.agents.runtime.spans import Usage
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.pricing import call_cost, is_free
from bakeoff.evals.records.suite import Suite, sample
from bakeoff.evals.reporting.wording import dollars
from bakeoff.evals.running.preflight import architectures_of
from bakeoff.evals.scoring.coverage import Coverage, facts_in
from bakeoff.evals.storage.store import Store

# An ordinary call, for a cell that has never been run. Thinking models write far more.
USUAL_CALL = Usage(input_tokens=600, output_tokens=60)
JUDGE_CALLS_A_SCORE = 2
ENOUGH_TRIALS = 3


@dataclass(frozen=True)
class Estimate:
    agents_usd: float
    judge_usd: float
    # Whether every paid cell's figure comes from its own earlier trials on this suite.
    measured: bool
    unpriced: list[str]

    def __str__(self) -> str:
        basis = (
            "from earlier runs" if self.measured else "a rough guess; thinking models cost several times more"
        )
        judge = f", and {dollars(_rough(self.judge_usd))} for the judge" if self.judge_usd else ""
        known = f"Estimated cost: {dollars(_rough(self.agents_usd))}{judge} ({basis})."
        unknown = f"No price is known for {', '.join(self.unpriced)}."
        return (
            f"{known if self.agents_usd or self.judge_usd else ''} {unknown if self.unpriced else ''}".strip()
        )


def estimate(store: Store, plan: Plan, suite: Suite) -> Estimate | None:
    """None if nothing in the run is paid for."""
    paid = [model for model in (*plan.row_models, plan.judge) if model and not is_free(model, plan.prices)]
    if not paid:
        return None
    per_call = {model: call_cost(model, USUAL_CALL, plan.prices) for model in paid}
    trials = plan.count_trials(suite)
    each = trials / len(plan.cells())
    agents = 0.0
    measured = True
    architectures = architectures_of(plan)
    for cell in plan.cells():
        if price := per_call.get(cell.model):
            past, mean = store.trials.past_cost(suite.name, *cell.key)
            measured &= past >= ENOUGH_TRIALS
            agents += each * (
                mean if past >= ENOUGH_TRIALS else architectures[cell.label].usual_calls * price
            )
    judge = trials * _judge_calls(plan, suite) * (per_call.get(plan.judge or "") or 0)
    return Estimate(
        agents, judge, measured and agents > 0, [model for model, cost in per_call.items() if cost is None]
    )


def _judge_calls(plan: Plan, suite: Suite) -> float:
    """For the average trial."""
    cases = sample(suite.cases, plan.limit, plan.seed)
    calls = 1.0 + sum(len(rubric.criteria) for rubric in plan.rubrics.values())
    calls += fmean(len(case.rubric) for case in cases)
    for score in plan.scores:
        if score == Coverage.name:
            calls += fmean(sum(len(facts_in(text)) for text in case.answers) for case in cases)
        else:
            calls += JUDGE_CALLS_A_SCORE
    return calls


def _rough(usd: float) -> float:
    return float(f"{usd:.2g}")
