"""The records of a trace."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Literal

from bakeoff.agents.runtime.values import Json, Message, as_text, shorten


@dataclass(frozen=True)
class Usage:
    """Tokens as the provider counted them; None where it did not say.

    Cached tokens are part of the input, and reasoning tokens part of the output.
    """

    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    reasoning_tokens: int | None = None

    @property
    def counted(self) -> bool:
        return self.input_tokens is not None and self.output_tokens is not None

    @staticmethod
    def total(calls: Sequence["Usage"]) -> "Usage":
        # A sum that skipped an uncounted call would understate the trial.
        if not all(call.counted for call in calls):
            return Usage()
        return Usage(*(sum(getattr(call, count.name) or 0 for call in calls) for count in fields(Usage)))

    def stored(self) -> "Usage":
        return Usage(*(getattr(self, count.name) for count in fields(Usage)))


@dataclass(frozen=True)
class BilledUsage(Usage):
    """Usage, with what else decides a call's price. The store keeps that only as part of the cost."""

    # Part of the input.
    cache_write_tokens: int = 0
    tier: str = ""


@dataclass(frozen=True)
class Span:
    id: int
    parent_id: int | None
    kind: Literal["node", "model", "tool"]
    name: str
    start_s: float
    duration_s: float
    wait_s: float = 0.0
    # A model's prompt and reply, a tool's arguments and result, or a node's state and its update.
    given: Json = None
    returned: Json = None
    error: str = ""
    usage: Usage = field(default_factory=Usage)
    # The turn of the conversation in which it began.
    turn: int = 1
    # A model call that was answered from the cache. Its time and tokens are those that were recorded.
    replayed: bool = False

    @property
    def arguments(self) -> dict[str, Json] | None:
        """A tool call's arguments by name. None if they were malformed, or this is no tool call."""
        return self.given if self.kind == "tool" and isinstance(self.given, dict) else None

    @property
    def result(self) -> Json:
        """What it returned, with a message as its text."""
        return self.returned.text if isinstance(self.returned, Message) else self.returned

    @property
    def input(self) -> str:
        """`given`, written out and shortened for a person to read."""
        return shorten(as_text(self.given))

    @property
    def output(self) -> str:
        """`returned`, written out and shortened for a person to read."""
        return shorten(as_text(self.returned))
