"""The batch runner: many pieces of work at once, with one way to stop and to give up.

Each piece stores its own result, so a batch is resumed by running it again on what is left.
"""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from bakeoff.agents.runtime.context import together
from bakeoff.agents.runtime.errors import ModelUnavailable, ProviderError

T = TypeVar("T")

GIVE_UP_AFTER = 20


@dataclass(frozen=True)
class Queue(Generic[T]):
    """Work for one endpoint. Queues run side by side."""

    # The next piece, if there is one now. It is asked again after each result from any queue.
    take: Callable[[], T | None]
    workers: int
    # Held for each piece. It is first come, first served, so batches that share it take turns.
    slot: AbstractAsyncContextManager[Any] = field(default_factory=nullcontext)
    # Whether it is worth waiting for the slot.
    has_work: Callable[[], object] = lambda: True


@dataclass
class Batch(Generic[T]):
    """Runs `do` on each piece of work in its queues.

    `do` returns why a piece's service failed it, an empty text if it did not, or None if it needed no service. A
    service that fails too often in a row, or raises ModelUnavailable, is given up, and the others carry on. Any
    other ProviderError, such as the spending cap, ends the batch once the pieces under way have been stored.
    """

    do: Callable[[T], Awaitable[str | None]]
    # What the pieces are called, such as "trials".
    noun: str
    service_of: Callable[[T], str]
    # Told of each piece that was taken and is not done, since its service was given up.
    skip: Callable[[T], None] = lambda piece: None
    # How long each of a queue's workers starts after the one before.
    stagger_s: float = 0.0

    def __post_init__(self) -> None:
        self._ending: ProviderError | None = None
        self._failures_in_a_row: Counter[str] = Counter()
        self._given_up: dict[str, str] = {}
        self._skipped = False
        self._workers = 0
        # How many workers have found nothing to do since the last result.
        self._idle = 0
        self._changed = asyncio.Event()

    async def run(self, queues: Sequence[Queue[T]]) -> None:
        """Work through the queues. Raises ProviderError if any work is left undone."""
        self._workers = sum(queue.workers for queue in queues)
        await together(self._work(queue, place) for queue in queues for place in range(queue.workers))
        if self._ending:
            raise self._ending
        if self._skipped:
            reasons = (f"{service}: {why}" for service, why in self._given_up.items())
            raise ProviderError("\n".join(reasons), fatal=True)

    async def _work(self, queue: Queue[T], place: int) -> None:
        await asyncio.sleep(place * self.stagger_s)
        # Another queue's result can give this one more to do, so the workers all end together.
        while self._idle < self._workers:
            if await self._do_next(queue):
                # Work that never waits would keep the stop button from being seen.
                await asyncio.sleep(0)
                continue
            self._idle += 1
            if self._idle < self._workers:
                await self._changed.wait()
        self._changed.set()

    async def _do_next(self, queue: Queue[T]) -> bool:
        if self._ending or not queue.has_work():
            return False
        async with queue.slot:
            piece = None if self._ending else queue.take()
            if piece is not None:
                self._wake()
                await self._try(piece)
                self._wake()
        return piece is not None

    def _wake(self) -> None:
        self._idle = 0
        self._changed.set()
        self._changed.clear()

    async def _try(self, piece: T) -> None:
        service = self.service_of(piece)
        try:
            if service not in self._given_up:
                self._count(service, await self.do(piece))
                return
        except ModelUnavailable as error:
            self._given_up[service] = str(error)
        except ProviderError as error:
            self._ending = self._ending or error
            return
        self._skipped = True
        self.skip(piece)

    def _count(self, service: str, failure: str | None) -> None:
        if failure is not None:
            self._failures_in_a_row[service] = self._failures_in_a_row[service] + 1 if failure else 0
        if failure and self._failures_in_a_row[service] >= GIVE_UP_AFTER:
            self._given_up[service] = f"{GIVE_UP_AFTER} {self.noun} in a row failed. The last: {failure}"


async def run_each(
    pieces: Iterable[T], do: Callable[[T], Awaitable[str | None]], noun: str, service: str, at_once: int
) -> None:
    """A batch of one queue, for one service."""
    left = iter(pieces)
    skipped: list[T] = []
    batch = Batch(do, noun, lambda piece: service, skipped.append)
    await batch.run([Queue(lambda: next(left, None), at_once, has_work=lambda: not skipped)])
