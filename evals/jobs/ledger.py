"""The one place that every paid call passes.

The most that a call can cost is set aside in the store before it is sent, and replaced by its real cost when it
ends. A call is sent only while what is spent and set aside is under every limit, so a limit is passed by at most
one call, however many jobs share it and however they end.
"""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import TypeVar

from bakeoff.agents.models.billing import Bill
from bakeoff.agents.models.failures import may_be_billed
from bakeoff.agents.runtime.errors import CapReached, ProviderError
from bakeoff.agents.runtime.spans import Usage
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.pricing import call_cost, prices_of
from bakeoff.evals.records.settings import Price
from bakeoff.evals.storage.database import StoreError
from bakeoff.evals.storage.spending import Allowance
from bakeoff.evals.storage.store import Store

T = TypeVar("T")

# Ended calls are priced and stored this much later, which keeps that work out of their trials' latency.
SETTLE_AFTER_S = 0.05


@dataclass(frozen=True)
class Account:
    """Who pays for a job's calls, and within what limits."""

    payer: str
    prices: Mapping[str, Price]
    cap_usd: float | None = None
    # Other payers whose spending counts towards the same cap.
    shares_cap_with: tuple[str, ...] = ()
    allowance: Allowance | None = None

    @classmethod
    def of(cls, payer: str, plan: Plan | None) -> "Account":
        return cls(payer, prices_of(plan), plan.max_cost_usd if plan else None)


class Ledger:
    def __init__(self, store: Store, account: Account) -> None:
        self.account = account
        self._store = store
        self._id = f"ledger-{secrets.token_hex(6)}"
        # Held while any of its calls may be under way, so that others can tell them from a dead process's.
        self._lease: ExitStack | None = None
        self._queue = asyncio.Lock()
        self._call_ended = asyncio.Event()
        # By hold: the model, the tokens used (None if nothing can have been billed) and what was set aside.
        self._ended: dict[int, tuple[str, Usage | None, float]] = {}
        self._settling: asyncio.Task[None] | None = None
        # By model, its dearest call that cost more than was set aside, as a linked image can.
        self._underestimated: dict[str, float] = {}

    async def pay(self, bill: Bill[T], send: Callable[[], Awaitable[T]]) -> T:
        """Send one request and charge for it. It may wait for room under a limit, or raise CapReached."""
        allowance = (
            self.account.allowance
            if self.account.allowance and self.account.allowance.covers(bill.model)
            else None
        )
        rate = call_cost(bill.model, Usage(1, 1), self.account.prices)
        if rate is None and (allowance or self.account.cap_usd):
            raise CapReached(f"A spending limit cannot be kept, since {bill.model} has no price.")
        if not rate:
            return await send()
        usd = call_cost(bill.model, bill.most(), self.account.prices) or 0.0
        usd = max(usd, self._underestimated.get(bill.model, 0.0))
        hold = await self._admit(allowance, bill.role, usd)
        used: Usage | None = Usage()
        try:
            reply = await send()
            used = bill.used(reply)
            return reply
        except Exception as error:
            used = used if may_be_billed(error) else None
            raise
        finally:
            self._ended[hold] = bill.model, used, usd
            self._call_ended.set()
            if not self._settling or self._settling.done():
                self._settling = asyncio.create_task(self._settle_soon())

    async def wait_for_room(self) -> None:
        """Wait for room under the limits, before work that a refused call would waste. Raises CapReached."""
        if self.account.cap_usd or self.account.allowance:
            await self._admit(self.account.allowance)

    async def close(self) -> None:
        """Charge the calls that have ended. Any that cannot be stored stay set aside, for the next ledger to charge."""
        if not self._lease:
            return
        if self._settling:
            self._settling.cancel()
        try:
            # Calls that were only just cancelled need a moment to end.
            await self._settle_soon(0.01)
        finally:
            self._lease.close()
            self._store.forget_lease(self._id)
            self._lease = None

    async def _admit(self, allowance: Allowance | None, role: str = "", usd: float = 0.0) -> int:
        """Wait in turn for room, then set `usd` aside. It refuses only once the calls under way have ended."""
        store = self._store
        payer = self.account.payer
        borrower = allowance.owner if allowance else ""
        async with self._queue:
            while True:
                try:
                    await store.database.wait_until_free()
                    with store.database.write():
                        self._settle()
                        if not self._lease or self._full(allowance):
                            self._lease = self._lease or store.lease(self._id)
                            self._charge_the_dead()
                        full = self._full(allowance)
                        if not full:
                            return store.spending.hold(self._id, payer, role, borrower, usd) if role else 0
                except StoreError as error:
                    raise ProviderError(str(error), fatal=True) from None
                if reached := [why for why, held_usd in full.items() if not held_usd]:
                    raise CapReached(reached[0])
                self._call_ended.clear()
                # Another job's calls may be what is in the way.
                with suppress(TimeoutError):
                    async with asyncio.timeout(0.2):
                        await self._call_ended.wait()

    def _full(self, allowance: Allowance | None) -> dict[str, float]:
        """The limits that leave no room: what to say of each, and how much is only set aside under it."""
        account = self.account
        limits = allowance.limits(self._store.spending) if allowance else []
        if cap := account.cap_usd:
            balance = self._store.spending.balance([account.payer, *account.shares_cap_with])
            limits.append((balance, cap, f"Stopped at the spending cap of ${cap:g}. Raise it to resume."))
        return {why: balance.held_usd for balance, limit, why in limits if sum(balance) >= limit}

    def _settle(self) -> None:
        with self._store.database.write():
            for hold, (model, used, held_usd) in self._ended.items():
                usd = call_cost(model, used, self.account.prices) if used else 0.0
                self._store.spending.settle(hold, usd)
                if usd and usd > held_usd:
                    self._underestimated[model] = max(usd, self._underestimated.get(model, 0.0))
        self._ended.clear()

    async def _settle_soon(self, after_s: float = SETTLE_AFTER_S) -> None:
        await asyncio.sleep(after_s)
        # A later call's transaction may have settled them.
        if self._ended:
            with suppress(StoreError):
                await self._store.database.wait_until_free()
                self._settle()

    def _charge_the_dead(self) -> None:
        """Charge what killed processes had set aside, since their calls may all have been billed."""
        holds = self._store.spending.holds()
        dead = {holder for holder in {*holds.values()} - {self._id} if not self._store.is_leased(holder)}
        for hold, holder in holds.items():
            if holder in dead:
                self._store.spending.settle(hold, None)
                self._store.forget_lease(holder)
