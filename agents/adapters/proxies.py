"""What stands in a child for the row's model, the suite's tools, the trial's context and its tracer."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult, LLMResult
from langchain_core.runnables import Runnable
from langchain_core.runnables.config import ensure_config
from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.utils.function_calling import convert_to_json_schema, convert_to_openai_tool
from langgraph.errors import GraphInterrupt, ParentCommand
from pydantic import Field, SkipValidation, create_model
from pydantic_core import to_json

from bakeoff.agents.models.chat import ChatModel
from bakeoff.agents.processes.child import LINK, Link, link
from bakeoff.agents.runtime.context import TrialContext
from bakeoff.agents.runtime.documents import passages_of
from bakeoff.agents.runtime.errors import NotSent
from bakeoff.agents.runtime.events import Event
from bakeoff.agents.runtime.recording import Recorder
from bakeoff.agents.tools.toolbox import Toolbox

# The calls that lead from the trial's toolbox to one that is made from it, as by `tools.only(names)`.
Route = tuple[tuple[str, tuple[Any, ...], dict[str, Any]], ...]


class RemoteContext(TrialContext):
    def record(self, event: Event) -> None:
        link().note("record", event)

    def record_first(self, event: Event) -> None:
        link().note("record_first", event)

    def can_afford(self, calls: int) -> bool:
        return bool(link().ask("can_afford", calls).result())


class RemoteModel(ChatModel):
    """The row's model in a child. The parent makes its calls, under the budget, the limits and the ledger."""

    # For a thread that belongs to no trial.
    stray: SkipValidation[Link] = Field(exclude=True)

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Runnable[LanguageModelInput, AIMessage]:
        """Bind the tools in OpenAI's form. The parent puts them in the provider's."""
        strict = kwargs.get("strict")
        # `with_structured_output` adds this for LangSmith. It is no argument of the call.
        kwargs.pop("ls_structured_output_format", None)
        offered = [
            each if isinstance(each, dict) else convert_to_openai_tool(each, strict=strict) for each in tools
        ]
        return self.bind(tools=offered, tool_options=_with_plain_format(kwargs))

    def _ask(
        self, messages: Any, stop: Any, run_manager: Any, kwargs: dict[str, Any]
    ) -> "Future[ChatResult]":
        run_id = run_manager.run_id if run_manager else None
        kwargs = _with_plain_format(kwargs)
        try:
            # Any other object would cross as its repr, and be sent.
            to_json(kwargs)
        except ValueError as error:
            raise NotSent(str(error)) from None
        return (LINK.get() or self.stray).ask("model", messages, stop, run_id, kwargs)

    def _generate(
        self, messages: Any, stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        return self._ask(messages, stop, run_manager, kwargs).result()

    async def _agenerate(
        self, messages: Any, stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        return await asyncio.wrap_future(self._ask(messages, stop, run_manager, kwargs))


def _with_plain_format(arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments with a `response_format` class as a schema, since a user's class cannot cross to the parent."""
    wanted = arguments.get("response_format")
    if not isinstance(wanted, type):
        return arguments
    schema = {"name": wanted.__name__, "schema": convert_to_json_schema(wanted, strict=True), "strict": True}
    return arguments | {"response_format": {"type": "json_schema", "json_schema": schema}}


@dataclass(frozen=True)
class ToolsOutline:
    """A toolbox as a child is told it."""

    route: Route
    tools: list[dict[str, Any]]

    @classmethod
    def of(cls, tools: Toolbox, route: Route = ()) -> "ToolsOutline":
        def outline(tool: Any) -> dict[str, Any]:
            same = {name: getattr(tool, name) for name in ("name", "description", "return_direct", "tags")}
            if isinstance(tool.args_schema, dict):
                return same | {"args_schema": tool.args_schema}
            fields = tool.get_input_schema().model_fields.items()
            return same | {
                "fields": {name: (it.annotation, it.default, it.description) for name, it in fields}
            }

        return cls(route, list(map(outline, tools)))


class RemoteTools(Toolbox):
    """The suite's tools in a child. A call goes to the calling trial's toolbox, even if the agent kept another."""

    def __init__(self, outline: ToolsOutline, stray: Link) -> None:
        self._route = outline.route
        self._stray = stray
        super().__init__(self._tool(**each) for each in outline.tools)
        # The class has defaults for these, which `__getattr__` would never be asked for.
        for name in ("task", "procedure"):
            setattr(self, name, self._ask("attribute", name).result()[1])

    def _ask(self, service: str, *arguments: Any) -> "Future[Any]":
        return (LINK.get() or self._stray).ask(service, self._route, *arguments)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        kind, value = self._ask("attribute", name).result()

        def ask(*given: Any, **named: Any) -> "Future[Any]":
            return self._ask("method", name, given, named, _run_of(ensure_config().get("callbacks")))

        def call(*given: Any, **named: Any) -> Any:
            result = ask(*given, **named).result()
            return RemoteTools(result, self._stray) if isinstance(result, ToolsOutline) else result

        async def awaited(*given: Any, **named: Any) -> Any:
            return await asyncio.wrap_future(ask(*given, **named))

        return vars(self).setdefault(name, {"value": value, "method": call, "async": awaited}[kind])

    def _tool(self, name: str, fields: dict[str, Any] | None = None, **same: Any) -> BaseTool:
        if fields is not None:
            typed: Any = {
                key: (of, Field(usual, description=said)) for key, (of, usual, said) in fields.items()
            }
            same["args_schema"] = create_model(name, __doc__=same["description"], **typed)

        def ask(given: Any, callbacks: Any = None, tool_call_id: str | None = None) -> "Future[Any]":
            parent = _run_of(callbacks or ensure_config().get("callbacks"))
            return self._ask("tool", name, given, tool_call_id, parent)

        def call(*given: Any, **named: Any) -> Any:
            return ask(dict(zip(tool.args, given, strict=False)) | named).result()

        async def awaited(*given: Any, **named: Any) -> Any:
            return await asyncio.wrap_future(ask(dict(zip(tool.args, given, strict=False)) | named))

        tool = _RemoteTool(name=name, ask=ask, func=call, coroutine=awaited, **same)
        return tool


class _RemoteTool(StructuredTool):
    """One tool in a child. The parent checks the arguments, runs it and traces the call."""

    ask: SkipValidation[Callable[..., "Future[Any]"]] = Field(exclude=True)

    def run(self, tool_input: Any, *given: Any, **run: Any) -> Any:
        return self.ask(tool_input, run.get("callbacks"), run.get("tool_call_id")).result()

    async def arun(self, tool_input: Any, *given: Any, **run: Any) -> Any:
        return await asyncio.wrap_future(self.ask(tool_input, run.get("callbacks"), run.get("tool_call_id")))


def _run_of(callbacks: Any) -> UUID | None:
    return getattr(callbacks, "parent_run_id", None)


class RemoteTracer(BaseCallbackHandler):
    """Passes each event to the parent's Tracer as it happens, so that the trace survives a crash."""

    run_inline = True
    raise_error = True

    def __init__(self, link: Link) -> None:
        self._link = link
        self._spans: set[UUID] = set()

    def _send(self, event: str, values: tuple[Any, ...], run: dict[str, Any], **more: Any) -> None:
        run = {name: run.get(name) for name in ("run_id", "parent_run_id", "tags", "name")} | more
        try:
            self._link.note("trace", event, values, run)
        except Exception:  # a graph's state can refer to itself, or hold anything
            self._link.note("trace", event, tuple(map(Recorder().plain, values)), run)

    def on_chain_start(self, serialized: Any, inputs: Any, **run: Any) -> None:
        if is_node := any(tag.startswith("graph:step:") for tag in run.get("tags") or ()):
            self._spans.add(run["run_id"])
        self._send("on_chain_start", (None, inputs if is_node else None), run)

    def on_chain_end(self, outputs: Any, **run: Any) -> None:
        if run["run_id"] in self._spans:
            self._send("on_chain_end", (outputs,), run)

    def on_chat_model_start(self, serialized: Any, messages: Any, **run: Any) -> None:
        metadata = {"ls_model_name": (run.get("metadata") or {}).get("ls_model_name")}
        offered = {"tools": (run.get("invocation_params") or {}).get("tools")}
        values = (str(serialized), messages[:1])
        self._send("on_chat_model_start", values, run, metadata=metadata, invocation_params=offered)

    def on_llm_end(self, response: LLMResult, **run: Any) -> None:
        first = response.generations[0][0]
        # The Tracer closes every kind of run alike.
        self._send("on_chain_end", (first.message if isinstance(first, ChatGeneration) else first.text,), run)

    def on_tool_start(self, serialized: Any, input_str: str, **run: Any) -> None:
        """Tell the parent and wait for it, since it may forbid the call."""
        inputs = None if run.get("inputs") is None else Recorder().plain(run["inputs"])
        run = {name: run.get(name) for name in ("run_id", "parent_run_id", "tags")} | {"inputs": inputs}
        self._link.ask("trace", "on_tool_start", (serialized, input_str), run).result()

    def on_tool_end(self, output: Any, **run: Any) -> None:
        self._send("on_tool_end", (output,), run)

    def on_retriever_start(self, serialized: Any, query: str, **run: Any) -> None:
        self._send("on_retriever_start", (None, query), run)

    def on_retriever_end(self, documents: Any, **run: Any) -> None:
        self._send("on_retriever_end", (passages_of(documents),), run)

    def on_chain_error(self, error: BaseException, **run: Any) -> None:
        if isinstance(error, ParentCommand):
            self._send("on_chain_end", (error.args[0],), run)
        elif isinstance(error, GraphInterrupt):
            self._link.note("paused", run["run_id"])
        else:
            self._send("on_chain_error", (RuntimeError(str(error) or type(error).__name__),), run)

    on_llm_error = on_tool_error = on_retriever_error = on_chain_error
