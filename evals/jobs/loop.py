"""The event loop that trials run on, tuned so that little of our own work is billed to a model."""

import asyncio
import gc
import sys
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


def run(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine in a process that Bakeoff owns. It changes the garbage collector's settings for good."""
    # A full collection over the imported libraries stalls every trial for a tenth of a second.
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    if sys.platform == "win32":
        return asyncio.run(work)
    import uvloop

    return uvloop.run(work)
