"""The parent's side of one child: start it, call into it, serve its calls, and end it."""

import asyncio
import inspect
import pickle
import secrets
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from bakeoff.agents.processes import child, keeper
from bakeoff.agents.processes.child_loop import ChildLoop
from bakeoff.agents.processes.code_version import Opened
from bakeoff.agents.processes.program import Program
from bakeoff.agents.processes.wire import HOST, LENGTH, Packet, pack
from bakeoff.agents.runtime.errors import TrialEnded

# How long a child gets for its exit handlers at the end of a run.
LEAVING_S = 2.0
# The ending of one that Bakeoff itself has ended.
STOPPED = "was stopped"

# By name, what a child may ask of the parent. Each is a plain or an async function.
Services = Mapping[str, Callable[..., Any]]
_Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]
# The loop of the objects given to the Python API, which lasts from run to run, as their clients do.
_callers_loop: list[ChildLoop] = []


class Died(TrialEnded):
    """The child ended while a call was under way. The message says how."""


@dataclass
class _Call:
    """A call into the child. What the child asks meanwhile runs in the caller's context, and ends with the call."""

    services: Services
    context: Context = field(default_factory=copy_context)
    serving: dict[int, "asyncio.Task[None]"] = field(default_factory=dict)


class Process:
    """One child process. An object given to the Python API has a thread instead, which can only be abandoned."""

    def __init__(self, program: Program, who: str, opened: list[Opened]) -> None:
        self._opened = opened
        self.program = program
        self.who = who
        # How it ended. Empty while it lives.
        self.ending = ""
        self._answers: dict[int, asyncio.Future[Any]] = {}
        self._calls: dict[int, _Call] = {}
        self._ids = count(1)
        self._ends: dict[str, _Streams] = {}
        self._reading: asyncio.Task[None] | None = None
        self.loop: ChildLoop | None = None

    async def start(self, *, apart: bool = False) -> None:
        """Start it and load the user's code. With `apart`, a thread shares its loop with no other."""
        token = secrets.token_hex(16)
        roles = {f"{token} {role}\n".encode(): role for role in ("child", "keeper")}
        arrived = asyncio.Event()

        async def admit(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with suppress(OSError, ValueError):
                if (role := roles.pop(await reader.readline(), "")) and not self.ending:
                    self._ends[role] = reader, writer
                    return arrived.set()
            return writer.close()

        server = await asyncio.start_server(admit, HOST, 0)
        try:
            port = server.sockets[0].getsockname()[1]
            if self.program.source is None:
                self._start_thread(port, token, apart)
                await arrived.wait()
                self._reading = asyncio.create_task(self._read(None), context=Context())
                return
            await self._start_child(port, token, arrived)
        finally:
            server.close()
        await self.load(child.load, self.program.source)

    async def _start_child(self, port: int, token: str, arrived: asyncio.Event) -> None:
        program = self.program
        request = {"port": port, "token": token, "python": program.python, "folder": program.working_folder}
        request |= {"variables": dict(program.variables), "path": program.path}
        launcher = await asyncio.to_thread(keeper.launch, request)
        ending = None
        while not (ending and "child" in self._ends):
            if ending.done() if ending else launcher.poll():
                raise Died(f"{self.who}'s process {ending.result() if ending else 'could not be started'}.")
            with suppress(TimeoutError):
                await asyncio.wait_for(arrived.wait(), 0.1)
            arrived.clear()
            if not ending and "keeper" in self._ends:
                ending = asyncio.create_task(self._hear_keeper(), context=Context())
        self._reading = asyncio.create_task(self._read(ending), context=Context())

    def _start_thread(self, port: int, token: str, apart: bool) -> None:
        if not apart and not _callers_loop:
            _callers_loop.append(ChildLoop(time.thread_time))
        loop = self.loop = ChildLoop(time.thread_time) if apart else _callers_loop[0]

        def serve() -> None:
            served = child.Child(port, token, loop)
            served.found = self.program.given
            served.serve()

        threading.Thread(target=serve, name="bakeoff-link", daemon=True).start()

    async def load(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Run `function(child, *arguments)` on the child's main thread, where imports expect to be."""
        return await self._ask("load", 0, function, arguments)

    async def call(self, seat: int, services: Services, function: Callable[..., Any], *arguments: Any) -> Any:
        """Await `function(*arguments)` in the child. It is one of Bakeoff's own, and crosses by name."""
        call = self._calls[seat] = _Call(services)
        try:
            return await self._ask("call", seat, function, arguments)
        finally:
            del self._calls[seat]
            await _cancel(list(call.serving.values()))

    def serve_strays(self, services: Services) -> None:
        """Use these services for calls from a thread that belongs to no trial."""
        self._calls.setdefault(0, _Call(services, Context())).services = services

    async def quiet(self) -> bool:
        """Returns once its code is only waiting. False if it dies first."""
        with suppress(Died):
            await self._ask("call", 0, child.quiet, ())
        return not self.ending

    def leave(self, seat: int) -> None:
        self._send("leave", 0, seat)

    def abandon_loop(self) -> ChildLoop | None:
        """Give up a stuck thread's loop, and return it. Later threads get a new one."""
        if self.loop in _callers_loop:
            _callers_loop.clear()
        return self.loop

    async def end(self, *, gently: bool = False) -> None:
        """Kill it with its descendants. `gently` first lets its exit handlers run."""
        self.ending = self.ending or STOPPED
        reading = [self._reading] if self._reading else []
        try:
            if gently and reading and not reading[0].done() and "keeper" in self._ends:
                # The keeper notes the child's descendants, and then `_hear_keeper` hangs up on the child.
                self._ends["keeper"][1].write(b"\n")
                await asyncio.wait(reading, timeout=LEAVING_S)
            if reading and not reading[0].done() and "keeper" in self._ends:
                with suppress(OSError, RuntimeError):
                    self._ends["keeper"][1].write_eof()
                await asyncio.wait(reading, timeout=LEAVING_S)
        finally:
            for _, writer in self._ends.values():
                writer.close()
            await _cancel([*reading, *(self._calls[0].serving.values() if 0 in self._calls else ())])

    async def _ask(self, kind: Any, seat: int, function: Callable[..., Any], arguments: Any) -> Any:
        if self.ending:
            raise Died(f"{self.who}'s process {self.ending}.")
        id = next(self._ids)
        answer = self._answers[id] = asyncio.get_running_loop().create_future()
        try:
            self._send(kind, id, seat, (function, arguments))
            return await answer
        except asyncio.CancelledError:
            self._send("cancel", id, seat)
            raise
        finally:
            del self._answers[id]

    def _send(self, kind: Any, id: int, seat: int, value: Any = None) -> None:
        writer = self._ends["child"][1]
        if not (self.ending or writer.is_closing()):
            writer.write(Packet(kind, id, seat, pack(value, plain_only=bool(self.program.python))).frame())

    async def _hear_keeper(self) -> str:
        """How the child ended."""
        with suppress(OSError):
            while (said := await self._ends["keeper"][0].readline()) == b"\n":
                self._ends["child"][1].close()
            return said.decode() or "ended"
        return "ended"

    async def _read(self, ending: "asyncio.Task[str] | None") -> None:
        reader = self._ends["child"][0]
        try:
            with suppress(OSError, EOFError):
                while True:
                    (length,) = LENGTH.unpack(await reader.readexactly(LENGTH.size))
                    self._take(Packet(*pickle.loads(await reader.readexactly(length))))
            how = await ending if ending else "ended"
            self.ending = self.ending or how
        finally:
            self.ending = self.ending or STOPPED
            for answer in self._answers.values():
                if not answer.done():
                    answer.set_exception(Died(f"{self.who}'s process {self.ending}."))

    def _take(self, packet: Packet) -> None:
        kind, id, seat, body = packet
        call = self._calls.get(seat)
        if kind in ("result", "error"):
            if (answer := self._answers.get(id)) and not answer.done():
                self._settle(answer, kind, body)
        elif kind == "opened":
            self._opened.append(pickle.loads(body))
        elif call is None:
            if kind == "call":
                self._send("error", id, seat, TrialEnded("The trial has ended."))
        elif kind == "cancel":
            if task := call.serving.get(id):
                task.cancel()
        elif kind == "note":
            # A value that the trace cannot hold must not end the trials that share the process.
            with suppress(Exception):
                name, arguments = pickle.loads(body)
                call.context.copy().run(call.services[name], *arguments)
        else:
            call.serving[id] = asyncio.create_task(self._serve(call, packet), context=call.context.copy())
            call.serving[id].add_done_callback(lambda task: self._served(call, packet, task))

    def _settle(self, answer: "asyncio.Future[Any]", kind: str, body: bytes) -> None:
        try:
            value = pickle.loads(body)
        except Exception as error:
            kind, value = "error", TrialEnded(f"What the code returned could not be read: {error!r}")
        if kind == "result":
            answer.set_result(value)
        else:
            value.args = (self.program.clean(str(value)),)
            answer.set_exception(value)

    async def _serve(self, call: _Call, packet: Packet) -> None:
        try:
            name, arguments = pickle.loads(packet.body)
            result = call.services[name](*arguments)
            self._send(
                "result", packet.id, packet.seat, await result if inspect.isawaitable(result) else result
            )
        except Exception as error:
            self._send("error", packet.id, packet.seat, error)

    def _served(self, call: _Call, packet: Packet, task: "asyncio.Task[None]") -> None:
        del call.serving[packet.id]
        if task.cancelled():
            self._send("error", packet.id, packet.seat, TrialEnded("The trial has ended."))


async def _cancel(tasks: list["asyncio.Task[None]"]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
