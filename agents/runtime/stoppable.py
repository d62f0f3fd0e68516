"""Blocking work that keeps off the event loop and ends with its trial."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import TypeVar

T = TypeVar("T")

# asyncio's own pool is small: a few endless loops would fill it and slow every other trial.
_POOL = ThreadPoolExecutor(64, "bakeoff-tool")


async def stoppable(work: Callable[[Event], T], pool: ThreadPoolExecutor = _POOL) -> T:
    """`work` must end soon after its event is set, which cancelling does."""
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
