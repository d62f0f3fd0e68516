"""What a user's agent may ask of the parent: the row's model, the suite's tools, the gateway and the trace."""

import inspect
import re
from collections.abc import Callable
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit
from uuid import UUID

from langchain_core.callbacks import AsyncCallbackManager, BaseCallbackHandler
from langchain_core.outputs import ChatResult
from langchain_core.runnables.config import ensure_config, var_child_runnable_config
from langgraph.errors import GraphInterrupt

from bakeoff.agents.adapters.gateway import Gateway, open_gateway
from bakeoff.agents.adapters.options import Options
from bakeoff.agents.adapters.proxies import Route, ToolsOutline
from bakeoff.agents.models.chat import ChatModel
from bakeoff.agents.processes.wire import Crashed
from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.errors import ProviderError, TrialEnded
from bakeoff.agents.tools.toolbox import Toolbox

if TYPE_CHECKING:
    from bakeoff.agents.adapters.gateway.session import Session

# The paths at which OpenAI, Anthropic, Ollama, Google and Bedrock, and servers like them, generate text.
_GENERATES = re.compile(r"(/(completions|responses|messages|chat|generate|converse)|[gG]enerateContent)/?$")


class AgentServices:
    """Serves a child's requests for one turn, or one build. Make it in the trial's context."""

    def __init__(self, model: ChatModel, tools: Toolbox, options: Options) -> None:
        self._model = model
        self._tools = tools
        self._options = options
        self._tracers: Any = ensure_config().get("callbacks") or []
        self._sessions: list[Session] = []
        # The status of the latest call that the agent made to a model with a client of its own.
        self._own_status = 200

    def by_name(self) -> dict[str, Callable[..., Any]]:
        context = current()
        return {
            "model": self._generate,
            "tools": lambda: ToolsOutline.of(self._tools),
            "tool": self._tool,
            "plain_tool": lambda name, arguments: self._tool((), name, arguments, None, None),
            "attribute": self._attribute,
            "method": self._method,
            "gateway": self.gateway,
            "trace": self._trace,
            "paused": lambda run_id: self._trace("on_chain_error", (GraphInterrupt(),), {"run_id": run_id}),
            "requested": self._requested,
            "read_option": lambda *names: self._options.read.update(names),
            "record": context.record,
            "record_first": context.record_first,
            "can_afford": context.can_afford,
        }

    async def gateway(self) -> Gateway:
        gateway, session = await open_gateway(self._model)
        self._sessions.append(session)
        return gateway

    def blame(self, crash: Crashed, *, foreign: bool) -> TrialEnded:
        """The trial's ending after a crash. One that a failed call caused is blamed as that call was."""
        behind = next(filter(None, (session.blame(crash.whole) for session in self._sessions)), crash.outage)
        # Another interpreter's exceptions cannot be read here.
        if not behind and foreign and (self._own_status == 429 or self._own_status >= 500):
            return ProviderError(f"The agent's own service answered with status {self._own_status}.")
        return behind or crash

    async def close(self) -> None:
        for session in self._sessions:
            await session.close()

    async def _generate(
        self, messages: Any, stop: Any, run_id: UUID | None, arguments: dict[str, Any]
    ) -> ChatResult:
        if (options := arguments.pop("tool_options", None)) is not None:
            bound = self._model.bind_tools(arguments.pop("tools"), **options)
            arguments = getattr(bound, "kwargs", {}) | arguments
        run: Any = run_id and SimpleNamespace(run_id=run_id)
        return await self._model._agenerate(messages, stop, run, **arguments)

    async def _tool(
        self, route: Route, name: str, given: Any, call_id: str | None, parent: UUID | None
    ) -> Any:
        tool = next((tool for tool in self._toolbox(route) if tool.name == name), None)
        if tool is None:
            raise ValueError(f"This question has no tool called {name}.")
        return await tool.arun(given, callbacks=self._inside(parent), tool_call_id=call_id)

    def _attribute(self, route: Route, name: str) -> tuple[str, Any]:
        value = getattr(self._toolbox(route), name)
        if inspect.isroutine(value):
            return "async" if inspect.iscoroutinefunction(value) else "method", None
        return "value", value

    async def _method(self, route: Route, name: str, given: Any, named: Any, parent: UUID | None) -> Any:
        var_child_runnable_config.set({"callbacks": self._inside(parent)})
        result = getattr(self._toolbox(route), name)(*given, **named)
        if isinstance(result, Toolbox):
            return ToolsOutline.of(result, (*route, (name, given, named)))
        return await result if inspect.isawaitable(result) else result

    def _toolbox(self, route: Route) -> Toolbox:
        tools = self._tools
        for name, given, named in route:
            tools = getattr(tools, name)(*given, **named)
        return tools

    def _inside(self, parent: UUID | None) -> AsyncCallbackManager:
        tracers: list[BaseCallbackHandler] = self._tracers
        return AsyncCallbackManager(list(tracers), list(tracers), parent)

    def _trace(self, event: str, values: tuple[Any, ...], run: dict[str, Any]) -> None:
        for tracer in self._tracers:
            getattr(tracer, event)(*values, **run)

    def _requested(self, method: str, url: str, status: int, began: float, ended: float) -> None:
        context = current()
        if context.gateway_url and url.startswith(context.gateway_url):
            return
        context.clock.count(began, ended)
        if method == "POST" and _GENERATES.search(urlsplit(url).path):
            self._own_status = status
            if status < 300:
                context.own_calls.append(url)
