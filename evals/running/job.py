"""Work on one experiment in the background of whatever started it: its lease, its state, its stop button."""

import asyncio
import logging
import traceback
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

from bakeoff.agents.models.access import Access
from bakeoff.agents.models.resources import Resources, Shared
from bakeoff.agents.runtime.errors import InputError, ProviderError
from bakeoff.agents.runtime.tracing import Tracer
from bakeoff.evals.records.trial import Experiment, TrialKey
from bakeoff.evals.reporting.wording import duration
from bakeoff.evals.running.experiments import runnable
from bakeoff.evals.storage.errors import StoreError
from bakeoff.evals.storage.store import Store

TICK_S = 0.02
REPORT_EVERY_S = 0.4


class Halt(Exception):
    """Stops a job resumably, for the reason given."""


@dataclass
class Activity:
    """What a job is doing now. It is copied to the store, where pages read it."""

    doing: str = "Starting"
    share: float | None = None
    running: dict[TrialKey, Tracer] = field(default_factory=dict)
    seconds_left: float | None = None
    # While trials ran: how long the event loop was watched, and the sum of squares of its stalls.
    watched_s: float = 0.0
    late_squared: float = 0.0

    def report(self, doing: str, share: float | None) -> None:
        self.doing = doing
        self.share = share

    @property
    def lag_s(self) -> float:
        """How long an event arriving at a random moment waited for the loop."""
        return self.late_squared / (2 * self.watched_s) if self.watched_s else 0.0

    def snapshot(self) -> dict[str, Any]:
        steps = [[*key, tracer.running_step() or "scoring"] for key, tracer in self.running.items()]
        return {"doing": self.doing, "share": self.share, "steps": steps, "seconds_left": self.seconds_left}


def describe(experiment: Experiment) -> tuple[str, float | None]:
    """What a running experiment is doing, and the share of that which is done."""
    activity = experiment.activity
    if activity.get("doing"):
        return activity["doing"], activity["share"]
    left = f", about {duration(activity['seconds_left'])} left" if activity.get("seconds_left") else ""
    return f"{experiment.done:,} of {experiment.total:,} trials{left}", experiment.done / experiment.total


class Job:
    """Creating one takes the experiment's lease, or raises Busy. `run` gives it back."""

    def __init__(self, store: Store, experiment_id: str, access: Access, shared: Shared) -> None:
        self.store = store
        self.id = experiment_id
        self.activity = Activity()
        self._lease = store.lease(experiment_id)
        try:
            self.experiment = store.get(experiment_id)
            self.plan = runnable(self.experiment)
            self.resources = Resources(shared, access, self.plan.call_settings, self.activity.report)
            store.update(
                self.id, state="running", message="", stop_requested=False, activity=self.activity.snapshot()
            )
        except BaseException:
            self._lease.release()
            raise

    def warn(self, topic: str, warning: str) -> None:
        """A lasting note on how far the experiment's numbers can be trusted."""
        self.record(warnings=self.store.get(self.id).provenance.get("warnings", {}) | {topic: warning})

    def record(self, **facts: Any) -> None:
        self.store.update(self.id, provenance=self.store.get(self.id).provenance | facts)

    async def run(self, work: Callable[["Job"], Awaitable[None]]) -> BaseException | None:
        """Returns what ended the work early, if anything did. The store says so too."""
        task = asyncio.ensure_future(work(self))
        try:
            await self._watch(task)
            ending = task.exception() if task.done() else Halt("Stopped.")
        except (asyncio.CancelledError, StoreError) as error:
            ending = error if isinstance(error, StoreError) else Halt(str(error) or "Stopped.")
        try:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)
            await self.resources.close()
            # If even this cannot be written, the freed lease shows the run as interrupted.
            with suppress(StoreError):
                self._finish(ending)
        finally:
            self._lease.release()
        return ending

    async def _watch(self, task: "asyncio.Future[None]") -> None:
        activity = self.activity
        reported = 0.0
        shown = None
        while not task.done():
            began = perf_counter()
            await asyncio.sleep(TICK_S)
            now = perf_counter()
            if activity.running:
                activity.watched_s += now - began
                activity.late_squared += max(0.0, now - began - TICK_S) ** 2
            if now - reported >= REPORT_EVERY_S:
                reported = now
                if self.store.stop_requested(self.id):
                    return
                if (snapshot := activity.snapshot()) != shown:
                    await asyncio.to_thread(self.store.update, self.id, activity=(shown := snapshot))

    def _finish(self, ending: BaseException | None) -> None:
        experiment = self.store.get(self.id)
        message = str(ending or "")
        if ending and not isinstance(ending, Halt | ProviderError | InputError | StoreError):
            message = f"{type(ending).__name__}: {ending}"
            logging.getLogger("bakeoff").error(
                self.resources.access.clean("".join(traceback.format_exception(ending)))
            )
        if ending is None:
            state = "done" if experiment.done == experiment.total else "stopped"
        else:
            state = "stopped" if isinstance(ending, Halt) else "failed"
        self.store.update(self.id, state=state, message=self.resources.access.clean(message), activity={})
