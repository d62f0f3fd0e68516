"""The process that runs trials for every browser session, so that no tab or script thread has to.

Commands, keys included, arrive as JSON lines on standard input. It stops its runs and leaves when that
closes, which happens however the app ends.
"""

import asyncio
import json
import os
import signal
import sys
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import asdict
from functools import partial
from typing import Any, TextIO
from uuid import uuid4

from bakeoff.agents.models.access import Access, Server
from bakeoff.agents.models.resources import Shared
from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.playground.sessions import Sessions
from bakeoff.evals.playground.transcript import Setup
from bakeoff.evals.preparing.retrievers import Measuring
from bakeoff.evals.records.validation import validated
from bakeoff.evals.running import loop
from bakeoff.evals.running.grid import run_trials, unlimited
from bakeoff.evals.running.job import Job
from bakeoff.evals.running.rescoring import Rescoring, rescore
from bakeoff.evals.storage.errors import Busy, StoreError
from bakeoff.evals.storage.loans import Loan
from bakeoff.evals.storage.store import Store


class Commands:
    """Each public method is a command. It must answer at once, leaving slow work to a task."""

    def __init__(self) -> None:
        self.store = Store()
        self.shared = Shared(self.store.home)
        self.tasks: set[asyncio.Task[Any]] = set()
        self._measuring: dict[str, Measuring] = {}
        self._sessions = Sessions(self.shared, self.tasks)

    def run(
        self, access: Access, id: str, retry_errors: bool = False, loan: dict[str, Any] | None = None
    ) -> None:
        allowance = partial(Loan(**loan).charge, self.store) if loan else unlimited
        self._start(access, id, partial(run_trials, retry_errors=retry_errors, allowance=allowance))

    def rescore(self, access: Access, id: str, **changes: Any) -> None:
        self._start(access, id, partial(rescore, rescoring=Rescoring(**changes)))

    def measure(self, access: Access, suite: str, variants: list[dict[str, Any]]) -> str:
        measuring = self._measuring[id := uuid4().hex] = Measuring()
        self._background(measuring.run(suite, variants, self.shared, access))
        return id

    def measured(self, access: Access, id: str) -> dict[str, Any]:
        measuring = self._measuring.get(
            id, Measuring(error="The worker process ended. Try again.", finished=True)
        )
        if measuring.finished:
            self._measuring.pop(id, None)
        return asdict(measuring)

    def ask(
        self, access: Access, id: str, setup: dict[str, Any], earlier: list[Any], question: str, pausing: bool
    ) -> list[dict[str, Any]] | None:
        """`earlier` is each pair's history, and is read only if this process does not have the conversation."""
        session = self._sessions.open(id, validated(Setup, setup, "The playground"), earlier, access)
        session.ask(question, pausing=pausing)
        return self.turns(access, id)

    def turns(self, access: Access, id: str) -> list[dict[str, Any]] | None:
        session = self._sessions.find(id)
        return [turn.model_dump() for turn in session.turns()] if session else None

    def decide(self, access: Access, id: str, pair: int, call: str, arguments: str | None) -> None:
        if session := self._sessions.find(id):
            session.decide(pair, call, arguments)

    def stop_turn(self, access: Access, id: str) -> None:
        if session := self._sessions.find(id):
            session.stop()

    def forget(self, access: Access, id: str) -> None:
        self._sessions.end(id)

    def _start(self, access: Access, id: str, work: Callable[[Job], Awaitable[None]]) -> None:
        self._background(Job(self.store, id, access, self.shared).run(work))

    def _background(self, work: Coroutine[Any, Any, Any]) -> None:
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)


async def serve(replies: TextIO) -> None:
    commands = Commands()
    while line := await asyncio.to_thread(sys.stdin.readline):
        name, values, servers, arguments = json.loads(line)
        access = Access(values, {label: Server(**server) for label, server in servers.items()})
        try:
            reply = {"result": getattr(commands, name)(access, **arguments)}
        except (InputError, Busy, StoreError) as error:
            reply = {"error": str(error)}
        print(json.dumps(reply), file=replies, flush=True)
    for task in commands.tasks:
        task.cancel("The app was closed.")
    await asyncio.gather(*commands.tasks, return_exceptions=True)


def main() -> None:
    # Ctrl-C reaches the whole terminal; the app's exit closes our input, which is the orderly way out.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Whatever a library or a user's agent prints must not be taken for a reply.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    loop.run(serve(replies))
    # A download or conversion in a thread cannot be cancelled, and must not keep the process alive.
    os._exit(0)


if __name__ == "__main__":
    main()
