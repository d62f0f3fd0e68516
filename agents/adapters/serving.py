"""In a child: adapt the user's object, build its agent, and put each turn to it."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables.config import var_child_runnable_config

from bakeoff.agents.adapters.choosing import Adapter, adapt
from bakeoff.agents.adapters.function import OPEN_GATEWAY
from bakeoff.agents.adapters.graph import GraphAgent
from bakeoff.agents.adapters.options import Options
from bakeoff.agents.adapters.proxies import RemoteContext, RemoteModel, RemoteTools, RemoteTracer
from bakeoff.agents.models.failures import service_failure
from bakeoff.agents.processes.child import Child, Link, crossing, link
from bakeoff.agents.processes.loading import own_traceback
from bakeoff.agents.processes.watching import watch
from bakeoff.agents.processes.wire import Crashed
from bakeoff.agents.runtime.agent import Reply
from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.prompts import Prompt
from bakeoff.agents.runtime.spans import Usage


@dataclass(frozen=True)
class Outline:
    """What the parent knows of a user's agent."""

    what: str
    takes_model: bool
    takes_tools: bool
    # The options that were read, and whether the user's code has them all.
    read: set[str]
    handed_over: bool
    prompts: tuple[Prompt, ...] = ()

    @classmethod
    def of(cls, adapter: Adapter, options: Options, prompts: tuple[Prompt, ...] = ()) -> "Outline":
        facts = (adapter.what, adapter.takes_model, adapter.takes_tools)
        return cls(*facts, set(options.read), options.handed_over, prompts)


@contextmanager
def own_errors(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{name} failed:\n{own_traceback(error)}") from None


def prepare(child: Child, name: str, given: dict[str, Any], of_suite: tuple[str, ...]) -> Outline:
    watch()
    options = child.kept["options"] = Options(given, of_suite)
    with own_errors(name):
        adapter = child.kept["adapter"] = adapt(child.found, name, options)
    names = vars(child.module).values() if child.module else ()
    return Outline.of(adapter, options, tuple(value for value in names if isinstance(value, Prompt)))


async def build(label: str, toolbox: int, drawn: bool) -> tuple[list[str], Any]:
    """Give the seat an agent. Returns its graph's nodes and, if `drawn`, the drawing's nodes and edges."""
    kept, stray = link().child.kept, Link(link().child, 0)
    if "model" not in kept:
        kept["model"] = RemoteModel.model_construct(label=label, stray=stray)
    built_for, agent = kept.get("agent", (None, None))
    if built_for != toolbox:
        made = kept["adapter"].make(kept["model"], RemoteTools(await link().call("tools"), stray))
        agent = await made if inspect.isawaitable(made) else made
        kept["agent"] = toolbox, agent
    link().kept["agent"] = agent
    if not isinstance(agent, GraphAgent):
        return [], None
    drawing = agent.graph.get_graph() if drawn else None
    edges = [(edge.source, edge.target, edge.conditional) for edge in drawing.edges] if drawing else []
    return list(agent.graph.nodes), drawing and (list(drawing.nodes), edges)


async def reply(messages: list[BaseMessage], turn: dict[str, Any]) -> tuple[Reply, Usage, float | None]:
    """Ask the seat's agent. Returns its reply and what it says that it spent. `turn` has the context's fields."""
    here = link()
    context = here.kept.setdefault("context", RemoteContext())
    vars(context).update(turn)
    OPEN_GATEWAY.set(lambda: here.call("gateway"))
    var_child_runnable_config.set({"callbacks": [RemoteTracer(here)]})
    try:
        with context.active():
            answer = await here.kept["agent"].reply(messages)
    except Exception as error:
        told = crossing(error)
        if isinstance(told, Crashed):
            told.outage = service_failure(error)
        raise told from None
    finally:
        here.note("read_option", *here.child.kept["options"].read)
    return answer, context.reported_usage, context.reported_cost_usd
