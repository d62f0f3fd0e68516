"""What the app can ask of the worker."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar
from uuid import uuid4

from pydantic_core import to_jsonable_python

from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.models.resources import Shared
from bakeoff.evals.jobs.experiment_job import ExperimentJob
from bakeoff.evals.jobs.grid import run_trials
from bakeoff.evals.jobs.improving.job import ImproveJob
from bakeoff.evals.jobs.job import Job, JobStatus
from bakeoff.evals.jobs.playground import sessions
from bakeoff.evals.jobs.playground.sessions import Session, TurnJob
from bakeoff.evals.jobs.playground.transcript import Setup
from bakeoff.evals.jobs.preparing.drafting import draft_questions
from bakeoff.evals.jobs.preparing.retrievers import measure_retrievers
from bakeoff.evals.jobs.rescoring import Rescoring, rescore
from bakeoff.evals.jobs.rubric_preview import preview_rubric
from bakeoff.evals.jobs.side_by_side import SideBySide, judge_side_by_side
from bakeoff.evals.records.validation import validated
from bakeoff.evals.storage.loans import Loan
from bakeoff.evals.storage.store import Store

# How many finished jobs can still be asked about.
REMEMBERED = 256

J = TypeVar("J", bound=Job)


class Commands:
    """Each public method is a command, and answers at once. One that starts a job returns the job's id."""

    def __init__(self) -> None:
        self._store = Store()
        self._shared = Shared(self._store.home)
        self.jobs: dict[str, tuple[Job, asyncio.Task[Any]]] = {}
        self._finished: dict[str, JobStatus] = {}

    def run(
        self,
        credentials: Credentials,
        id: str,
        retry_errors: bool = False,
        loan: dict[str, Any] | None = None,
    ) -> str:
        work = partial(run_trials, retry_errors=retry_errors, loan=Loan(**loan) if loan else None)
        return self._start(ExperimentJob(self._store, id, credentials, self._shared), work)

    def rescore(self, credentials: Credentials, id: str, **changes: Any) -> str:
        work = partial(rescore, rescoring=Rescoring(**changes))
        return self._start(ExperimentJob(self._store, id, credentials, self._shared), work)

    def try_rubric(self, credentials: Credentials, **arguments: Any) -> str:
        return self._start(
            Job(self._shared, credentials), partial(preview_rubric, store=self._store, **arguments)
        )

    def side_by_side(self, credentials: Credentials, **arguments: Any) -> str:
        """Asked for again while it is going, it is the same job."""
        asked = SideBySide(**arguments)
        if asked.job_id not in self.jobs:
            work = partial(judge_side_by_side, store=self._store, asked=asked)
            self._start(Job(self._shared, credentials), work, asked.job_id)
        return asked.job_id

    def improve(self, credentials: Credentials, id: str) -> str:
        return self._start(ImproveJob(self._store, id, credentials, self._shared), ImproveJob.improve, id)

    def measure(self, credentials: Credentials, **arguments: Any) -> str:
        return self._start(Job(self._shared, credentials), partial(measure_retrievers, **arguments))

    def draft(self, credentials: Credentials, **arguments: Any) -> str:
        return self._start(Job(self._shared, credentials), partial(draft_questions, **arguments))

    def ask(
        self,
        credentials: Credentials,
        id: str,
        setup: dict[str, Any],
        earlier: list[Any],
        question: str,
        pausing: bool,
    ) -> str:
        """`id` is the conversation's, and `earlier` each pair's history."""
        session = self._sessions().get(id)
        if not session or session.resources.credentials != credentials:
            self.stop(credentials, id)
            others = self._sessions()
            if len(others) >= sessions.MAX_SESSIONS:
                self.stop(credentials, min(others, key=lambda other: others[other].used))
            session = Session(validated(Setup, setup, "The playground"), self._shared, credentials)
            self._start(session, Session.last, id)
        session.begin(question, earlier)
        turn = self._start(TurnJob(session), lambda job: session.answer(pausing=pausing))
        session.answering = self.jobs[turn][1]
        return turn

    def decide(self, credentials: Credentials, id: str, pair: int, call: str, arguments: str | None) -> None:
        if session := self._sessions().get(id):
            session.decide(pair, call, arguments)

    def status(self, credentials: Credentials, id: str) -> Any:
        """None for a job that this process does not know."""
        return to_jsonable_python(self.jobs[id][0].status() if id in self.jobs else self._finished.get(id))

    def stop(self, credentials: Credentials, id: str) -> None:
        if id in self.jobs:
            self.jobs[id][1].cancel()

    def _sessions(self) -> dict[str, Session]:
        return {
            id: job
            for id, (job, task) in self.jobs.items()
            if isinstance(job, Session) and not task.cancelling()
        }

    def _start(self, job: J, work: Callable[[J], Awaitable[Any]], id: str = "") -> str:
        id = id or uuid4().hex

        def forget(task: "asyncio.Task[Any]") -> None:
            # A conversation's id may have gone to its next session.
            if id in self.jobs and self.jobs[id][0] is job:
                del self.jobs[id]
                self._finished[id] = replace(job.status(), finished=True)
            if len(self._finished) > REMEMBERED:
                del self._finished[next(iter(self._finished))]

        task = asyncio.create_task(job.run(work))
        task.add_done_callback(forget)
        self.jobs[id] = job, task
        return id
