"""A tool as data, whether it came from a function, a file or a server, and the settings for offering it."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

SEARCH_RESULT = "search_result"


@dataclass(frozen=True)
class Definition:
    name: str
    description: str
    # A JSON schema.
    parameters: dict[str, Any]
    # The specialist that it belongs to, if its source says.
    domain: str = ""
    # None for a tool that is only described.
    run: Callable[[dict[str, Any]], Awaitable[str]] | None = None

    @property
    def summary(self) -> str:
        return f"{self.name}: {self.description}"


class ToolOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    # How many tools are on offer; by default, all of the case's.
    tools: int | None = Field(default=None, ge=1)
    # How a router selects, and how many.
    select: Literal["embedding", "model"] = "embedding"
    k: int = Field(default=5, ge=1, le=50)
    embedder: str = Field(default="local", pattern=r"^(local|\w[\w-]*:.+)$")
    # A longer result is indexed and searched.
    result_chars: int = Field(default=1500, ge=500, le=100_000)


def sendable_name(name: str) -> str:
    """A tool's name as OpenAI takes it: with no dots, and at most 64 characters."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name.strip())[:64]
