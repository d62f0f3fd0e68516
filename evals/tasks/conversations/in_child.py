"""In a child process: make a suite's own environment, call its tools, and watch its state."""

import asyncio
import inspect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from math import inf
from time import perf_counter
from typing import Any

from langchain_core.tools import BaseTool, tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import ValidationError

from bakeoff.agents.processes.child import link
from bakeoff.agents.runtime.context import TrialContext
from bakeoff.agents.runtime.recording import Recorder
from bakeoff.agents.runtime.values import Json, as_text
from bakeoff.agents.tools.calling import bad_arguments
from bakeoff.evals.tasks.conversations.changes import Changes, Watch


class _Instance:
    def __init__(self) -> None:
        # All its plain code runs on one thread, as a SQLite connection demands, and holds up no other trial.
        self.thread = ThreadPoolExecutor(1)
        self.made: Any = None
        self.tools: dict[str, BaseTool] = {}
        self.watch = Watch(None)

    async def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        with TrialContext().active():
            work = partial(copy_context().run, function, *arguments)
            result = await asyncio.get_running_loop().run_in_executor(self.thread, work)
            return await result if inspect.isawaitable(result) else result

    def use(self, name: str, arguments: dict[str, Any]) -> Any:
        used = self.tools[name]
        is_async = getattr(used, "coroutine", type(used)._arun is not BaseTool._arun)
        return used.ainvoke(arguments) if is_async else used.invoke(arguments)


async def start(key: str, inputs: dict[str, Any]) -> tuple[list[dict[str, Any]], str]:
    """Returns its tools, as OpenAI describes them, and a fingerprint of its state."""
    make = link().child.found
    it = link().kept[key] = _Instance()
    it.made = await it.run(
        partial(make, inputs=inputs) if "inputs" in inspect.signature(make).parameters else make
    )
    tools = await it.run(_tools_of, it.made)
    it.tools = {each.name: each for each in tools}
    it.watch = await it.run(Watch, await it.run(it.made.state))
    return [convert_to_openai_tool(each)["function"] for each in tools], it.watch.start_id


def _tools_of(made: Any) -> list[BaseTool]:
    if not (
        isinstance(getattr(made, "tools", None), list | tuple) and callable(getattr(made, "state", None))
    ):
        raise TypeError("An environment needs a list called tools, and a method called state.")
    return [
        it if isinstance(it, BaseTool) else tool(description=inspect.getdoc(it) or it.__name__)(it)
        for it in made.tools
    ]


async def call(key: str, name: str, arguments: dict[str, Any]) -> tuple[str, bool, float]:
    """Returns the result or the error as text, whether it is an error, and the seconds that it took."""
    it: _Instance = link().kept[key]
    began = perf_counter()
    try:
        result: Json = Recorder().plain(await it.run(it.use, name, arguments), inf)
    except Exception as error:
        why = bad_arguments(error) if isinstance(error, ValidationError) else str(error)
        return why or type(error).__name__, True, perf_counter() - began
    return as_text(result), False, perf_counter() - began


async def changes(key: str) -> Changes:
    it: _Instance = link().kept[key]
    found: Changes = await it.run(it.watch.changes, await it.run(it.made.state))
    return found


async def close(key: str) -> None:
    it: _Instance = link().kept.pop(key, None) or _Instance()
    try:
        if hasattr(it.made, "close"):
            await it.run(it.made.close)
    finally:
        it.thread.shutdown(wait=False)
        # Its tools and it refer to each other, so a large state would otherwise wait for the collector.
        vars(it).clear()
