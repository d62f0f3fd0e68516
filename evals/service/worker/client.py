"""The app's handle on the worker process."""

import json
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.jobs.job import JobStatus

ENDED = "The worker process ended. Try again."


class Worker:
    """Starts the worker when it is first needed, and again if it has died. Safe to share between sessions."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.process: subprocess.Popen[str] | None = None

    def warm_up(self) -> None:
        """Its imports take seconds, which can pass while a person reads the first page."""
        if self.process is None:
            with self._lock:
                self.process = self.process or _spawn()

    def send(self, command: str, credentials: Credentials, **arguments: Any) -> Any:
        servers = {name: server.model_dump() for name, server in credentials.servers.items()}
        line = json.dumps([command, dict(credentials.values), servers, arguments])
        answer = ""
        with self._lock:
            if self.process is None or self.process.poll() is not None:
                self.process = _spawn()
            assert self.process.stdin and self.process.stdout
            with suppress(BrokenPipeError):
                print(line, file=self.process.stdin, flush=True)
                answer = self.process.stdout.readline()
        reply = json.loads(answer) if answer else {"error": ENDED}
        if "error" in reply:
            raise InputError(reply["error"])
        return reply["result"]

    def close(self) -> None:
        if self.process:
            self.process.communicate()


def _spawn() -> "subprocess.Popen[str]":
    # -P keeps the working folder off the path, where a user's file could shadow a library.
    command = [sys.executable, "-P", "-m", "bakeoff.evals.service.worker.process"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def status_of(worker: Worker, id: str) -> JobStatus:
    """A job that the worker has lost counts as finished."""
    try:
        found = worker.send("status", Credentials(), id=id)
    except InputError:
        found = None
    return JobStatus(**found) if found else JobStatus(finished=True, error=ENDED)
