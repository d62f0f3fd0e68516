"""An agent whose builder is a context manager, as in a LangGraph project that opens an MCP session."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage

from bakeoff.agents.runtime.agent import Agent, Reply


@dataclass(frozen=True)
class OpenedAgent:
    """It is opened and closed in each trial, as LangGraph's server does for each run."""

    manager: Callable[[], Any]
    # From what the manager yields.
    adapt: Callable[[Any], Awaitable[Agent]]

    async def checked(self) -> "OpenedAgent":
        """A fault in building it then stops the run, and is not scored."""
        async with self._opened():
            return self

    async def reply(self, messages: list[BaseMessage]) -> Reply:
        async with self._opened() as agent:
            return await agent.reply(messages)

    @asynccontextmanager
    async def _opened(self) -> AsyncIterator[Agent]:
        manager = self.manager()
        async with AsyncExitStack() as stack:
            if isinstance(manager, AbstractAsyncContextManager):
                built = await stack.enter_async_context(manager)
            else:
                built = stack.enter_context(manager)
            yield await self.adapt(built)
