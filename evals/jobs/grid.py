"""Run an experiment's remaining trials, as its schedule gives them."""

import asyncio
import statistics
from collections import Counter, deque
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from time import perf_counter

from bakeoff.agents.models.cache import Cache
from bakeoff.agents.models.endpoint import Endpoint
from bakeoff.agents.models.replay import Replay
from bakeoff.agents.runtime.errors import CapReached, ProviderError
from bakeoff.agents.runtime.events import CutOff
from bakeoff.agents.runtime.tracing import Tracer
from bakeoff.evals.jobs.batch import Batch, Queue
from bakeoff.evals.jobs.experiment_job import ExperimentJob
from bakeoff.evals.jobs.provenance import forget_last_writes, record_files, record_setup
from bakeoff.evals.jobs.racing import RaceSchedule
from bakeoff.evals.jobs.rescoring import rejudge_missing
from bakeoff.evals.jobs.schedule import EndpointQueue, FullGrid, MakeSchedule, Schedule
from bakeoff.evals.jobs.scoring_pass import scores_to_store
from bakeoff.evals.records.cell import OWN_MODEL, CellKey
from bakeoff.evals.records.locations import cache_folder
from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.text import counted
from bakeoff.evals.records.trial import Trial, TrialKey
from bakeoff.evals.scoring.rule_based import matching
from bakeoff.evals.storage.reusable import Searches
from bakeoff.evals.storage.spending import Allowance
from bakeoff.evals.trial.runner import Runner
from bakeoff.evals.trial.scorecard import Scorecard, Scored

# Trials that start together stay in step, and their replies then queue for the event loop.
STAGGER_S = 0.012
# The event loop's lag, as a share of the median model call, above which latencies are suspect.
TOLERABLE_LAG = 0.02
LEAST_LAG_S = 0.002
_UNMETERED = (
    "Stopped, since an agent's cost is unknown: it uses a model of its own, and does not report what that costs. "
    "The spending cap cannot be kept without it."
)


@dataclass
class _Pace:
    done: int = 0
    began: float = field(default_factory=perf_counter)

    def seconds_for(self, trials: int) -> float:
        return (perf_counter() - self.began) / self.done * trials if self.done else 0.0


@dataclass
class _Run:
    """The state of one start or resume of an experiment."""

    job: ExperimentJob
    cases: dict[str, Case]
    runners: dict[CellKey, Runner]
    scorecard: Scorecard
    schedule: Schedule
    paces: dict[EndpointQueue, _Pace]
    unmetered_cap_usd: float | None
    cache: Cache | None
    replayed: int = 0
    call_times: deque[float] = field(default_factory=lambda: deque(maxlen=2000))
    foreign_models: set[str] = field(default_factory=set)
    written_files: set[str] = field(default_factory=set)

    async def run_trial(self, key: TrialKey) -> str:
        """Run and store one trial. Returns why its service failed it, if it did."""
        job = self.job
        await job.ledger.wait_for_room()
        if job.ledger.account.cap_usd and job.ledger.account.cap_usd == self.unmetered_cap_usd:
            raise CapReached(_UNMETERED)
        trial = await self._run_and_store(key)
        self.schedule.record(trial)
        next(pace for queue, pace in self.paces.items() if key[:2] in queue.cells).done += 1
        job.trials_run += 1
        job.seconds_left = round(
            max(pace.seconds_for(self.schedule.left(queue)) for queue, pace in self.paces.items())
        )
        return trial.error if trial.status == "provider_error" else ""

    async def _run_and_store(self, key: TrialKey) -> Trial:
        """Run, score and store a trial. One that a fatal failure or the cap cut short is left for a resume."""
        job = self.job
        (model, architecture, case_id, replicate) = key
        runner = self.runners[model, architecture]
        case = self.cases[case_id]
        spec = runner.spec(case, replicate)
        tracer = Tracer(spec.context())
        # The owner keeps the people in a workshop apart.
        scope = job.experiment.owner, case.id, case.question, replicate
        replay = self.cache and Replay(self.cache, scope, tracer.context, partial(runner.clean, case))
        job.running[key] = tracer
        try:
            with replay.active() if replay else nullcontext():
                trial = await runner.run(spec, tracer)
                await self._charge_own_calls(trial, tracer)
                tracer.context.raise_if_fatal()
                scored = await self.scorecard.score(case, trial)
            if isinstance(scored.fatal, CapReached):
                raise scored.fatal
            await job.store.database.wait_until_free()
        finally:
            del job.running[key]
        trial = scores_to_store(job, self.scorecard, scored.trial)
        if replay:
            self._after_replay(replay, scored)
        if runner.host.opened and trial.status != "provider_error":
            record_files(job, runner, self.written_files)
        job.store.trials.add(job.id, [trial])
        job.record_sent(runner.model)
        if self.scorecard.judge:
            job.record_sent(self.scorecard.judge, judge=True)
        self.call_times.extend(
            span.duration_s for span in trial.spans if span.kind == "model" and not span.error
        )
        if trial.events(CutOff):
            self._warn_of_cut_off(trial)
        if scored.fatal:
            raise ProviderError(f"The judge failed: {scored.fatal}", fatal=True)
        return trial

    def _after_replay(self, replay: Replay, scored: Scored) -> None:
        if scored.judge_failure:
            replay.forget("judge")
        if scored.trial.status == "provider_error" and replay.last_role != "agent":
            # The simulated user failed, or the judge that checks it.
            replay.forget("user", "judge")
        first = replay.replayed and not self.replayed
        self.replayed += replay.replayed
        # At once, in case the run is killed. Doing it for every trial would slow the others.
        if first:
            self._record_replays(final=False)

    def _record_replays(self, *, final: bool) -> None:
        count = self.job.experiment.provenance.replayed_calls + self.replayed
        self.job.record(replayed_calls=count)
        calls = counted(count, "model call") if final else "model calls"
        self.job.warn(
            "replayed",
            f"The cache answered {calls} at no cost, with the recorded tokens and time. "
            "A replayed call is not new evidence, and cannot show that a model has changed.",
        )

    async def _charge_own_calls(self, trial: Trial, tracer: Tracer) -> None:
        """Charge for calls that an agent made with a client of its own, which did not pass the ledger."""
        usd: float | None = 0.0
        if trial.model == OWN_MODEL:
            usd = trial.cost_usd
        elif tracer.context.own_calls or any(name != trial.model for name, _ in tracer.calls()):
            self.foreign_models.add(trial.architecture)
            usd = None
        elif trial.model_calls is None and not tracer.context.calls:
            usd = None
        if usd == 0:
            return
        await self.job.store.database.wait_until_free()
        if usd is not None:
            self.job.store.spending.add(self.job.id, "agent", usd)
        elif (cap := self.job.ledger.account.cap_usd) and cap != self.unmetered_cap_usd:
            self.unmetered_cap_usd = cap
            self.job.record(unmetered_cap_usd=cap)

    def _warn_of_cut_off(self, trial: Trial) -> None:
        counts = Counter(self.job.store.get(self.job.id).provenance.cut_off)
        counts[f"{trial.architecture} on {trial.model}"] += 1
        self.job.record(cut_off=counts)
        cells = "; ".join(f"{counted(count, 'trial')} of {cell}" for cell, count in counts.most_common())
        self.job.warn(
            "cut off",
            f"The output cap cut off a reply in {cells}. Raise the output cap (max_tokens) and run again.",
        )

    def leave_warnings(self) -> None:
        for runner in self.runners.values():
            for topic, warning in runner.warnings().items():
                self.job.warn(topic, warning)
        if self.replayed:
            self._record_replays(final=True)
        if self.cache and self.cache.trouble:
            self.job.warn("cache", f"Some replies could not be kept in the cache. {self.cache.trouble}.")
        lag = self.job.lag_s
        if self.call_times and lag > max(LEAST_LAG_S, TOLERABLE_LAG * statistics.median(self.call_times)):
            before = self.job.store.get(self.job.id).provenance.lag_share
            self.job.record(lag_share=max(before, lag / max(lag, statistics.median(self.call_times))))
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


def _server_of(key: TrialKey) -> str:
    """The service that a trial's failure counts against. An agent with its own model is a service by itself."""
    return key[1] if key[0] == OWN_MODEL else key[0]


async def run_trials(
    job: ExperimentJob,
    *,
    retry_errors: bool = False,
    allowance: Allowance | None = None,
    schedule: MakeSchedule = FullGrid,
) -> None:
    """Run the trials that are left. `schedule` orders them, unless the plan is a race."""
    store = job.store
    plan = job.plan
    began = perf_counter()
    job.ledger.account = replace(job.ledger.account, allowance=allowance)
    if cache := Cache(cache_folder()) if plan.cache else None:
        job.resources = replace(job.resources, cached=True)
        job.resources.closers.append(cache.trim)
    suite = await asyncio.to_thread(store.suite, job.experiment, documents=True)
    scorecard = await Scorecard.open(suite, plan, job.resources)
    scorecard.names.recall(store.trials.scorers(job.id))
    statuses = store.trials.statuses(job.id)
    finished = {key for key, status in statuses.items() if not (retry_errors and status == "provider_error")}
    if retry_errors and plan.judge:
        await rejudge_missing(job, suite, scorecard)
    cases = {case.id: case for case in suite.cases}
    race = RaceSchedule(job, list(cases), retry_errors) if plan.race else None
    if race.over if race else len(finished) == job.experiment.total:
        return

    runners = {}
    by_endpoint: dict[Endpoint, list[CellKey]] = {}
    for cell in plan.cells():
        runner = runners[cell.key] = await Runner.prepare(
            cell, suite, plan, job.resources, Searches(store.database, job.id)
        )
        by_endpoint.setdefault(runner.model.service.endpoint, []).append(cell.key)
    # It loads its data on first use, which would stall the trials that are running by then.
    await asyncio.to_thread(matching.match, "Who?", ["Ann Lee"], "Annie Lee")
    record_setup(job, runners.values(), scorecard)
    job.record(setup_s=round(perf_counter() - began, 2))

    queues = {
        EndpointQueue(tuple(cells), local=bool(endpoint.slots)): endpoint
        for endpoint, cells in by_endpoint.items()
    }
    order = race or schedule(plan, list(cases), list(queues), finished)
    paces = {queue: _Pace() for queue in queues}
    run = _Run(
        job, cases, runners, scorecard, order, paces, job.experiment.provenance.unmetered_cap_usd, cache
    )
    job.to_retry = sum(map(order.left, queues)) if len(finished) < len(statuses) and not race else 0
    job.report("", None)
    work = [
        Queue(
            partial(order.take, queue),
            min(plan.concurrency, endpoint.slots or plan.concurrency),
            endpoint.trials,
            partial(order.left, queue),
        )
        for queue, endpoint in queues.items()
    ]
    try:
        await Batch(run.run_trial, "trials", _server_of, order.abandon, STAGGER_S).run(work)
    finally:
        run.leave_warnings()
        forget_last_writes(job, runners.values())
    # A trial that the schedule dropped is not waiting to be resumed.
    store.update(job.id, total=store.get(job.id).done)
