"""A trial's own time: wall time less what it spent held up by queues, back-off and model loading."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from time import perf_counter
from typing import Any, TypeVar

from bakeoff.agents.runtime.errors import DeadlinePassed

T = TypeVar("T")


@dataclass
class Request:
    """One call to a service. It was held until `served`, when the attempt that counts began."""

    asked: float
    served: float | None = None
    done: float | None = None


class Clock:
    def __init__(self) -> None:
        self.origin = perf_counter()
        self._requests: list[Request] = []
        # When another trial's code began to hold this one up, if it is doing so now.
        self.held_since: Callable[[], float | None] = lambda: None
        # Time on the clock that may have been a stall and not the trial's own. The deadline allows for it.
        self.unsure_s = 0.0

    def leave_out(self, began: float, ended: float) -> None:
        """A stall that was not the trial's doing. A call that was being served meanwhile still counts."""
        self._requests.append(Request(max(began, self.origin), None, ended))

    def count(self, began: float, ended: float) -> None:
        """Time that is the trial's own, whatever else was holding it."""
        self._requests.append(Request(began, began, ended))

    def count_unsure(self, began: float, ended: float) -> None:
        """A wait that was the trial's own, though a stall may have hidden when it really ended."""
        before = self.at(ended)
        self.count(began, ended)
        self.unsure_s += self.at(ended) - before

    @contextmanager
    def request(self) -> Iterator[Request]:
        request = Request(perf_counter())
        self._requests.append(request)
        try:
            yield request
        finally:
            request.done = perf_counter()

    def at(self, moment: float) -> float:
        """The trial's time at a `perf_counter` reading.

        It stands still while a request is held and none is being served. A request still in flight
        counts as held, so a service that hangs cannot run out the agent's deadline.
        """
        edges: list[tuple[float, int, int]] = []
        since = self.held_since()
        stall = [] if since is None else [Request(max(since, self.origin))]
        for request in (*self._requests, *stall):
            done = moment if request.done is None else request.done
            served = done if request.served is None else request.served
            edges += [(request.asked, 1, 0), (served, -1, 1), (done, 0, -1)]
        stopped = 0.0
        previous = self.origin
        held = 0
        serving = 0
        for edge, more_held, more_serving in sorted(edges):
            edge = min(edge, moment)
            if held > 0 and serving <= 0:
                stopped += edge - previous
            previous = edge
            held = held + more_held
            serving = serving + more_serving
        return max(0.0, moment - self.origin - stopped)

    def now(self) -> float:
        return self.at(perf_counter())


async def within(seconds: float, clock: Clock, work: Coroutine[Any, Any, T], who: str) -> T:
    """Raises DeadlinePassed, and cancels `work`, once `clock` has run for that much longer."""
    end = clock.now() + seconds
    task = asyncio.create_task(work)
    try:
        while (left := end + clock.unsure_s - clock.now()) > 0:
            if task.done():
                return task.result()
            await asyncio.wait([task], timeout=max(left, 0.02))
        raise DeadlinePassed(f"{who} overran its deadline of {seconds:g} s.")
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
