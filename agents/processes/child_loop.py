"""The event loop that a user's code runs on, which notices when one trial holds up the others.

All of a child's async code shares it, because a client that a module keeps dies on a second loop.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import Context
from typing import Any

TICK_S = 0.05
QUIET_S = 0.015


class ChildLoop:
    def __init__(self, cpu_time: Callable[[], float] = time.process_time) -> None:
        self.loop = asyncio.new_event_loop()
        self.loop.set_default_executor(_ThreadPerCall())
        self._cpu_time = cpu_time
        # How to tell the parent of each call under way.
        self._calls: list[Callable[..., None]] = []
        self._checked = (0.0, 0.0)
        self._timer: asyncio.TimerHandle | None = None
        Context().run(threading.Thread(target=self._run, name="bakeoff-agent", daemon=True).start)

    def _run(self) -> None:
        while True:
            # A task that calls `sys.exit()` or `loop.stop()` must not end the other trials.
            with suppress(SystemExit, KeyboardInterrupt):
                self.loop.run_forever()

    async def quiet(self) -> None:
        """Returns once all the code here is only waiting, so that a further trial would not queue behind it."""
        while True:
            began, used = time.perf_counter(), self._cpu_time()
            await asyncio.sleep(QUIET_S)
            if self._cpu_time() - used < QUIET_S / 8 and time.perf_counter() - began < QUIET_S + TICK_S:
                return

    @contextmanager
    def timing(self, note: Callable[..., None] | None) -> Iterator[None]:
        """Tell `note` of each stretch of the block in which this call competed with another."""
        calls = [note] if note else []
        self._check(joining=calls)
        try:
            yield
        finally:
            self._check(leaving=calls)

    def _check(self, joining: Any = (), leaving: Any = ()) -> None:
        began, used = self._checked
        now, now_used = self._checked = time.perf_counter(), self._cpu_time()
        if len(self._calls) > 1 and (now - began > 2 * TICK_S or now_used - used > (now - began) / 2):
            for note in self._calls:
                note("held_up", began, now)
        self._calls = [note for note in (*self._calls, *joining) if note not in leaving]
        if self._timer:
            self._timer.cancel()
        self._timer = self.loop.call_later(TICK_S, self._check) if len(self._calls) > 1 else None


class _ThreadPerCall(ThreadPoolExecutor):
    """Starts a thread for each call, so that none queues on a trial's clock or keeps the process alive."""

    def submit(self, work: Callable[..., Any], /, *given: Any, **named: Any) -> "Future[Any]":
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()

        def run() -> None:
            try:
                future.set_result(work(*given, **named))
            except StopIteration as error:
                # asyncio cannot pass this one on, and would wait for ever.
                stopped = RuntimeError("StopIteration, as from next() with nothing left")
                future.set_exception(stopped.with_traceback(error.__traceback__))
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=run, name="bakeoff-call", daemon=True).start()
        return future
