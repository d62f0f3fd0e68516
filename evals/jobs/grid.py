"""Run an experiment's remaining trials, as its schedule gives them."""

import asyncio
import statistics
from collections import Counter, deque
from dataclasses import dataclass, field
from time import perf_counter

from bakeoff.agents.models.endpoint import Endpoint
from bakeoff.agents.runtime.context import together
from bakeoff.agents.runtime.errors import ModelUnavailable, ProviderError
from bakeoff.agents.runtime.events import CutOff
from bakeoff.agents.runtime.tracing import Tracer
from bakeoff.evals.jobs.experiment_job import ExperimentJob
from bakeoff.evals.jobs.job import Stopped
from bakeoff.evals.jobs.provenance import record_setup
from bakeoff.evals.jobs.racing import RaceSchedule
from bakeoff.evals.jobs.rescoring import rejudge_missing
from bakeoff.evals.jobs.schedule import EndpointQueue, FullGrid, MakeSchedule, Schedule
from bakeoff.evals.jobs.spending import Allowance, Budget, unlimited
from bakeoff.evals.records.cell import OWN_MODEL, CellKey
from bakeoff.evals.records.plurals import counted
from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.trial import Trial, TrialKey
from bakeoff.evals.reporting.wording import name_of
from bakeoff.evals.scoring.rule_based import matching
from bakeoff.evals.trial.runner import Runner
from bakeoff.evals.trial.scorecard import Scorecard

GIVE_UP_AFTER = 20
# Trials that start together stay in step, and their replies then queue for the event loop.
STAGGER_S = 0.012
# The event loop's lag, as a share of the median model call, above which latencies are suspect.
TOLERABLE_LAG = 0.02
LEAST_LAG_S = 0.002


@dataclass
class _Pace:
    done: int = 0
    began: float = field(default_factory=perf_counter)

    def seconds_for(self, trials: int) -> float:
        return (perf_counter() - self.began) / self.done * trials if self.done else 0.0


@dataclass
class _Run:
    job: ExperimentJob
    cases: dict[str, Case]
    runners: dict[CellKey, Runner]
    scorecard: Scorecard
    schedule: Schedule
    paces: dict[EndpointQueue, _Pace]
    budget: Budget
    call_times: deque[float] = field(default_factory=lambda: deque(maxlen=2000))
    foreign_models: set[str] = field(default_factory=set)
    halt: str = ""
    failures_in_a_row: Counter[str] = field(default_factory=Counter)
    # Why each model that is given no more trials was given up. The others carry on.
    given_up: dict[str, str] = field(default_factory=dict)
    workers: int = 0
    # How many of them have found nothing to do since the schedule last changed.
    idle: int = 0
    changed: asyncio.Event = field(default_factory=asyncio.Event)

    async def work(self, lane: EndpointQueue, endpoint: Endpoint, delay_s: float) -> None:
        await asyncio.sleep(delay_s)
        # Another lane's result can give this one more to do, so the workers all end together.
        while self.idle < self.workers:
            if await self._run_next(lane, endpoint):
                continue
            self.idle += 1
            if self.idle < self.workers:
                await self.changed.wait()
        self.changed.set()

    async def _run_next(self, lane: EndpointQueue, endpoint: Endpoint) -> bool:
        if self.halt or not self.schedule.left(lane):
            return False
        # First come, first served, so experiments that share an endpoint take turns.
        async with endpoint.trials:
            # Trials under way finish: what they have spent is spent.
            self.halt = self.halt or self.budget.refusal()
            key = None if self.halt else self.schedule.take(lane)
            if key:
                self._wake()
                await self._try(lane, key)
                self._wake()
        return key is not None

    def _wake(self) -> None:
        self.idle = 0
        self.changed.set()
        self.changed.clear()

    async def _try(self, lane: EndpointQueue, key: TrialKey) -> None:
        model = _server_of(*key[:2])
        if model not in self.given_up:
            try:
                self._note(lane, await self._run_and_store(key))
                return
            except ModelUnavailable as error:
                self.given_up[model] = str(error)
        self.schedule.abandon(key)

    def _note(self, lane: EndpointQueue, trial: Trial) -> None:
        self.schedule.record(trial)
        pace = self.paces[lane]
        pace.done += 1
        self.job.trials_run += 1
        self.job.seconds_left = round(
            max(its.seconds_for(self.schedule.left(each)) for each, its in self.paces.items())
        )
        model = _server_of(trial.model, trial.architecture)
        failures = self.failures_in_a_row[model] + 1 if trial.status == "provider_error" else 0
        self.failures_in_a_row[model] = failures
        if failures >= GIVE_UP_AFTER and self.schedule.left(lane):
            self.given_up[model] = f"{GIVE_UP_AFTER} trials in a row failed. The last: {trial.error}"

    async def _run_and_store(self, key: TrialKey) -> Trial:
        job = self.job
        (model, architecture, case_id, replicate) = key
        runner = self.runners[model, architecture]
        case = self.cases[case_id]
        tracer = Tracer(runner.context(case))
        job.running[key] = tracer
        try:
            trial = await runner.run(case, replicate, tracer)
            if tracer.context.outage and tracer.context.outage.fatal:
                raise tracer.context.outage
            scored = await self.scorecard.score(case, trial)
            await job.store.database.wait_until_free()
        except BaseException:
            # No trial is stored, so a plain resume runs it again, but its calls were paid for.
            self.budget.charge_lost(tracer.calls())
            raise
        finally:
            del job.running[key]
        trial = scored.trial
        job.store.trials.add(job.id, [trial])
        self.budget.charge(trial)
        job.record_sent(runner.model)
        if self.scorecard.judge:
            job.record_sent(self.scorecard.judge, judge=True)
        calls = [span for span in trial.spans if span.kind == "model" and not span.error]
        self.call_times.extend(span.duration_s for span in calls)
        if model != OWN_MODEL and (tracer.context.own_calls or any(span.name != model for span in calls)):
            self.foreign_models.add(architecture)
        if trial.events(CutOff):
            self._warn_of_cut_off(trial)
        if scored.fatal:
            raise ProviderError(f"The judge failed: {scored.fatal}", fatal=True)
        return trial

    def _warn_of_cut_off(self, trial: Trial) -> None:
        counts = Counter(self.job.store.get(self.job.id).provenance.cut_off)
        counts[name_of((trial.model, trial.architecture))] += 1
        self.job.record(cut_off=counts)
        cells = "; ".join(f"{counted(count, 'trial')} of {cell}" for cell, count in counts.most_common())
        self.job.warn(
            "cut off",
            f"The output cap cut off a reply in {cells}. Raise the output cap (max_tokens) and run again.",
        )

    def leave_warnings(self) -> None:
        for runner in self.runners.values():
            for name in runner.unread_options():
                said = f"The option '{name}' of {runner.cell.label} was not seen to be read, so it may have no effect."
                self.job.warn(f"option {name} of {runner.cell.label}", said)
        lag = self.job.lag_s
        if self.call_times and lag > max(LEAST_LAG_S, TOLERABLE_LAG * statistics.median(self.call_times)):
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


def _server_of(model: str, architecture: str) -> str:
    """Agents that bring their own model share a row, but fail apart."""
    return architecture if model == OWN_MODEL else model


async def run_trials(
    job: ExperimentJob,
    *,
    retry_errors: bool = False,
    allowance: Allowance = unlimited,
    schedule: MakeSchedule = FullGrid,
) -> None:
    """`schedule` orders the trials, unless the plan is a race."""
    store = job.store
    plan = job.plan
    began = perf_counter()
    suite = await asyncio.to_thread(store.suite, job.experiment, documents=True)
    scorecard = await Scorecard.open(suite, plan, job.resources)
    statuses = store.trials.statuses(job.id)
    finished = {key for key, status in statuses.items() if not (retry_errors and status == "provider_error")}
    # A loan is metered by the trial, so it cannot pay for judging again.
    if retry_errors and plan.judge and allowance is unlimited:
        await rejudge_missing(job, suite, scorecard)
    cases = {case.id: case for case in suite.cases}
    race = RaceSchedule(job, list(cases), retry_errors) if plan.race else None
    if race.over if race else len(finished) == job.experiment.total:
        return

    runners = {}
    by_endpoint: dict[Endpoint, list[CellKey]] = {}
    for cell in plan.cells():
        runner = runners[cell.key] = await Runner.prepare(
            cell, suite, plan, job.resources, store.searches(job.id)
        )
        by_endpoint.setdefault(runner.model.service.endpoint, []).append(cell.key)
    # It loads its data on first use, which would stall the trials that are running by then.
    await asyncio.to_thread(matching.match, "Who?", ["Ann Lee"], "Annie Lee")
    record_setup(job, runners.values(), scorecard)
    job.record(setup_s=round(perf_counter() - began, 2))

    lanes = {
        EndpointQueue(tuple(cells), local=bool(endpoint.slots)): endpoint
        for endpoint, cells in by_endpoint.items()
    }
    order = race or schedule(plan, list(cases), list(lanes), finished)
    paces = {lane: _Pace() for lane in lanes}
    run = _Run(job, cases, runners, scorecard, order, paces, Budget(job, allowance))
    job.to_retry = sum(map(order.left, lanes)) if len(finished) < len(statuses) and not race else 0
    job.report("", None)
    workers = [
        (lane, endpoint, number * STAGGER_S)
        for lane, endpoint in lanes.items()
        for number in range(min(plan.concurrency, endpoint.slots or plan.concurrency))
    ]
    run.workers = len(workers)
    try:
        await together(run.work(*worker) for worker in workers)
    finally:
        run.leave_warnings()
    if any(map(order.left, lanes)):
        raise Stopped(run.halt)
    if run.given_up:
        raise ProviderError("\n".join(f"{model}: {why}" for model, why in run.given_up.items()), fatal=True)
    # A trial that the schedule dropped is not waiting to be resumed.
    store.update(job.id, total=store.get(job.id).done)
