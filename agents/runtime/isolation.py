"""The two ways across the line between a user's code and Bakeoff's: `isolated` goes in, and `on_host` comes out."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from functools import wraps
from time import perf_counter
from typing import Any, ParamSpec, TypeVar

from bakeoff.agents.runtime.clock import Clock, within
from bakeoff.agents.runtime.guest_loop import VISIT, Visit, guest_loop

P = ParamSpec("P")
T = TypeVar("T")


class Exited(Exception):
    """Stands for what `sys.exit()` and its like raise, which would otherwise end the whole run."""


async def isolated(work: Callable[[], Awaitable[T]], clock: Clock) -> T:
    """Run a user's code on the guest loop. Cancelling this returns at once, whatever the code is doing.

    There, `asyncio.to_thread` gives a plain function a thread that ends with it.
    """
    loop = guest_loop()
    visit = Visit(asyncio.get_running_loop(), clock)

    async def run() -> T:
        try:
            return await work()
        except BaseException as error:
            if visit.ended:
                raise asyncio.CancelledError from None  # nobody is left to read it
            if isinstance(error, Exception):
                raise
            raise Exited from error

    clock.held_since = lambda: None if visit.ended else loop.blocked_since(visit)
    loop.visits.add(visit)
    token = VISIT.set(visit)
    running = asyncio.run_coroutine_threadsafe(run(), loop)
    VISIT.reset(token)
    try:
        # Shielded, so that the code is not cancelled until its visit is marked as over.
        return await asyncio.shield(asyncio.wrap_future(running))
    except asyncio.CancelledError:
        visit.cut_short = True
        raise
    finally:
        visit.ended = perf_counter()
        running.cancel()
        loop.visits.discard(visit)
        for call in visit.calls:
            call.cancel()
        await asyncio.gather(*visit.calls, return_exceptions=True)


async def isolated_within(seconds: float, work: Callable[[], Awaitable[T]], who: str) -> T:
    """For code that runs outside a trial's clock. Raises DeadlinePassed, naming `who`."""
    clock = Clock()
    return await within(seconds, clock, isolated(work, clock), who)


async def apart(work: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """For Bakeoff's own work, when it computes for long between its waits. It gets a thread to itself."""
    return await isolated(lambda: asyncio.to_thread(lambda: asyncio.run(work())), Clock())


def on_host(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, Coroutine[Any, Any, T]]:
    """Marks what uses the clients, locks or futures of Bakeoff's loop. Called from a user's code, it runs there."""

    async def cross(visit: Visit, call: Callable[[], Awaitable[T]]) -> T:
        async def run() -> T:
            task = asyncio.current_task()
            if visit.ended or task is None:
                raise asyncio.CancelledError
            VISIT.set(None)
            visit.calls.add(task)
            try:
                return await call()
            finally:
                visit.calls.discard(task)

        if visit.ended:
            raise asyncio.CancelledError
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(run(), visit.host))

    @wraps(function)
    def routed(*given: P.args, **named: P.kwargs) -> Coroutine[Any, Any, T]:
        if visit := VISIT.get():
            return cross(visit, lambda: function(*given, **named))
        return function(*given, **named)

    return routed
