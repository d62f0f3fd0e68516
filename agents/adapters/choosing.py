"""The one place that decides which adapter applies to what the user has."""

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    asynccontextmanager,
)
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel

from bakeoff.agents.adapters import own_graph, remote
from bakeoff.agents.adapters.function import CARRY_THE_MODEL, FunctionAgent
from bakeoff.agents.adapters.json_http import HttpAgent, JsonRequest
from bakeoff.agents.adapters.options import Options
from bakeoff.agents.adapters.row_model import LOADED, replace_loader
from bakeoff.agents.adapters.runnable import RunnableAgent
from bakeoff.agents.adapters.secrets import refuse_secrets
from bakeoff.agents.adapters.signatures import Parameters
from bakeoff.agents.runtime.agent import Agent, Reply
from bakeoff.agents.runtime.errors import InputError

_ADD_IT = "Add a parameter of that name, or one called `options`. "


@dataclass(frozen=True)
class Adapter:
    # What the agent was taken to be, in words.
    what: str
    # From the row's model and the suite's tools.
    make: Callable[[Any, Any], Agent | Awaitable[Agent]]
    takes_model: bool = False
    takes_tools: bool = False


def adapt_url(url: str, options: Options) -> Adapter:
    refuse_secrets(url, options.given)
    if url.lower().startswith("a2a+"):
        return _a2a(url, options)
    request = JsonRequest.to(url, options)
    takes_json = f"a URL that takes JSON with '{request.question_key}'"
    what = "an OpenAI-style chat URL" if request.is_chat else takes_json
    return Adapter(what, lambda model, tools: HttpAgent(request, model.service))


def adapt(found: Any, name: str, options: Options) -> Adapter:
    """Choose the adapter for a user's object. Raises InputError for what is wrong even before a model is at hand."""
    if isinstance(found, Pregel | StateGraph):
        return _graph(found, name, options, lenient=False)
    if isinstance(found, Runnable):
        agent = RunnableAgent.of(found, name, options)
        return Adapter(f"a runnable that takes {agent.question_key or 'text'}", lambda model, tools: agent)
    if not callable(found):
        raise InputError(
            f"{name} must be a LangGraph graph, a LangChain runnable or a function, not {type(found).__name__}. "
            "Name its method, as in file.py:bot.ask, or wrap it in a function. With "
            "`def answer(question, base_url, api_key)`, any framework can use the row's model."
        )
    parameters = Parameters(found, name)
    return _function(parameters, options) if parameters.answers else _builder(parameters, options)


def _a2a(url: str, options: Options) -> Adapter:
    if not find_spec("a2a"):
        raise InputError("An A2A agent needs its SDK: pip install 'agent-bakeoff[a2a]'.")
    from bakeoff.agents.adapters.a2a_agent import A2aAgent

    server = remote.Remote.at(url[len("a2a+") :], options)
    answer_key = options.text("answer_key")
    options.refuse_others(url, ["answer_key", *remote.SETTINGS])
    return Adapter("an A2A agent", lambda model, tools: A2aAgent(server, answer_key, model.service))


def _graph(found: Any, name: str, options: Options, *, lenient: bool, has_row: bool = True) -> Adapter:
    graph = found.compile() if isinstance(found, StateGraph) else found
    wiring = own_graph.Wiring.of(graph, name, options, has_row=has_row)
    # A builder's graph may declare a context that it does not use.
    if (absent := wiring.context.absent) and (not lenient or wiring.context.given):
        raise InputError(
            f"The context of {name} needs '{absent[0]}'. Give it with @context.{absent[0]}=VALUE."
        )
    what = f"a graph that takes '{wiring.question_key}'"
    if wiring.takes_model:
        what += f", and the row's model through '{wiring.loader or '+'.join(wiring.context.model_keys)}'"
    return Adapter(what, lambda model, tools: wiring.agent(graph, model), wiring.takes_model)


def _function(parameters: Parameters, options: Options) -> Adapter:
    asks = parameters.asks(options)
    fixed = parameters.from_options(options, asks)
    answer_key = options.text("answer_key")
    options.handed_over |= "options" in asks
    others = [key for key in parameters.named if key not in asks]
    options.refuse_others(parameters.name, [*others, "answer_key"], _ADD_IT)
    by_name = "model" in asks and parameters.wants_model_name()
    objects = {key: name for key, name in asks.items() if not (by_name and key == "model")}

    def make(model: Any, tools: Any) -> Agent:
        function = partial(parameters.caller, **fixed, **({"model": model.label} if by_name else {}))
        return FunctionAgent(function, objects, model, tools, options, answer_key)

    takes_model = bool(CARRY_THE_MODEL & {*asks.values()})
    return Adapter(f"a function of {', '.join(asks.values())}", make, takes_model, "tools" in asks)


def _builder(parameters: Parameters, options: Options) -> Adapter:
    name = parameters.name
    fills = parameters.built_from(options)
    fixed = parameters.from_options(options, fills, but=options.of_suite)
    options.handed_over |= bool({"options", "config"} & {*fills.values()})
    others = [key for key in parameters.named if key not in fills]
    options.refuse_others(name, [*others, *own_graph.SETTINGS], _ADD_IT)
    if loader := options.text("model_loader"):
        replace_loader(loader, name)

    by_setting = bool(loader) or options.given.get("model_key", "none") != "none"
    takes_model = parameters.takes_two or "model" in fills.values() or by_setting
    takes_tools = parameters.takes_two or "tools" in fills.values()

    def build(model: Any, tools: Any) -> Any:
        LOADED.set((loader, model))
        at_hand = {"model": model, "tools": tools, "options": options, "config": {"configurable": options}}
        if parameters.takes_two:
            later = {key: at_hand[fill] for key, fill in fills.items() if fill == "options"}
            return parameters.function(model, tools, **later, **fixed)
        return parameters.call(**{key: at_hand[fill] for key, fill in fills.items()}, **fixed)

    async def adapted(built: Any, model: Any, tools: Any) -> Agent:
        made = _built(built, name, options, has_row=takes_model).make(model, tools)
        return await made if inspect.isawaitable(made) else made

    async def make(model: Any, tools: Any) -> Agent:
        built = build(model, tools)
        if isinstance(built, AbstractContextManager | AbstractAsyncContextManager):
            agent = _OpenedAgent(partial(build, model, tools), partial(adapted, model=model, tools=tools))
            return await agent.checked()
        return await adapted(await built if inspect.isawaitable(built) else built, model, tools)

    return Adapter("a function that builds an agent", make, takes_model, takes_tools)


def _built(built: Any, name: str, options: Options, *, has_row: bool) -> Adapter:
    if isinstance(built, Pregel | StateGraph):
        return _graph(built, name, options, lenient=True, has_row=has_row)
    if isinstance(built, Runnable) or (callable(built) and Parameters(built, name).answers):
        return adapt(built, name, options)
    raise InputError(
        f"{name} must return a compiled LangGraph graph, not {type(built).__name__}. A runnable or a function "
        "will also do. If it answers questions itself, call its first parameter `question`."
    )


@dataclass(frozen=True)
class _OpenedAgent:
    """An agent whose builder is a context manager, as in a LangGraph project that opens an MCP session.

    It is opened and closed in each turn, as LangGraph's server does for each run.
    """

    manager: Callable[[], Any]
    # From what the manager yields.
    adapt: Callable[[Any], Awaitable[Agent]]

    async def checked(self) -> "_OpenedAgent":
        """Open it once now, so that a fault in building it stops the run and is not scored."""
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
