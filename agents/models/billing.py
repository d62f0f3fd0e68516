"""What a ledger must be told about a call to a model, and how the call passes through it."""

import re
from base64 import b64decode
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, Literal, Protocol, TypeVar

from bakeoff.agents.runtime.spans import Usage
from bakeoff.agents.runtime.values import MAX_PAGES

T = TypeVar("T")

# On whose behalf a call is made.
Role = Literal["agent", "judge", "user", "teacher", "context", "embedding"]

# What a service wraps around a prompt: its chat template, and instructions for tools.
TEMPLATE_TOKENS = 500
# gpt-4o-mini counts up to about this many for an image, and most models under a tenth of it.
IMAGE_TOKENS = 50_000
PAGE_TOKENS = 10_000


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
    """The most tokens that these can make with any tokenizer, since no token is shorter than a byte."""
    return sum(len(str(part).encode(errors="replace")) for part in sent)


def most_file_tokens(file: Mapping[str, Any]) -> int:
    """The most tokens for an image or a PDF, which is charged by its tiles or pages and not by its bytes."""
    if file["type"] == "image":
        return IMAGE_TOKENS
    return PAGE_TOKENS * (pages_in(file.get("base64", "")) or MAX_PAGES)


def pages_in(pdf: str) -> int:
    """Count the pages of a PDF in base64. It is 0 for a compressed one that does not show its pages."""
    return len(re.findall(rb"/Type\s*/Page\b", b64decode(pdf)))
