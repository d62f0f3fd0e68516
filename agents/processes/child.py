"""The child's side: load a user's code, answer the parent's calls, and put its own calls to the parent."""

import asyncio
import atexit
import os
import pickle
import socket
import sys
import threading
import time
import traceback
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from contextvars import Context, ContextVar
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from bakeoff.agents.processes.child_loop import ChildLoop
from bakeoff.agents.processes.code_version import report_files
from bakeoff.agents.processes.loading import Source, own_traceback
from bakeoff.agents.processes.wire import HOST, LENGTH, Crashed, Packet, pack
from bakeoff.agents.runtime.errors import KnownError, TrialEnded


@dataclass(eq=False)
class Link:
    """One seat's way to the parent."""

    child: "Child"
    seat: int
    # What lasts from one of the seat's calls to the next.
    kept: dict[str, Any] = field(default_factory=dict)

    def ask(self, name: str, *arguments: Any) -> "Future[Any]":
        return self.child.ask(self.seat, name, arguments)

    async def call(self, name: str, *arguments: Any) -> Any:
        return await asyncio.wrap_future(self.ask(name, *arguments))

    def note(self, name: str, *arguments: Any) -> None:
        self.child.send("note", 0, self.seat, (name, arguments))


LINK: ContextVar[Link | None] = ContextVar("link", default=None)


def link() -> Link:
    found = LINK.get()
    if found is None:
        raise TrialEnded("This was called outside any trial, from a thread that no trial started.")
    return found


class Child:
    def __init__(self, port: int, token: str, loop: ChildLoop, *, foreign: bool = False) -> None:
        self.loop = loop
        # The user's object, the module that holds it, and what adapters make of it.
        self.found: Any = None
        self.module: Any = None
        self.kept: dict[str, Any] = {}
        self._foreign = foreign
        self._pid = os.getpid()
        self._links: dict[int, Link] = {}
        self._asked: dict[int, Future[Any]] = {}
        self._running: dict[int, Future[Any]] = {}
        self._ids = count(1)
        self._sending = threading.Lock()
        self._socket = socket.create_connection((HOST, port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.sendall(f"{token} child\n".encode())

    def send(self, kind: Any, id: int, seat: int, value: Any = None) -> None:
        if os.getpid() != self._pid:
            if kind == "call":
                raise TrialEnded(
                    "The model and the tools cannot be called from a process that the agent forks."
                )
            return
        frame = Packet(kind, id, seat, pack(value, plain_only=self._foreign)).frame()
        with self._sending, suppress(OSError):
            self._socket.sendall(frame)

    def ask(self, seat: int, name: str, arguments: tuple[Any, ...]) -> "Future[Any]":
        id = next(self._ids)
        answer = self._asked[id] = Future()
        answer.add_done_callback(lambda _: self.send("cancel", id, seat) if answer.cancelled() else None)
        if self._socket.fileno() < 0:
            raise TrialEnded("The trial has ended.")
        self.send("call", id, seat, (name, arguments))
        return answer

    def serve(self) -> None:
        """Answer the parent's calls until it hangs up."""
        with self._socket, self._socket.makefile("rb") as incoming, suppress(OSError, EOFError):
            while len(head := incoming.read(LENGTH.size)) == LENGTH.size:
                self._take(Packet(*pickle.loads(incoming.read(*LENGTH.unpack(head)))))
        for future in (*self._running.values(), *self._asked.values()):
            future.cancel()

    def _take(self, packet: Packet) -> None:
        kind, id, seat, body = packet
        if kind in ("result", "error"):
            _settle(self._asked.pop(id), kind, body)
        elif kind == "cancel":
            self._running.get(id, Future()).cancel()
        elif kind == "leave":
            self._links.pop(seat, None)
        elif kind == "load":
            try:
                function, arguments = pickle.loads(body)
                self.send("result", id, seat, function(self, *arguments))
            except BaseException as error:
                self.send("error", id, seat, crossing(error))
        else:
            context = Context()
            context.run(LINK.set, self._links.setdefault(seat, Link(self, seat)))
            running = context.run(asyncio.run_coroutine_threadsafe, self._answer(packet), self.loop.loop)
            self._running[id] = running
            running.add_done_callback(lambda _: self._running.pop(id))

    async def _answer(self, packet: Packet) -> None:
        _, id, seat, body = packet
        try:
            function, arguments = pickle.loads(body)
            with self.loop.timing(link().note if seat else None):
                result = await function(*arguments)
            self.send("result", id, seat, result)
        except BaseException as error:
            self.send("error", id, seat, crossing(error))


def _settle(answer: "Future[Any]", kind: str, body: bytes) -> None:
    with suppress(InvalidStateError):
        try:
            value = pickle.loads(body)
        except Exception as error:
            kind, value = "error", error
        (answer.set_result if kind == "result" else answer.set_exception)(value)


def crossing(error: BaseException) -> BaseException:
    """An exception as the parent is told it."""
    if isinstance(error, TrialEnded | KnownError):
        return error
    crashed = Crashed(own_traceback(error))
    crashed.whole = "".join(traceback.format_exception(error))
    return crashed


def load(child: Child, source: Source) -> None:
    report_files(source, lambda file: child.send("opened", 0, 0, file))
    child.module, child.found = source.load()


async def quiet() -> None:
    await link().child.loop.quiet()


def main(request: dict[str, Any]) -> None:
    """Take on the folder, variables and module path that the parent asks for, and serve it."""
    os.environ.clear()
    os.environ.update(request["variables"])
    os.chdir(request["folder"])
    sys.path[:] = request["path"] or sys.path
    sys.argv[1:] = []
    sys.stdin = open(os.devnull)  # noqa: PTH123, SIM115
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    if hasattr(time, "tzset"):
        time.tzset()
    try:
        Child(request["port"], request["token"], ChildLoop(), foreign=bool(request["python"])).serve()
        # Tracing libraries send what they hold now. Threads are not waited for, since one may never end.
        atexit._run_exitfuncs()
        sys.stdout.flush()
    finally:
        os._exit(0)
