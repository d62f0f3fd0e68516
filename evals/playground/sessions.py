"""The Playground's conversations in the worker, and the bounds on what forgotten ones hold."""

import asyncio
import json
from collections.abc import Sequence
from contextlib import suppress
from time import monotonic

from bakeoff.agents.models.access import Access
from bakeoff.agents.models.resources import Resources, Shared
from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.playground.conversation import Conversation
from bakeoff.evals.playground.transcript import MAX_QUESTION, History, Setup, Turn, takes_free_questions
from bakeoff.evals.records.suite import Suite
from bakeoff.evals.running.experiments import completed
from bakeoff.evals.suites.loading import load_suite

MAX_SESSIONS = 8
IDLE_S = 1800.0


class Session:
    """One person's pairs, which hear the same questions and share their clients, indexes and MCP session."""

    def __init__(self, setup: Setup, earlier: Sequence[History], shared: Shared, access: Access) -> None:
        self._plan = plan = completed(setup.plan)
        self.resources = Resources(shared, access, plan.call_settings, self._report)
        self._conversations = [
            Conversation(
                plan.model_copy(update={"models": (model,), "architectures": (label,), "limit": 1}),
                lambda: self.resources.once("suite", self._read_suite),
                self.resources,
                history,
            )
            for (model, label), history in zip(setup.pairs, earlier, strict=True)
        ]
        self._tasks: list[asyncio.Task[None]] = []
        self._preparing = ""
        self.ended = asyncio.Event()
        self.used = monotonic()

    def ask(self, question: str, *, pausing: bool) -> None:
        if any(turn.doing for turn in self.turns()):
            raise InputError("The last question is still being answered. Wait for it, or stop it.")
        if not question.strip() or len(question) > MAX_QUESTION:
            raise InputError(f"Type a question of up to {MAX_QUESTION:,} characters.")
        question = self.resources.access.clean(question.strip())
        self._preparing = ""
        start = asyncio.Barrier(len(self._conversations))
        self._tasks = [each.ask(question, start, pausing=pausing) for each in self._conversations]

    def turns(self) -> list[Turn]:
        self.used = monotonic()
        turns = [each.turn() for each in self._conversations]
        for turn in turns:
            if turn.doing and not turn.dot:
                turn.doing = self._preparing or turn.doing
        return turns

    def decide(self, pair: int, call: str, arguments: str | None) -> None:
        """`arguments` is the JSON to run the call with, or None to refuse it."""
        try:
            edited = None if arguments is None else json.loads(arguments)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"The arguments are not valid JSON: {error}. The call is still waiting."
            ) from None
        if arguments is not None and not isinstance(edited, dict):
            raise InputError('The arguments must be one JSON object, such as {"query": "text"}.')
        self._conversations[pair].approvals.decide(call, edited)

    def stop(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def last(self) -> None:
        """Until it is ended, left idle or cancelled. Then it lets go of everything."""
        try:
            while not self.ended.is_set() and (left := self.used + IDLE_S - monotonic()) > 0:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self.ended.wait(), left)
        finally:
            self.ended.set()
            self.stop()
            await asyncio.gather(*self._tasks, return_exceptions=True)
            await self.resources.close()

    async def _read_suite(self) -> Suite:
        suite = await asyncio.to_thread(load_suite, self._plan.suite)
        if not takes_free_questions(suite):
            raise InputError(f"The tools of {suite.name} fit only its own questions. Choose another suite.")
        # A cut-down tool set is built around a case's known needs, and a free question has none.
        options = {name: value for name, value in suite.options.items() if name != "tools"}
        return suite.model_copy(update={"options": options})

    def _report(self, doing: str, share: float | None) -> None:
        self._preparing = doing if share is None else f"{doing} ({share:.0%})"


class Sessions:
    """By id. Nothing is lost when one is dropped: the page has the transcript, and sends it with a question."""

    def __init__(self, shared: Shared, tasks: "set[asyncio.Task[None]]") -> None:
        self._shared = shared
        self._tasks = tasks
        self._open: dict[str, Session] = {}

    def find(self, id: str) -> Session | None:
        session = self._open.get(id)
        return None if session is None or session.ended.is_set() else session

    def open(self, id: str, setup: Setup, earlier: Sequence[History], access: Access) -> Session:
        """The one with this id, or a new one if that has gone or its keys have changed."""
        if (known := self.find(id)) and known.resources.access == access:
            return known
        self.end(id)
        if len(self._open) >= MAX_SESSIONS:
            self.end(min(self._open, key=lambda other: self._open[other].used))
        session = self._open[id] = Session(setup, earlier, self._shared, access)
        self._tasks.add(task := asyncio.create_task(self._keep(id, session)))
        task.add_done_callback(self._tasks.discard)
        return session

    def end(self, id: str) -> None:
        if session := self._open.pop(id, None):
            session.ended.set()

    async def _keep(self, id: str, session: Session) -> None:
        try:
            await session.last()
        finally:
            if self._open.get(id) is session:
                del self._open[id]
