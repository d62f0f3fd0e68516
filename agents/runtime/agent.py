"""All that the runner knows of an agent."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from langchain_core.messages import BaseMessage

from bakeoff.agents.runtime.values import Json


@dataclass(frozen=True)
class Reply:
    text: str
    # A tool's result can stand as the reply, and may then look like a call.
    from_tool: bool = False
    # With no text: where the adapter looked for it, and what it found instead.
    why_empty: str = ""
    # The answer as plain JSON, if it was more than text.
    output: Json = None
    # The agent's own messages of this turn, if it keeps any. Otherwise its tool calls are taken from the trace.
    messages: tuple[BaseMessage, ...] = ()


@runtime_checkable
class Agent(Protocol):
    async def reply(self, messages: list[BaseMessage]) -> Reply:
        """Answer the last message. It is called once a turn, with the whole conversation so far.

        Model and tool calls become spans, and `current().record` takes events.
        """
