"""A trial's own time: wall time less what it spent held up by queues, back-off and model loading."""

import asyncio
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from time import perf_counter, time
from typing import Any, TypeVar

from bakeoff.agents.runtime.errors import DeadlinePassed

T = TypeVar("T")

# How often a deadline looks at the time. Waking this much too late means that Bakeoff was not running.
WATCH_S = 0.25


@dataclass
class Request:
    """One call to a service. It was held until `served`, when the attempt that counts began."""

    asked: float
    served: float | None = None
    done: float | None = None
    replayed: bool = False

    def replay(self) -> None:
        self.served = perf_counter()
        self.replayed = True


class Clock:
    def __init__(self) -> None:
        self.origin = perf_counter()
        self._requests: list[Request] = []
        # When the clock jumped over a replayed call's time, and by how much.
        self._skips: list[tuple[float, float]] = []
        # When Bakeoff itself was stalled or suspended.
        self.stalls: list[tuple[float, float]] = []
        # Time in which another trial may have held this one up, or the machine slept.
        self.lost_s = 0.0

    @property
    def suspended_s(self) -> float:
        """The stalls' time on the clock, which the deadline allows for.

        It is worked out afresh, since a request that was in flight during one counts only once it is answered.
        """
        return sum(min(self.at(ended) - self.at(began), ended - began) for began, ended in self.stalls)

    @property
    def unsure_s(self) -> float:
        """How much of the trial's time may not be its own."""
        return self.suspended_s + self.lost_s

    def leave_out(self, began: float, ended: float) -> None:
        """Take a stall that was not the trial's doing off its time, unless a call was being served meanwhile."""
        self._requests.append(Request(max(began, self.origin), None, ended))

    def count(self, began: float, ended: float) -> None:
        """Count a stretch as the trial's own time, even if a request was held meanwhile."""
        self._requests.append(Request(began, began, ended))

    def skip(self, seconds: float) -> None:
        self._skips.append((perf_counter(), seconds))

    def doubt(self, began: float, ended: float) -> float:
        """Note a stretch in which other trials competed with this one. Returns how much it may have lost."""
        # It loses nothing while it is waiting for a service anyway.
        waits = sorted((each.asked, min(each.done or ended, ended)) for each in self._requests)
        lost = 0.0
        for asked, done in (*waits, (ended, ended)):
            lost += max(0.0, min(asked, ended) - began)
            began = max(began, done)
        self.lost_s += lost
        return lost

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
        for request in self._requests:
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
            held += more_held
            serving += more_serving
        skipped = sum(seconds for when, seconds in self._skips if when <= moment)
        return max(0.0, moment - self.origin - stopped + skipped)

    def now(self) -> float:
        return self.at(perf_counter())


async def within(seconds: float, clock: Clock, work: Coroutine[Any, Any, T], who: str) -> T:
    """Await `work`. Once `clock` has run for `seconds` more, cancel it and raise DeadlinePassed."""
    end = clock.now() + seconds
    allowed = clock.suspended_s
    task = asyncio.create_task(work)
    try:
        while (left := end + clock.suspended_s - allowed - clock.now()) > 0:
            if task.done():
                return task.result()
            pause = min(max(left, 0.02), WATCH_S)
            began, began_by_calendar = perf_counter(), time()
            await asyncio.wait([task], timeout=pause)
            if perf_counter() - began > pause + WATCH_S:
                clock.stalls.append((began, perf_counter()))
            # Some systems' clocks stand still while the machine sleeps.
            if (slept := time() - began_by_calendar - (perf_counter() - began)) > WATCH_S:
                clock.lost_s += slept
        raise DeadlinePassed(f"{who} overran its deadline of {seconds:g} s.")
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
