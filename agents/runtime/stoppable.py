"""Blocking work that keeps off the event loop and ends with its trial."""

import asyncio
import os
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from threading import Event
from typing import Any, TypeVar

T = TypeVar("T")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
# asyncio's own pool is small: a few endless loops would fill it and slow every other trial.
_POOL = ThreadPoolExecutor(64, "bakeoff-tool")


async def stoppable(work: Callable[[Event], T], pool: ThreadPoolExecutor = _POOL) -> T:
    """Run blocking `work` in a thread. Cancelling sets its event, and it must end soon after."""
    stop = Event()
    queued = pool.submit(work, stop)
    running = asyncio.wrap_future(queued)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        stop.set()
        queued.cancel()
        await asyncio.gather(running, return_exceptions=True)
        raise


async def on_its_own_loop(work: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """Run async work on a new loop in a thread, for work that computes for long between its waits."""

    async def watched(stop: Event) -> T:
        task = asyncio.create_task(work())
        while not (await asyncio.wait([task], timeout=0.1))[0]:
            if stop.is_set():
                task.cancel()
        return task.result()

    variables = copy_context()
    return await stoppable(lambda stop: variables.run(asyncio.run, watched(stop)))
