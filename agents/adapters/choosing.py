"""The one place that decides which adapter applies to what the user has."""

import inspect
from collections.abc import Callable
from typing import Any

from langgraph.graph import StateGraph
from langgraph.pregel import Pregel

from bakeoff.agents.adapters.function import ASKABLE, FunctionAgent
from bakeoff.agents.adapters.graph import GraphAgent
from bakeoff.agents.runtime.agent import Agent
from bakeoff.agents.runtime.errors import InputError

# What a function's first parameter may be called, and what it is then given.
_FIRST = {"messages": "messages"} | dict.fromkeys(
    ("question", "query", "prompt", "text", "input", "user_input", "message", "q"), "question"
)


def adapt(found: Any, name: str) -> Callable[[Any, Any], Agent]:
    """How to make an agent of `found`, from the row's model and the suite's tools."""
    if isinstance(found, Pregel | StateGraph):
        return lambda model, tools: _built(found, name)
    if not callable(found):
        raise InputError(
            f"{name} must be a LangGraph graph, or a function of (model, tools) that returns one, "
            "or a function of (question) that returns the answer."
        )
    if asks := _asks(found, name):
        return lambda model, tools: FunctionAgent(found, asks, model, tools, {})
    return lambda model, tools: _built(found(model, tools), name)


def _built(graph: Any, name: str) -> Agent:
    graph = graph.compile() if isinstance(graph, StateGraph) else graph
    if not isinstance(graph, Pregel):
        raise InputError(f"{name} must return a compiled LangGraph graph, not {type(graph).__name__}.")
    return GraphAgent(graph)  # type: ignore[arg-type]


def _asks(function: Callable[..., Any], name: str) -> dict[str, str]:
    """What a function that answers asks for. One that builds an agent takes no question, and gets {}."""
    named = {
        key: parameter
        for key, parameter in inspect.signature(function).parameters.items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }
    required = [key for key, parameter in named.items() if parameter.default is parameter.empty]
    asks = {key: key for key in named if key in ASKABLE}
    first = next(iter(named), "")
    if not {"question", "messages"} & {*required}:
        if first not in _FIRST:
            return {}
        asks[first] = _FIRST[first]
    if unknown := [key for key in required if key not in asks]:
        raise InputError(
            f"{name} needs '{unknown[0]}', which Bakeoff cannot give. "
            f"Give it a default, or ask only for: {', '.join(ASKABLE)}."
        )
    return asks
