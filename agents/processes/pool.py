"""The processes of one agent on one model row, or of one scorer, and the rules for sharing them among trials.

A trial joins others in a process only while they are all waiting. Otherwise it gets a further process, or waits off
its clock. If a shared process dies or hangs, its trials are run again one at a time, which finds the one at fault.
"""

import asyncio
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import count
from time import perf_counter
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from bakeoff.agents.processes.code_version import Opened
from bakeoff.agents.processes.process import STOPPED, Died, Process, Services
from bakeoff.agents.processes.program import Program
from bakeoff.agents.processes.wire import Crashed
from bakeoff.agents.runtime.clock import Clock, within
from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.errors import DeadlinePassed, InputError
from bakeoff.agents.runtime.stoppable import CORES

T = TypeVar("T")

MAX_PROCESSES = 32
# Imports can be slow, however short a trial's deadline is.
LEAST_SETUP_S = 60
# How long a trial waits for a busy process before another is started.
PATIENCE_S = 0.25
# A process that is not quiet this long after a deadline is stuck.
STUCK_S = 0.5
# A trial that others held up for longer has been disturbed.
HELD_UP_S = 0.1

_seat_ids = count(1)
_pools: WeakKeyDictionary[asyncio.AbstractEventLoop, list["Pool"]] = WeakKeyDictionary()


@dataclass(eq=False)
class Seat:
    """One trial's place in a process. All its turns run there."""

    process: Process
    alone: bool
    id: int = field(default_factory=lambda: next(_seat_ids))
    # The most trials that were in the process at once.
    company: int = 1
    held_up_s: float = 0.0
    started: bool = False
    cut_short: bool = False
    died: bool = False
    # Another trial may have caused its failure, so it must be run again.
    disturbed: bool = False

    async def call(self, services: Services, function: Callable[..., Any], *arguments: Any) -> Any:
        """Await `function(*arguments)` in the child, and serve what that asks for meanwhile."""
        try:
            return await self.process.call(
                self.id, {"held_up": self._held_up, **services}, function, *arguments
            )
        except asyncio.CancelledError:
            self.cut_short = True
            raise
        except Died:
            self.died = True
            raise

    async def run(self, services: Services, function: Callable[..., Any], *arguments: Any) -> Any:
        """As `call`, for the trial's own work. No other trial joins the process until that has begun."""
        self.started = True
        return await self.call(services, function, *arguments)

    def _held_up(self, began: float, ended: float) -> None:
        self.held_up_s += current().clock.doubt(began, ended)


@dataclass(eq=False)
class _Member:
    process: Process
    seats: set[Seat] = field(default_factory=set)
    starting: "asyncio.Task[None] | None" = None
    quiet: "asyncio.Task[bool] | None" = None
    # It holds code that has overrun, and is killed when its last trial leaves.
    retired: bool = False

    @property
    def usable(self) -> bool:
        return not (self.retired or self.process.ending or self.starting)


class Pool:
    def __init__(
        self,
        program: Program,
        who: str,
        deadline_s: float,
        prepare: Callable[[Process], Awaitable[Any]] | None = None,
        *,
        nested: bool = False,
    ) -> None:
        """Make an empty pool. `prepare` readies each new process, once the user's code is loaded in it.

        A `nested` pool serves trials that hold a seat in another, so it may pass the limit sooner than wait for them.
        """
        self._nested = nested
        self.program = program
        self.who = who
        self.setup_s = max(deadline_s, LEAST_SETUP_S)
        # Each process that died with several trials in it, and whether one of them then died alone.
        self.crashes: dict[Process, bool] = {}
        self.opened: list[Opened] = []
        self._prepare = prepare
        self._members: list[_Member] = []
        self._version: str | None = None
        self._door = asyncio.Lock()
        self._changed = asyncio.Event()
        self._last_used = 0.0
        # How many trials one process may hold. It falls when they hold each other up.
        self._share = float(sys.maxsize)

    async def run(self, work: Callable[[Seat], Awaitable[T]]) -> T:
        """Do a trial's work in a seat. If a neighbour may have caused it to fail, do it again alone."""
        async with self.seat() as seat:
            result = await work(seat)
        if not seat.disturbed:
            return result
        async with self.seat(alone=True) as again:
            result = await work(again)
        if seat.died and seat.process.ending != STOPPED:
            self.crashes[seat.process] = self.crashes.get(seat.process, False) or again.died
        return result

    @asynccontextmanager
    async def seat(self, *, alone: bool = False) -> AsyncIterator[Seat]:
        """Take a seat. If its code is still running at the end, the process is killed once the others have left."""
        async with self._door:
            member = await self._find(alone)
            seat = Seat(member.process, alone)
            member.seats.add(seat)
            company = self._company(member)
            for each in company:
                each.company = max(each.company, len(company))
        try:
            yield seat
        finally:
            member.retired |= seat.cut_short or (alone and not self.program.source)
            stuck = (
                seat.cut_short and (seat.company > 1 or not self.program.source) and await _is_stuck(member)
            )
            failed = seat.died or (seat.cut_short and (stuck or seat.held_up_s > HELD_UP_S))
            seat.disturbed = failed and seat.company > 1
            await self._leave(member, seat, stuck)

    async def close(self) -> None:
        members, self._members = self._members, []
        pools = self._pools()
        pools[:] = [pool for pool in pools if pool is not self]
        starting = [member.starting for member in members if member.starting]
        for task in starting:
            task.cancel()
        await asyncio.gather(*starting, return_exceptions=True)
        await asyncio.gather(*(member.process.end(gently=not member.retired) for member in members))

    def _company(self, member: _Member) -> set[Seat]:
        """The seats that can hold up this member's. Objects in the caller's memory all share one event loop."""
        if self.program.source or any(seat.alone for seat in member.seats):
            return member.seats
        threads = [each for pool in self._pools() if not pool.program.source for each in pool._members]
        return {seat for each in threads for seat in each.seats if not seat.alone}

    async def _leave(self, member: _Member, seat: Seat, stuck: bool) -> None:
        member.seats.discard(seat)
        member.process.leave(seat.id)
        self._last_used = perf_counter()
        if seat.held_up_s > HELD_UP_S:
            self._share = min(self._share, max(1, seat.company // 2))
        else:
            self._share += 0.05
        if stuck and (loop := member.process.abandon_loop()):
            sharing = [each for pool in self._pools() for each in pool._members if each.process.loop is loop]
            await asyncio.gather(*(each.process.end() for each in sharing))
        if stuck or member.process.ending or (member.retired and not member.seats):
            await self._drop(member)
        self._changed.set()

    async def _drop(self, member: _Member, *, gently: bool = False) -> None:
        if member in self._members:
            self._members.remove(member)
            await member.process.end(gently=gently)

    async def _find(self, alone: bool) -> _Member:
        began = perf_counter()
        if alone and not self.program.source:
            await self._start(member := self._add(), apart=True)
            return member
        while True:
            self._changed.clear()
            for member in list(self._members):
                if member.starting and member.starting.done():
                    starting, member.starting = member.starting, None
                    starting.result()
                if member.process.ending and not (member.seats or member.starting):
                    await self._drop(member)
            usable = [member for member in self._members if member.usable]
            usable = [member for member in usable if not any(seat.alone for seat in member.seats)]
            for member in sorted(usable, key=lambda member: len(member.seats)):
                if not member.seats or (not alone and self._is_quiet(member)):
                    member.quiet = None
                    return member
            live = [each for each in self._members if each.usable or each.starting]
            wanted = not live or (perf_counter() - began > PATIENCE_S and self._may_grow(live))
            if wanted and await self._make_room(needed=not live):
                member = self._add()
                member.starting = asyncio.create_task(self._start(member))
                member.starting.add_done_callback(lambda _: self._changed.set())
            changed = asyncio.ensure_future(self._changed.wait())
            try:
                await asyncio.wait([changed], timeout=0.02)
            finally:
                changed.cancel()

    def _is_quiet(self, member: _Member) -> bool:
        if len(member.seats) + 1 > self._share or not all(seat.started for seat in member.seats):
            return False
        if member.quiet is None:
            member.quiet = asyncio.create_task(member.process.quiet())
            member.quiet.add_done_callback(lambda _: self._changed.set())
        return member.quiet.done() and member.quiet.result()

    def _may_grow(self, live: list[_Member]) -> bool:
        """Whether another process would help. More processes than cores would only queue for them."""
        extra = sum(max(0, len(pool._members) - 1) for pool in self._pools())
        ready = all(member.usable for member in live)
        return bool(self.program.source) and ready and len(live) < CORES and extra < CORES

    async def _make_room(self, needed: bool) -> bool:
        """Whether a process may be added. At the limit, a pool with none ends the one that has been idle longest."""
        members = [
            (pool, member) for pool in self._pools() if pool.program.source for member in pool._members
        ]
        if len(members) < MAX_PROCESSES or not self.program.source:
            return True
        idle = [
            (pool, each) for pool, each in members if not (each.seats or each.starting or pool._door.locked())
        ]
        if needed and idle:
            pool, member = min(idle, key=lambda pair: pair[0]._last_used)
            await pool._drop(member, gently=True)
            return await self._make_room(needed)
        return needed and self._nested

    def _add(self) -> _Member:
        if self not in self._pools():
            self._pools().append(self)
        self._members.append(_Member(Process(self.program, self.who, self.opened)))
        return self._members[-1]

    async def _start(self, member: _Member, *, apart: bool = False) -> None:
        async def start() -> None:
            version = await asyncio.to_thread(self.program.version) if self.program.source else None
            if (self._version or version) != version:
                raise InputError(
                    f"{self.program.reference} was edited during the run. Undo that, and resume."
                )
            self._version = version
            await member.process.start(apart=apart)
            if self._prepare:
                await self._prepare(member.process)

        try:
            await self.set_up(start())
        except BaseException:
            await member.process.end()
            raise

    async def set_up(self, work: Any) -> Any:
        """Await work that loads or builds the user's code. Its failure stops the run, and is not scored."""
        name = self.program.reference
        try:
            return await within(self.setup_s, Clock(), work, f"Setting up {name}")
        except DeadlinePassed as error:
            raise InputError(f"{error} If it needs longer, raise the deadline.") from None
        except (Crashed, Died) as error:
            raise InputError(f"{name} failed:\n{error}") from None

    @staticmethod
    def _pools() -> list["Pool"]:
        return _pools.setdefault(asyncio.get_running_loop(), [])


async def _is_stuck(member: _Member) -> bool:
    quiet = asyncio.ensure_future(member.process.quiet())
    try:
        return not ((await asyncio.wait([quiet], timeout=STUCK_S))[0] and quiet.result())
    finally:
        quiet.cancel()
