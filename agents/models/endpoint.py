"""The one layer that owns timeouts, retries, concurrency and charging. The clients' own are switched off."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from random import uniform
from time import perf_counter
from typing import TypeVar
from uuid import UUID

from bakeoff.agents.models.billing import Bill, Ledger
from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.models.failures import MAX_MESSAGE, from_exception, may_be_billed
from bakeoff.agents.models.spec import CallSettings
from bakeoff.agents.runtime.context import TrialContext, current
from bakeoff.agents.runtime.errors import ProviderError, RateLimited

T = TypeVar("T")

MAX_CONCURRENCY = 64
# A longer Retry-After stops the run, which can be resumed, instead of seeming to hang.
LONGEST_WAIT_S = 300
# A request that has had no reply for this long is shown in the job's progress.
SLOW_S = 60.0
# Where a rate limit names no wait. The usual three retries outlast a limit that is counted by the minute.
RATE_LIMIT_WAITS_S = (2, 15, 50, 60)


class Endpoint:
    """One server's capacity, shared by every experiment in the process.

    `slots` is how many requests a local server really works on at once. Sending it more would bill
    its queue to the model. A hosted service has no such limit.
    """

    def __init__(self, slots: int | None = None) -> None:
        self.slots = slots
        self.trials = asyncio.Semaphore(slots or MAX_CONCURRENCY)
        self.requests = asyncio.Semaphore(slots) if slots else nullcontext()


@dataclass(frozen=True)
class Service:
    """An endpoint as one experiment uses it."""

    name: str
    endpoint: Endpoint
    settings: CallSettings
    credentials: Credentials
    # Why each call that is slow or being retried is held up, for the job's progress.
    waits: dict[object, str] = field(default_factory=dict)
    ledger: Ledger | None = None

    async def call(
        self,
        send: Callable[[], Awaitable[T]],
        run_id: UUID | None = None,
        loading_s: Callable[[T], float] = lambda reply: 0.0,
        adapt: Callable[[Exception], bool] = lambda error: False,
        bill: Bill[T] | None = None,
    ) -> T:
        """Send until it works. Only the attempt that works, less model loading, counts as the trial's time.

        `adapt` says whether it has changed what `send` sends, which is then tried at once. With a `bill`,
        each attempt passes through the ledger.
        """
        context = current()
        with context.clock.request() as request:
            if run_id:
                context.requests[run_id] = request

            began = request.asked
            timed_out_s = 0.0

            async def timed() -> T:
                nonlocal began, timed_out_s
                began = perf_counter()
                with _noted_until_counted(bill, context) as count, self._shown_if_slow():
                    try:
                        async with asyncio.timeout(self.settings.request_timeout_s):
                            return count(await send())
                    except TimeoutError:
                        timed_out_s += perf_counter() - began
                        raise

            async def once() -> T:
                async with self.endpoint.requests:
                    while True:
                        try:
                            reply = await (self.ledger.pay(bill, timed) if self.ledger and bill else timed())
                        except Exception as error:
                            if adapt(error):
                                continue
                            failure = self._read(error)
                            if not isinstance(failure, ProviderError):
                                request.served = began
                            raise failure from None
                        request.served = min(began + loading_s(reply), perf_counter())
                        return reply

            tries = 0
            try:
                while True:
                    tries += 1
                    try:
                        return await once()
                    except ProviderError as outage:
                        spent = tries > self.settings.retries or timed_out_s >= self.settings.give_up_s
                        if spent or not outage.retryable:
                            context.fail(outage)
                            raise
                        wait_s = _wait_s(outage, tries)
                        self.waits[send] = f"Waiting {wait_s:.0f} s to try again. {str(outage).rstrip('.')}."
                    await asyncio.sleep(wait_s)
            finally:
                self.waits.pop(send, None)

    @contextmanager
    def _shown_if_slow(self) -> Iterator[None]:
        request = object()

        def show() -> None:
            self.waits[request] = (
                f"{self.name} has not replied for over {SLOW_S:g} s. "
                f"A request may take up to {self.settings.request_timeout_s:.0f} s."
            )

        timer = asyncio.get_running_loop().call_later(SLOW_S, show)
        try:
            yield
        finally:
            timer.cancel()
            self.waits.pop(request, None)

    def _read(self, error: Exception) -> Exception:
        failure = from_exception(self.name, error)
        # Cleaned before it is cut, so that the cut cannot leave half a key.
        message = self.credentials.clean(str(failure))[:MAX_MESSAGE]
        if isinstance(failure, ProviderError) and (failure.retry_after or 0) > LONGEST_WAIT_S:
            return ProviderError(
                f"{self.name} asks for a wait of {failure.retry_after:.0f} s. Resume then.", fatal=True
            )
        failure.args = (message,)
        return failure


@contextmanager
def _noted_until_counted(bill: Bill[T] | None, context: TrialContext) -> Iterator[Callable[[T], T]]:
    """Keep a request among the trial's uncounted ones, unless its reply counts its tokens or it cannot be billed."""
    if not bill or bill.role == "embedding":
        yield lambda reply: reply
        return
    request = object()
    context.uncounted[request] = bill.model, bill.most

    def count(reply: T) -> T:
        if bill.used(reply).counted:
            del context.uncounted[request]
        return reply

    try:
        yield count
    except Exception as error:
        if not may_be_billed(error):
            del context.uncounted[request]
        raise


def _wait_s(failure: ProviderError, tries: int) -> float:
    if failure.retry_after is not None:
        return failure.retry_after
    # Spread out, or the calls that were refused together would come back together.
    if isinstance(failure, RateLimited):
        return RATE_LIMIT_WAITS_S[min(tries, len(RATE_LIMIT_WAITS_S)) - 1] * uniform(1, 1.25)
    return _backoff(tries)


def _backoff(tries: int) -> float:
    return min(2.0**tries / 4, 20) + uniform(0, 0.25)
