"""Hold each tool call until a person approves it, edits its arguments or refuses it."""

import asyncio
import inspect
import json
from collections.abc import Awaitable, Callable
from copy import copy
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, ToolException
from pydantic import SkipValidation

from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.tools.toolbox import REFUSED, Toolbox

# The tag on a tool's run once a person has decided on it.
DECIDED = "decided"

Arguments = dict[str, Any]


@dataclass(frozen=True)
class Held:
    tool: str
    arguments: Arguments
    # The arguments to run it with, or None for a refusal.
    decision: "asyncio.Future[Arguments | None]"
    # A method has no schema to check an edit against, and no model to tell that it was wrong.
    only_text: bool


class Approvals:
    """One turn's held calls. The graph waits in place: `interrupt` would run the node's earlier calls again."""

    def __init__(self) -> None:
        self.held: dict[str, Held] = {}
        self.decided: list[str] = []

    def guarding(self, tools: Toolbox) -> Toolbox:
        """A copy of the toolbox whose calls wait. Its tools use the original's methods, so no call is held twice."""
        guarded = copy(tools)
        guarded[:] = map(self._tool, tools)
        for name, (tool, refusal) in tools.pausable.items():
            setattr(guarded, name, self._method(getattr(tools, name), tool, refusal))
        if only := getattr(tools, "only", None):
            vars(guarded)["only"] = lambda names: self.guarding(only(names))
        return guarded

    def decide(self, id: str, arguments: Arguments | None) -> None:
        held = self.held.get(id)
        if held is None or held.decision.done():
            raise InputError("That call is no longer waiting.")
        if arguments is not None and held.only_text:
            texts = {name for name, value in arguments.items() if isinstance(value, str)}
            if not texts == set(arguments) == set(held.arguments):
                raise InputError(f"{held.tool} takes exactly these, as text: {', '.join(held.arguments)}.")
        self.held.pop(id).decision.set_result(arguments)
        verb = "Refused" if arguments is None else "Approved" if arguments == held.arguments else "Edited"
        self.decided.append(
            f"{verb} {held.tool}({_json(held.arguments if arguments is None else arguments)})"
        )

    async def _ask(self, tool: str, arguments: Arguments, only_text: bool = False) -> Arguments | None:
        id = uuid4().hex
        held = self.held[id] = Held(tool, arguments, asyncio.Future(), only_text)
        try:
            # A request that is never served stops the trial's clock, and with it the deadline.
            with current().clock.request():
                return await held.decision
        finally:
            self.held.pop(id, None)

    def _tool(self, tool: BaseTool) -> BaseTool:
        same = ("name", "description", "args_schema", "return_direct", "tags")
        return _Guarded(inner=tool, ask=self._ask, **{name: getattr(tool, name) for name in same})

    def _method(
        self, method: Callable[..., Awaitable[Any]], tool: str, refusal: Callable[[], Any]
    ) -> Callable[..., Awaitable[Any]]:
        async def guarded(*given: Any, **named: Any) -> Any:
            asked = inspect.signature(method).bind(*given, **named).arguments
            arguments = await self._ask(tool, asked, only_text=True)
            return refusal() if arguments is None else await method(**arguments)

        return guarded


class _Guarded(BaseTool):
    inner: BaseTool
    ask: SkipValidation[Callable[[str, Arguments], Awaitable[Arguments | None]]]
    handle_tool_error: bool = True

    async def arun(self, tool_input: str | Arguments, *given: Any, **run: Any) -> Any:
        asked = tool_input if isinstance(tool_input, dict) else dict.fromkeys(list(self.args)[:1], tool_input)
        arguments = await self.ask(self.name, asked)
        run["tags"] = [*(run.get("tags") or ()), DECIDED]
        if arguments is None:
            # Run as a call that fails, so that the trace shows it and the model reads why.
            return await super().arun(asked, *given, **run)
        result = await self.inner.arun(arguments, *given, **run)
        if arguments == asked or not isinstance(result, ToolMessage):
            return result
        # Otherwise the model would take this for the result of the call that it wrote.
        note = f"[The user changed the arguments to {_json(arguments)}]"
        return result.model_copy(update={"content": f"{result.text}\n{note}"})

    def _run(self, /, **arguments: Any) -> str:
        raise NotImplementedError("Call this tool with `await tool.ainvoke(...)`.")

    async def _arun(self, /, **arguments: Any) -> str:
        raise ToolException(REFUSED)


def _json(arguments: Arguments) -> str:
    return json.dumps(arguments, ensure_ascii=False)
