"""Run an experiment's remaining trials, in an order that keeps a stopped run fair."""

import asyncio
import statistics
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from time import perf_counter, time

from bakeoff.agents.models.endpoint import Endpoint
from bakeoff.agents.runtime.context import together
from bakeoff.agents.runtime.errors import ProviderError
from bakeoff.agents.runtime.spans import Usage
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.pricing import call_cost, total_cost
from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.trial import Trial, TrialKey
from bakeoff.evals.running.experiments import code_versions
from bakeoff.evals.running.job import Halt, Job
from bakeoff.evals.running.rescoring import rejudge_missing
from bakeoff.evals.running.runner import Runner
from bakeoff.evals.running.scorecard import Scorecard
from bakeoff.evals.scoring.judge import open_judge
from bakeoff.evals.scoring.keyless import matching

# A local server swaps models to fit its memory, so each model takes this many questions in a row.
LOCAL_BLOCK = 4
GIVE_UP_AFTER = 20
# Trials that start together stay in step, and their replies then queue for the event loop.
STAGGER_S = 0.012
# The event loop's lag, as a share of the median model call, above which latencies are suspect.
TOLERABLE_LAG = 0.02

# Told what each trial cost; returns why no more may be spent, if so.
Allowance = Callable[[float], str]


def unlimited(usd: float) -> str:
    return ""


def running_order(
    plan: Plan, models: Sequence[str], case_ids: Sequence[str], block: int
) -> Iterator[TrialKey]:
    """Every cell does a question before any does the next, and every question before any replicate."""
    architectures = deque(plan.architectures)
    for replicate in range(1, plan.replicates + 1):
        for start in range(0, len(case_ids), block):
            for model in models:
                for case_id in case_ids[start : start + block]:
                    yield from ((model, architecture, case_id, replicate) for architecture in architectures)
                    # Whoever goes second may find a provider's prompt cache warm.
                    architectures.rotate()


@dataclass
class _Lane:
    """The trials that wait for one endpoint. Lanes run side by side."""

    endpoint: Endpoint
    waiting: deque[TrialKey]
    total: int
    done: int = 0
    failures_in_a_row: int = 0
    began: float = field(default_factory=perf_counter)

    def seconds_left(self) -> float:
        return (perf_counter() - self.began) / self.done * (self.total - self.done) if self.done else 0.0


@dataclass
class _Run:
    job: Job
    cases: dict[str, Case]
    runners: dict[tuple[str, str], Runner]
    scorecard: Scorecard
    lanes: list[_Lane]
    spent_usd: float
    allowance: Allowance
    call_times: deque[float] = field(default_factory=lambda: deque(maxlen=2000))
    foreign_models: set[str] = field(default_factory=set)
    halt: str = ""

    async def work(self, lane: _Lane, delay_s: float) -> None:
        await asyncio.sleep(delay_s)
        while lane.waiting:
            # First come, first served, so experiments that share an endpoint take turns.
            async with lane.endpoint.trials:
                # Trials under way finish: what they have spent is spent.
                self.halt = self.halt or self._out_of_money()
                if self.halt or not lane.waiting:
                    return
                trial = await self._run_and_store(lane.waiting.popleft())
            lane.done += 1
            self.job.activity.seconds_left = round(max(each.seconds_left() for each in self.lanes))
            lane.failures_in_a_row = lane.failures_in_a_row + 1 if trial.status == "provider_error" else 0
            if lane.failures_in_a_row >= GIVE_UP_AFTER and lane.waiting:
                raise ProviderError(f"{GIVE_UP_AFTER} trials in a row failed. The last: {trial.error}")

    def _out_of_money(self) -> str:
        cap = self.job.plan.max_cost_usd
        if cap and self.spent_usd >= cap:
            return f"Stopped at the spending cap of ${cap:g}. Raise it to resume."
        return self.allowance(0.0)

    async def _run_and_store(self, key: TrialKey) -> Trial:
        job = self.job
        (model, architecture, case_id, replicate) = key
        runner = self.runners[model, architecture]
        case = self.cases[case_id]
        context, tracer = runner.start(case)
        job.activity.running[key] = tracer
        try:
            started_at = time()
            trial = replace(await runner.run(case, replicate, context, tracer), started_at=started_at)
            if context.outage and context.outage.fatal:
                raise context.outage
            scored = await self.scorecard.score(case, trial)
        except BaseException:
            # No trial is stored, so a plain resume runs it again, but its calls were paid for.
            if wasted := total_cost(tracer.calls(), job.plan.prices):
                job.store.trials.add_spending(job.id, wasted)
                self.allowance(wasted)
            raise
        finally:
            del job.activity.running[key]
        trial = scored.trial
        job.store.trials.add(job.id, [trial])
        self.spent_usd += (cost := (trial.cost_usd or 0) + (trial.judge_cost_usd or 0))
        self.allowance(cost)
        if job.plan.max_cost_usd and None in (trial.cost_usd, trial.judge_cost_usd):
            self.halt = (
                "Stopped, since a reply did not count its tokens and so the spending cap cannot be kept."
            )
        calls = [span for span in trial.spans if span.kind == "model" and not span.error]
        self.call_times.extend(span.duration_s for span in calls)
        self.foreign_models.update(architecture for span in calls if span.name != model)
        if scored.fatal:
            raise ProviderError(f"The judge failed: {scored.fatal}", fatal=True)
        return trial

    def leave_warnings(self) -> None:
        lag = self.job.activity.lag_s
        if self.call_times and lag > max(0.002, TOLERABLE_LAG * statistics.median(self.call_times)):
            self.job.warn(
                "lag",
                f"Bakeoff's own event loop ran about {lag * 1000:.0f} ms late, which inflates these latencies. "
                "Lower the concurrency to measure them well.",
            )
        if self.foreign_models:
            self.job.warn(
                "foreign",
                f"{', '.join(sorted(self.foreign_models))} called a model of its own, not the row's, "
                "outside the budget and retries. Build it on the model that it is given.",
            )


def _warm_up(plan: Plan) -> None:
    """These load their data on first use, which would stall the trials that are running by then."""
    matching.match("Who?", ["Ann Lee"], "Annie Lee")
    for model in plan.models:
        call_cost(model, Usage(1, 1), plan.prices)


async def run_trials(job: Job, *, retry_errors: bool = False, allowance: Allowance = unlimited) -> None:
    store = job.store
    plan = job.plan
    began = perf_counter()
    suite = await asyncio.to_thread(store.suite, job.experiment, documents=True)
    judge = await open_judge(plan.judge, job.resources) if plan.judge else None
    scorecard = Scorecard(suite, plan, judge)
    statuses = store.trials.statuses(job.id)
    finished = {key for key, status in statuses.items() if not (retry_errors and status == "provider_error")}
    # A loan is metered by the trial, so it cannot pay for judging again.
    if retry_errors and judge and allowance is unlimited:
        await rejudge_missing(job, suite, scorecard)
    if len(finished) == job.experiment.total:
        return
    if statuses and code_versions(plan) != job.experiment.provenance["code"]:
        job.warn("code", "An architecture's code changed part-way through, so its trials mix two versions.")

    runners = {}
    by_endpoint = dict[Endpoint, list[str]]()
    sent = {}
    for model in plan.models:
        for label in plan.architectures:
            runner = await Runner.prepare(model, label, suite, plan, job.resources, store.searches(job.id))
            runners[model, label] = runner
        by_endpoint.setdefault(runner.model.service.endpoint, []).append(model)
        sent[model] = {"endpoint": job.resources.address_of(model), **runner.model.connection.sent}
    await asyncio.to_thread(_warm_up, plan)
    job.record(sent=sent, setup_s=round(perf_counter() - began, 2))

    cases = {case.id: case for case in suite.cases}
    lanes = []
    for endpoint, models in by_endpoint.items():
        order = running_order(
            plan, models, list(cases), LOCAL_BLOCK if endpoint.slots and len(models) > 1 else 1
        )
        waiting = deque(key for key in order if key not in finished)
        lanes.append(_Lane(endpoint, waiting, len(waiting)))
    run = _Run(job, cases, runners, scorecard, lanes, store.get(job.id).spent_usd, allowance)
    job.activity.report("", None)
    try:
        await together(
            run.work(lane, number * STAGGER_S)
            for lane in lanes
            for number in range(min(plan.concurrency, lane.endpoint.slots or plan.concurrency))
        )
    finally:
        run.leave_warnings()
    if run.halt and any(lane.waiting for lane in lanes):
        raise Halt(run.halt)
