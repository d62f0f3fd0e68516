"""What the app can ask of the worker."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any
from uuid import uuid4

from pydantic_core import to_jsonable_python

from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.models.resources import Shared
from bakeoff.evals.exchange.transcript import Setup, Turn
from bakeoff.evals.jobs.job import Job, JobStatus
from bakeoff.evals.jobs.playground import sessions
from bakeoff.evals.jobs.playground.sessions import Session, TurnJob
from bakeoff.evals.service.worker.foreground import status_in_words
from bakeoff.evals.service.worker.requests import JobRequest, Work
from bakeoff.evals.storage.store import Store

# How many finished jobs can still be asked about.
REMEMBERED = 256
OPENING_AT_ONCE = 64


class Commands:
    """Each public method is a command for `Worker.send`. One that starts a job returns the job's id."""

    def __init__(self) -> None:
        self._store = Store()
        self._shared = Shared(self._store.home)
        self._opening = ThreadPoolExecutor(OPENING_AT_ONCE)
        self.jobs: dict[str, tuple[Job, asyncio.Task[Any]]] = {}
        self._finished: dict[str, JobStatus] = {}

    async def start(self, request: JobRequest) -> str:
        # In a thread, since it may wait for a lease or for the store.
        job, work = await asyncio.wrap_future(self._opening.submit(request.open, self._store, self._shared))
        id = request.job_id
        if id and id in self.jobs and not self.jobs[id][0].finished:
            return id
        return self._start(job, work, id)

    async def ask(
        self,
        credentials: Credentials,
        id: str,
        setup: Setup,
        earlier: Sequence[Turn | None],
        question: str,
        pausing: bool,
    ) -> str:
        """Begin a Playground turn. `id` is the conversation's, and `earlier` each pair's last answered turn."""
        session = self._sessions().get(id)
        if not session or session.resources.credentials != credentials:
            await self.stop(id)
            others = self._sessions()
            if len(others) >= sessions.MAX_SESSIONS:
                await self.stop(min(others, key=lambda other: others[other].used))
            session = Session(setup, self._shared, credentials)
            self._start(session, Session.last, id)
        session.begin(question, earlier)
        turn = self._start(TurnJob(session), lambda job: session.answer(pausing=pausing))
        session.answering = self.jobs[turn][1]
        return turn

    async def decide(self, id: str, pair: int, call: str, arguments: str | None) -> None:
        if session := self._sessions().get(id):
            session.decide(pair, call, arguments)

    async def status(self, id: str) -> JobStatus | None:
        """None for a job that this process does not know. The result is plain data, which a page can keep."""
        status = status_in_words(self.jobs[id][0]) if id in self.jobs else self._finished.get(id)
        return status and replace(status, result=to_jsonable_python(status.result))

    async def stop(self, id: str) -> None:
        if id in self.jobs:
            self.jobs[id][1].cancel()

    async def close(self) -> None:
        tasks = [task for _, task in self.jobs.values()]
        for task in tasks:
            task.cancel("The app was closed.")
        await asyncio.gather(*tasks, return_exceptions=True)

    def _sessions(self) -> dict[str, Session]:
        return {
            id: job
            for id, (job, task) in self.jobs.items()
            if isinstance(job, Session) and not task.cancelling()
        }

    def _start(self, job: Job, work: Work, given_id: str | None = None) -> str:
        id = given_id or uuid4().hex

        def forget(task: "asyncio.Task[Any]") -> None:
            # A conversation's id may have gone to its next session.
            if id in self.jobs and self.jobs[id][0] is job:
                del self.jobs[id]
                self._finished[id] = replace(status_in_words(job), finished=True)
            if len(self._finished) > REMEMBERED:
                del self._finished[next(iter(self._finished))]

        task = asyncio.create_task(job.run(work))
        task.add_done_callback(forget)
        self.jobs[id] = job, task
        return id
