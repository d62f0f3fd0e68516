"""Background work of any kind, with one way to report progress, to stop and to let go of its clients."""

import asyncio
import logging
import traceback
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any, Self

from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.models.resources import Resources, Shared
from bakeoff.agents.models.spec import CallSettings
from bakeoff.agents.runtime.errors import CapReached, KnownError
from bakeoff.evals.jobs.ledger import Account, Ledger
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.storage.store import Store


class Stopped(Exception):
    """Stops a job resumably, for the reason given."""


@dataclass(frozen=True)
class JobStatus:
    doing: str = "Starting"
    share: float | None = None
    finished: bool = False
    error: str = ""
    # What it has to show so far.
    result: Any = None
    # The experiment that it is working on, whose own progress says the rest.
    experiment: Experiment | None = None


class Job:
    def __init__(
        self, shared: Shared, credentials: Credentials, settings: CallSettings | None = None
    ) -> None:
        self.resources = Resources(shared, credentials, settings or CallSettings(), self.report)
        self.doing = "Starting"
        self.share: float | None = None
        self.result: Any = None
        self.finished = False
        # What ended the work early, if anything did.
        self.ending: BaseException | None = None

    def charge_to(self, store: Store, account: Account) -> Ledger:
        """Put a ledger under the calls of every model that the job opens from here on."""
        ledger = Ledger(store, account)
        self.resources = replace(self.resources, ledger=ledger)
        self.resources.closers.insert(0, ledger.close)
        return ledger

    def report(self, doing: str, share: float | None) -> None:
        self.doing = doing
        self.share = share

    @property
    def wait(self) -> str:
        """Why the call that has been held longest is being tried again, if any is."""
        return next(iter(list(self.resources.waits.values())), "")

    def status(self) -> JobStatus:
        message = str(self.ending or "")
        if self.ending and not isinstance(self.ending, Stopped | KnownError):
            message = f"{type(self.ending).__name__}: {message}"
        return JobStatus(
            ". ".join(filter(None, [self.doing, self.wait])),
            self.share,
            self.finished,
            self.resources.credentials.clean(message),
            self.result,
        )

    async def run(self, work: Callable[[Self], Awaitable[Any]]) -> BaseException | None:
        """Do the work, and return what ended it early, if anything did. Cancel it to stop."""
        task = asyncio.ensure_future(work(self))
        try:
            await self._watch(task)
            self.result = task.result()
        except (asyncio.CancelledError, CapReached) as stop:
            self.ending = Stopped(str(stop) or "Stopped.")
        except Exception as error:
            self.ending = error
            if not isinstance(error, Stopped | KnownError):
                logging.getLogger("bakeoff").error(self.resources.credentials.clean(traceback.format_exc()))
        try:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)
            await self._let_go()
        finally:
            self._finish()
        return self.ending

    async def _watch(self, task: "asyncio.Future[Any]") -> None:
        await asyncio.wait([task])

    async def _let_go(self) -> None:
        await self.resources.close()

    def _finish(self) -> None:
        self.finished = True
