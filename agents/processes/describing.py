"""Find out about a user's code before it is run, in a process that is started for the purpose."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from typing import Any, Generic, TypeVar

from bakeoff.agents.processes.pool import Pool
from bakeoff.agents.processes.program import Program
from bakeoff.agents.runtime.fingerprint import fingerprint

T = TypeVar("T")

_known: dict[str, Any] = {}


class Description(Generic[T]):
    """What `function(child, *arguments)` returns there. It is remembered until the code or its variables change."""

    def __init__(
        self, program: Program, deadline_s: float, function: Callable[..., T], *arguments: Any
    ) -> None:
        self._pool = Pool(program, program.reference, deadline_s)
        self._call = function, *arguments
        self._known: dict[str, T] = {}
        self._key = ""
        if program.source is None:
            self._known[""] = function(SimpleNamespace(found=program.given, module=None, kept={}), *arguments)
        elif version := program.version():
            self._known = _known
            self._key = fingerprint(repr((program, sorted(program.variables.items()), version, self._call)))

    async def fetch(self) -> T:
        if self._key not in self._known:
            try:
                async with self._pool.seat() as seat:
                    self._known[self._key] = await self._pool.set_up(seat.process.load(*self._call))
            finally:
                await self._pool.close()
        return self._known[self._key]

    def get(self) -> T:
        """As `fetch`, but blocking. Ctrl-C ends the child."""
        if self._key in self._known:
            return self._known[self._key]
        loop = asyncio.new_event_loop()
        fetching = loop.create_task(self.fetch())
        # In a thread, since an event loop may be running in this one.
        with ThreadPoolExecutor(1) as thread:
            try:
                return thread.submit(loop.run_until_complete, fetching).result()
            finally:
                loop.call_soon_threadsafe(fetching.cancel)
                thread.submit(loop.close)
