"""One person's conversations in the worker, and the turn that they are on."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import replace
from time import monotonic
from typing import Any

from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.models.resources import Shared
from bakeoff.agents.models.spec import ModelRef
from bakeoff.agents.runtime.context import together
from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.exchange.transcript import LOST, MAX_QUESTION, Setup, Turn, history_after
from bakeoff.evals.jobs.experiments import completed
from bakeoff.evals.jobs.job import Job, JobStatus
from bakeoff.evals.jobs.playground.conversation import Conversation
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.suites.loading import load_suite
from bakeoff.evals.tasks import find_task_type

MAX_SESSIONS = 8
IDLE_S = 1800.0


class Session(Job):
    """Pairs that hear the same questions, and share their clients, indexes and MCP session while it lasts."""

    def __init__(self, setup: Setup, shared: Shared, credentials: Credentials) -> None:
        self._plan = plan = completed(setup.plan)
        super().__init__(shared, credentials, plan.call_settings)
        self._conversations = [
            Conversation(
                plan.model_copy(
                    update={"models": (ModelRef.stored(model),), "architectures": (label,), "limit": 1}
                ),
                lambda: self.resources.once("suite", self._read_suite),
                self.resources,
            )
            for model, label in setup.pairs
        ]
        self.used = monotonic()
        self.answering: asyncio.Task[Any] | None = None

    def begin(self, question: str, earlier: Sequence[Turn | None]) -> None:
        if self.answering and any(turn.doing for turn in self.turns()) and not self.answering.done():
            raise InputError("The last question is still being answered. Wait for it, or stop it.")
        if not question.strip() or len(question) > MAX_QUESTION:
            raise InputError(f"Type a question of up to {MAX_QUESTION:,} characters.")
        question = self.resources.credentials.clean(question.strip())
        self.report("Starting", None)
        for conversation, last in zip(self._conversations, earlier, strict=True):
            conversation.begin(
                Case(id="", question=question, history=history_after(last)), last.trial if last else None
            )

    async def answer(self, *, pausing: bool) -> None:
        start = asyncio.Barrier(len(self._conversations))
        await together(each.answer(start, pausing=pausing) for each in self._conversations)

    def turns(self) -> list[Turn]:
        self.used = monotonic()
        turns = [each.turn() for each in self._conversations]
        for turn in turns:
            if turn.doing == "Starting":
                turn.doing = self.doing if self.share is None else f"{self.doing} ({self.share:.0%})"
        return turns

    def decide(self, pair: int, call: str, arguments: str | None) -> None:
        """Approve a waiting tool call with the JSON in `arguments`, or refuse it if that is None."""
        try:
            edited = None if arguments is None else json.loads(arguments)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"The arguments are not valid JSON: {error}. The call is still waiting."
            ) from None
        if arguments is not None and not isinstance(edited, dict):
            raise InputError('The arguments must be one JSON object, such as {"query": "text"}.')
        self._conversations[pair].approvals.decide(call, edited)

    async def last(self) -> None:
        """Keep the session open until it is stopped or left idle. The page has the transcript, so nothing is lost."""
        try:
            while (left := self.used + IDLE_S - monotonic()) > 0:  # noqa: ASYNC110
                await asyncio.sleep(left)
        finally:
            if self.answering:
                self.answering.cancel(LOST)
                await asyncio.wait([self.answering])

    async def _read_suite(self) -> Suite:
        suite = await asyncio.to_thread(load_suite, self._plan.suite)
        if not find_task_type(suite.kind).takes_free_questions(suite):
            raise InputError(f"The tools of {suite.name} fit only its own questions. Choose another suite.")
        # A cut-down tool set is built around a case's known needs, and a free question has none.
        options = {name: value for name, value in suite.options.items() if name != "tools"}
        return suite.model_copy(update={"options": options})


class TurnJob(Job):
    """The job of answering one question. Its result, from the start, is each pair's turn."""

    def __init__(self, session: Session) -> None:
        super().__init__(session.resources.shared, session.resources.credentials)
        self._session = session

    def status(self) -> JobStatus:
        return replace(super().status(), result=self._session.turns())
