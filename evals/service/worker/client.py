"""The app's handle on the worker process."""

import pickle
import subprocess
import sys
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from itertools import count
from queue import SimpleQueue
from typing import Any, Concatenate, ParamSpec, TypeVar

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.jobs.job import JobStatus
from bakeoff.evals.service.worker.commands import Commands

P = ParamSpec("P")
T = TypeVar("T")

ENDED = "The worker process ended. Try again."
# Long enough for a new worker's imports on a busy machine.
ANSWER_WITHIN_S = 60.0


class NoAnswer(InputError):
    """The worker is alive, and may yet do what it was asked."""


class Worker:
    """Starts the worker when it is first needed, and again if it has died. Safe to share between sessions."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pipe: _Pipe | None = None

    @property
    def process(self) -> "subprocess.Popen[bytes] | None":
        return self._pipe.process if self._pipe else None

    def warm_up(self) -> None:
        """Start it early: its imports take seconds, which can pass while a person reads the first page."""
        if not self._pipe:
            self._living()

    def send(
        self, command: Callable[Concatenate[Commands, P], Awaitable[T]], *args: P.args, **named: P.kwargs
    ) -> T:
        """Call a method of the worker's `Commands`. Waiting for its answer holds up no other caller."""
        answer: Future[T] = self._living().ask(pickle.dumps((command, args, named)))
        try:
            return answer.result(ANSWER_WITHIN_S)
        except TimeoutError:
            raise NoAnswer(
                f"The worker has not answered in {ANSWER_WITHIN_S:g} s. It may still do this, "
                "so reload the page before you try again."
            ) from None

    def close(self) -> None:
        if self._pipe:
            self._pipe.outbox.put(None)
            self._pipe.process.wait()

    def _living(self) -> "_Pipe":
        with self._lock:
            if self._pipe is None or self._pipe.ended or self._pipe.process.poll() is not None:
                self._pipe = _Pipe()
            return self._pipe


class _Pipe:
    """One worker process. Threads write and read for everyone, since either can block while it is stuck."""

    def __init__(self) -> None:
        # -P keeps the working folder off the path, where a user's file could shadow a library.
        command = [sys.executable, "-P", "-m", "bakeoff.evals.service.worker.process"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.outbox: SimpleQueue[tuple[int, bytes] | None] = SimpleQueue()
        self.ended = False
        self._numbers = count()
        self._waiting: dict[int, Future[Any]] = {}
        self._lock = threading.Lock()
        for work in (self._write, self._read):
            threading.Thread(target=work, daemon=True).start()

    def ask(self, request: bytes) -> Future[Any]:
        with self._lock:
            if self.ended:
                raise InputError(ENDED)
            number = next(self._numbers)
            answer = self._waiting[number] = Future()
        self.outbox.put((number, request))
        return answer

    def _write(self) -> None:
        assert self.process.stdin
        with suppress(OSError), self.process.stdin as requests:
            for request in iter(self.outbox.get, None):
                pickle.dump(request, requests)
                requests.flush()

    def _read(self) -> None:
        assert self.process.stdout
        try:
            with suppress(EOFError, pickle.UnpicklingError), self.process.stdout as replies:
                while True:
                    number, error, result = pickle.load(replies)
                    if error is None:
                        self._waiting.pop(number).set_result(result)
                    else:
                        self._waiting.pop(number).set_exception(InputError(error))
        finally:
            with self._lock:
                self.ended = True
            self.outbox.put(None)
            for answer in self._waiting.values():
                answer.set_exception(InputError(ENDED))


def status_of(worker: Worker, id: str) -> JobStatus:
    """Ask the worker for a job's status. A job that it has lost counts as finished."""
    try:
        found = worker.send(Commands.status, id)
    except NoAnswer:
        return JobStatus("Waiting for the worker")
    except InputError:
        found = None
    return found or JobStatus(finished=True, error=ENDED)
