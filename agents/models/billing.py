"""What a ledger must be told about a call to a model, and how the call passes through it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Generic, Literal, Protocol, TypeVar

from bakeoff.agents.runtime.spans import Usage

T = TypeVar("T")

# On whose behalf a call is made.
Role = Literal["agent", "judge", "teacher", "context", "embedding"]

# What a service wraps around a prompt: its chat template, and instructions for tools.
TEMPLATE_TOKENS = 500


@dataclass(frozen=True)
class Bill(Generic[T]):
    role: Role
    model: str
    # The most tokens that the call can use. It is worked out only if the model has a price.
    most: Callable[[], Usage]
    # The tokens that a reply says it used.
    used: Callable[[T], Usage] = lambda reply: Usage()


class Ledger(Protocol):
    async def pay(self, bill: Bill[T], send: Callable[[], Awaitable[T]]) -> T:
        """Send one request and charge for it. It may wait for room under a cap, or raise CapReached."""


def most_tokens(*sent: object) -> int:
    """An upper bound that holds for every tokenizer, since no token is shorter than a byte."""
    return sum(len(str(part).encode(errors="replace")) for part in sent)
