"""Build an architecture's agent. A user's is loaded, built and run apart from Bakeoff's own loop."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from langchain_core.messages import BaseMessage

from bakeoff.agents.adapters.graph import as_agent
from bakeoff.agents.adapters.user_code import OwnArchitecture, own_traceback
from bakeoff.agents.architectures import Architecture
from bakeoff.agents.runtime.agent import Agent, Reply
from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.errors import DeadlinePassed, InputError
from bakeoff.agents.runtime.isolation import Exited, isolated, isolated_within
from bakeoff.agents.runtime.own_requests import watch_requests
from bakeoff.agents.runtime.own_threads import follow_threads

T = TypeVar("T")
# From a model and a toolbox.
Builder = Callable[[Any, Any], Awaitable[Agent]]

# Imports can be slow, however short a trial's deadline is.
LEAST_SETUP_S = 60


@dataclass(frozen=True)
class IsolatedAgent:
    """Any agent, made unable to block Bakeoff or to outlive its trial."""

    agent: Agent

    async def reply(self, messages: list[BaseMessage]) -> Reply:
        return await isolated(lambda: self.agent.reply(messages), current().clock)


async def builder_of(architecture: Architecture, deadline_s: float) -> Builder:
    own = isinstance(architecture, OwnArchitecture)
    if own:
        watch_requests()
        follow_threads()
        build = await set_up(
            lambda: asyncio.to_thread(lambda: architecture.build), architecture.name, deadline_s
        )
    else:
        build = architecture.build

    async def plain(model: Any, tools: Any) -> Agent:
        built = build(model, tools)
        return as_agent(await built if inspect.isawaitable(built) else built)

    async def apart(model: Any, tools: Any) -> Agent:
        return IsolatedAgent(await set_up(lambda: plain(model, tools), architecture.name, deadline_s))

    return apart if own else plain


async def set_up(work: Callable[[], Awaitable[T]], name: str, deadline_s: float) -> T:
    """Load or build a user's code."""
    try:
        return await isolated_within(max(deadline_s, LEAST_SETUP_S), work, f"Setting up {name}")
    except DeadlinePassed as error:
        raise InputError(f"{error} If it needs longer, raise the deadline.") from None
    except Exited as error:
        raise InputError(f"{name} failed:\n{own_traceback(error)}") from None
