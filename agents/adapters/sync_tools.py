"""Let a user's synchronous code call the suite's tools, which are asynchronous."""

import asyncio
from collections.abc import Callable, Iterable
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool

from bakeoff.agents.runtime.errors import TrialEnded


def allow_sync(tools: Iterable[BaseTool]) -> None:
    """Call it on the loop that the agent will run on."""
    for tool in tools:
        if isinstance(tool, StructuredTool) and tool.coroutine and not tool.func:
            tool.func = _blocking(tool.coroutine, asyncio.get_running_loop())


def _blocking(work: Callable[..., Any], loop: asyncio.AbstractEventLoop) -> Callable[..., Any]:
    def call(*given: Any, **named: Any) -> Any:
        if asyncio._get_running_loop() is loop:
            raise TrialEnded("In async code, call a tool with `await tool.ainvoke(...)`.")
        return asyncio.run_coroutine_threadsafe(work(*given, **named), loop).result()

    return call
