"""A job on a stored experiment. Its status and stop button are in the store, where any process can reach them."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from time import perf_counter
from typing import Any

from bakeoff.agents.models.chat import ChatModel
from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.models.resources import Shared
from bakeoff.agents.models.spec import ModelRef
from bakeoff.agents.runtime.tracing import Tracer
from bakeoff.evals.jobs.experiments import scorable
from bakeoff.evals.jobs.job import Job, JobStatus, Stopped
from bakeoff.evals.jobs.ledger import Account
from bakeoff.evals.records.cell import OWN_MODEL
from bakeoff.evals.records.trial import TrialKey
from bakeoff.evals.storage.database import StoreError
from bakeoff.evals.storage.store import Store

TICK_S = 0.02
REPORT_EVERY_S = 0.4


class ExperimentJob(Job):
    """A job that holds an experiment's lease from its creation, which may raise Busy, until `run` ends."""

    def __init__(self, store: Store, experiment_id: str, credentials: Credentials, shared: Shared) -> None:
        self.store = store
        self.id = experiment_id
        self.running: dict[TrialKey, Tracer] = {}
        self.seconds_left: float | None = None
        # A retried trial replaces a stored one, so the experiment's own count would stand still.
        self.to_retry = 0
        # Work that only scores stored trials leaves a finished run finished, however it ends.
        self.only_scores = False
        self.trials_run = 0
        # While trials ran: how long the event loop was watched, and the sum of squares of its stalls.
        self._watched_s = 0.0
        self._late_squared = 0.0
        with store.lease(experiment_id) as lease:
            self.experiment = store.get(experiment_id)
            self.plan = scorable(self.experiment)
            self._sent = dict(self.experiment.provenance.sent)
            self._warned = dict(self.experiment.provenance.warnings)
            super().__init__(shared, credentials, self.plan.call_settings)
            self.ledger = self.charge_to(store, Account.of(self.id, self.plan))
            store.update(
                self.id, state="running", message="", stop_requested=False, activity=self._activity()
            )
            self._lease = lease.pop_all()

    @property
    def lag_s(self) -> float:
        """How long an event arriving at a random moment waited for the loop."""
        return self._late_squared / (2 * self._watched_s) if self._watched_s else 0.0

    def status(self) -> JobStatus:
        return replace(super().status(), doing="", experiment=self.store.get(self.id))

    def warn(self, topic: str, warning: str) -> None:
        """Store a lasting note on how far the experiment's numbers can be trusted. An empty one settles its topic."""
        self.record(warnings=self.store.get(self.id).provenance.warnings | {topic: warning})

    def record(self, **facts: Any) -> None:
        self.store.update(self.id, provenance=self.store.get(self.id).provenance.changed(**facts))

    def record_sent(self, model: ChatModel, *, judge: bool = False) -> None:
        """Record the settings that a model is really sent, and warn of any that its service refused."""
        if model.label == OWN_MODEL:
            return
        name = f"{model.label} (judge)" if judge and model.label in self.plan.models else model.label
        if name in self._sent and not model.answered:
            return
        if earlier := self._sent.get(name, {}).get("answered_by"):
            # The models that answered before a resume still count.
            now = model.connection.sent.get("answered_by", ())
            model.connection.sent["answered_by"] = list(dict.fromkeys([*earlier, *now]))
        sent = {"endpoint": self.resources.address_of(model.label), **model.connection.sent}
        if sent != self._sent.get(name):
            self._sent[name] = sent
            self.record(sent=self._sent)
        cap_was_chosen = "max_tokens" in ModelRef.stored(model.label).own or bool(
            self.plan.max_tokens and not judge
        )
        for setting, shortfall in model.shortfalls(cap_was_chosen).items():
            topic = f"{setting} of {name}"
            warning = shortfall and f"{name} {shortfall}"
            # An empty one is settled: a model that has thought once need not do so again after a resume.
            if self._warned.get(topic) not in ("", warning):
                self._warned[topic] = warning
                self.warn(topic, warning)

    def _activity(self) -> dict[str, Any]:
        steps = [[*key, tracer.running_step() or "scoring"] for key, tracer in self.running.items()]
        return {
            "doing": self.doing,
            "share": self.share,
            "steps": steps,
            "seconds_left": self.seconds_left,
            "retried": [self.trials_run, self.to_retry] if self.to_retry else None,
            "wait": self.wait,
        }

    async def _watch(self, task: "asyncio.Future[Any]") -> None:
        reported = 0.0
        shown = None
        while not task.done():
            began = perf_counter()
            await asyncio.sleep(TICK_S)
            now = perf_counter()
            if self.running:
                self._watched_s += now - began
                self._late_squared += max(0.0, now - began - TICK_S) ** 2
            if now - reported >= REPORT_EVERY_S:
                reported = now
                if self.store.stop_requested(self.id) and not task.done():
                    raise Stopped("Stopped.")
                if self._activity() != shown and not self.store.database.is_busy():
                    shown = self._activity()
                    await asyncio.to_thread(self.store.update, self.id, activity=shown)

    async def _let_go(self) -> None:
        await super()._let_go()
        with suppress(StoreError):
            await self.store.database.wait_until_free()

    def _finish(self) -> None:
        try:
            experiment = self.store.get(self.id)
            if self.ending is None or (self.only_scores and self.experiment.state == "done"):
                state = "done" if experiment.done == experiment.total else "stopped"
            else:
                state = "stopped" if isinstance(self.ending, Stopped) else "failed"
            # If even this cannot be written, the freed lease shows the run as interrupted.
            with suppress(StoreError):
                self.store.update(self.id, state=state, message=self.status().error, activity={})
        finally:
            self._lease.close()
            super()._finish()
