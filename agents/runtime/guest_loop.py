"""The event loop and the threads that users' code runs on, apart from Bakeoff's own.

There is one such loop for the life of the process, because an async client that a user's module keeps
dies when it is reused on a second loop. Code that blocks it is found out by timing each callback.
"""

import asyncio
import ctypes
import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from concurrent.futures import thread as pools
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING, Any

from bakeoff.agents.runtime.clock import Clock

# A callback that takes longer has held up the others, and that is taken off their clocks.
STALL_S = 0.005
# How long code may run on once its visit is over.
GRACE_S = 0.25
# Python's usual 5 ms lets a thread that spins delay each of the main loop's reads and writes by as much.
SWITCH_INTERVAL_S = 0.0002


class Evicted(BaseException):
    """Raised inside code that has outlived its visit. `except Exception` does not catch it."""


@dataclass(eq=False)
class Visit:
    """One call into a user's code, with every task and thread that it starts."""

    host: asyncio.AbstractEventLoop
    clock: Clock
    # Its calls that are running on the host's loop.
    calls: set["asyncio.Task[Any]"] = field(default_factory=set)
    ended: float | None = None
    cut_short: bool = False

    @property
    def overstayed(self) -> bool:
        return self.ended is not None and perf_counter() - self.ended > GRACE_S


VISIT: ContextVar[Visit | None] = ContextVar("visit", default=None)


@dataclass(eq=False)
class _Step:
    visit: Visit | None
    began: float = field(default_factory=perf_counter)
    thread: int = field(default_factory=threading.get_ident)
    evicted: bool = False

    def evict(self) -> None:
        """It takes effect at the thread's next line of Python, so not during a sleep or a read."""
        self.evicted = True
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(self.thread), ctypes.py_object(Evicted))


class _DaemonThreads(ThreadPoolExecutor):
    """A thread for each call, so that none queues on a trial's clock, and none keeps the process alive."""

    def __init__(self) -> None:
        super().__init__()
        self._steps: set[_Step] = set()
        self._guard = threading.Lock()

    def submit(self, work: Callable[..., Any], /, *given: Any, **named: Any) -> "Future[Any]":
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()
        visit = VISIT.get()

        def run() -> None:
            step = _Step(visit)
            with suppress(Evicted):
                try:
                    self._steps.add(step)
                    future.set_result(work(*given, **named))
                except StopIteration as error:
                    # asyncio cannot pass this one on, and would wait for ever.
                    stopped = RuntimeError("StopIteration, as from next() with nothing left")
                    future.set_exception(stopped.with_traceback(error.__traceback__))
                except BaseException as error:
                    future.set_exception(error)
                finally:
                    with self._guard:
                        self._steps.discard(step)
            self._steps.discard(step)

        threading.Thread(target=run, name="bakeoff-guest", daemon=True).start()
        return future

    def evict_overstayers(self) -> None:
        with self._guard:
            for step in list(self._steps):
                if step.visit and step.visit.cut_short and step.visit.overstayed:
                    step.evict()


if sys.platform == "win32" and not TYPE_CHECKING:
    _PlatformLoop = asyncio.ProactorEventLoop  # the one that can start a subprocess there
else:
    _PlatformLoop = asyncio.SelectorEventLoop


class GuestLoop(_PlatformLoop):
    def __init__(self) -> None:
        self.visits: set[Visit] = set()
        self._step: _Step | None = None
        self._guard = threading.Lock()
        self._threads = _DaemonThreads()
        super().__init__()
        self.set_default_executor(self._threads)
        self._start_thread()
        threading.Thread(target=self._watch, name="bakeoff-watch", daemon=True).start()

    def call_soon(self, callback: Any, *given: Any, context: Any = None) -> asyncio.Handle:  # type: ignore[override]
        return super().call_soon(self._run_step, callback, given, context=context)

    def call_at(self, when: float, callback: Any, *given: Any, context: Any = None) -> asyncio.TimerHandle:  # type: ignore[override]
        began = perf_counter()
        due = began + when - self.time()

        def ring() -> None:
            # A wait that the code chose is its own time, even if the loop was blocked meanwhile.
            if (visit := VISIT.get()) and perf_counter() - due > STALL_S:
                visit.clock.count(began, due)
            self._run_step(callback, given)

        return super().call_at(when, ring, context=context)

    def stop(self) -> None:
        """One trial's code cannot stop the loop that the others run on."""

    def blocked_since(self, visit: Visit) -> float | None:
        """When another visit's code took the loop, if it has it now."""
        step = self._step
        blocked = step and step.visit is not visit and perf_counter() - step.began > STALL_S
        return step.began if step and blocked else None

    def _run_step(self, callback: Callable[..., Any], given: tuple[Any, ...]) -> None:
        visit = VISIT.get()
        task = getattr(callback, "__self__", None)
        if (
            visit
            and visit.cut_short
            and visit.overstayed
            and isinstance(task, asyncio.Task)
            and task.cancelling()
        ):
            return  # it has swallowed its cancellation
        step = self._step = _Step(visit)
        try:
            # A task keeps these as its result, and raises them again only to stop the loop.
            with suppress(SystemExit, KeyboardInterrupt, Evicted):
                try:
                    callback(*given)
                finally:
                    with self._guard:
                        self._end(step)
        finally:
            self._end(step)
            if step.thread != self._thread.ident:
                threading.Event().wait()  # the loop has gone on without this thread

    def _end(self, step: _Step) -> None:
        if self._step is step:
            now = perf_counter()
            if now - step.began > STALL_S:
                for visit in self.visits - {step.visit}:
                    visit.clock.leave_out(step.began, now)
            self._step = None

    def _watch(self) -> None:
        while True:
            time.sleep(GRACE_S / 2)
            self._threads.evict_overstayers()
            with self._guard:
                step = self._step
                if not (step and step.visit and step.visit.ended) or perf_counter() - step.began < GRACE_S:
                    continue
                if step.evicted:
                    self._end(step)
                    self._start_thread()
                step.evict()

    def _start_thread(self) -> None:
        """A thread that is stuck in a system call cannot be ended, so the loop carries on in a new one."""

        def run() -> None:
            asyncio._set_running_loop(self)
            with suppress(RuntimeError):
                if stuck := asyncio.current_task(self):
                    asyncio._leave_task(self, stuck)
            asyncio._set_running_loop(None)
            self._thread_id = None
            self.run_forever()

        self._thread = threading.Thread(target=run, name="bakeoff-guest-loop", daemon=True)
        self._thread.start()


_loop: list[GuestLoop] = []
_starting = threading.Lock()


def guest_loop() -> GuestLoop:
    with _starting:
        if not _loop:
            sys.setswitchinterval(min(SWITCH_INTERVAL_S, sys.getswitchinterval()))
            threading._register_atexit(_forget_pools)  # type: ignore[attr-defined]
            os._exit = partial(_exit, os._exit, os.getpid())  # type: ignore[assignment]
            _loop.append(GuestLoop())
        return _loop[0]


def _exit(leave: Callable[[int], None], process: int, status: int) -> None:
    """A user's `os._exit(0)` would end the run, and pass its gate. A child that it forks may still leave."""
    if VISIT.get() and os.getpid() == process:
        raise SystemExit(status)
    leave(status)


def _forget_pools() -> None:
    """At exit Python waits for every thread pool, even one that a node started and is stuck in."""
    joined: Any = pools._threads_queues
    for thread in [thread for thread in joined if thread.daemon]:
        del joined[thread]
