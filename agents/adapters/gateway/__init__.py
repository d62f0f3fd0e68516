"""A loopback server that speaks OpenAI's protocol, so that an agent in any framework can use the row's model."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING
from urllib.request import getproxies

from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.guest_loop import VISIT, Visit
from bakeoff.agents.runtime.isolation import on_host

if TYPE_CHECKING:
    from bakeoff.agents.adapters.gateway.session import Session
    from bakeoff.agents.models.chat import ChatModel

HOST = "127.0.0.1"


@dataclass(frozen=True)
class Gateway:
    base_url: str
    api_key: str = field(repr=False)


@asynccontextmanager
async def open_gateway(model: "ChatModel") -> AsyncIterator[Gateway]:
    """Around one call of an agent, inside its trial. A crash that a failed call caused is blamed as that call was."""
    gateway, session = await _open(model, VISIT.get())
    try:
        yield gateway
    except Exception as crash:
        if ending := session.blame(crash):
            raise ending from None
        raise
    finally:
        await _close(session)


@on_host
async def _open(model: "ChatModel", visit: Visit | None) -> tuple[Gateway, "Session"]:
    # Starting the server is not the agent's time, and importing it must not hold up the other trials.
    with current().clock.request():
        await asyncio.to_thread(import_module, f"{__name__}.server")
        from bakeoff.agents.adapters.gateway.server import running_server
        from bakeoff.agents.adapters.gateway.session import Session

        _keep_traffic_here()
        server = await running_server(HOST)
    current().gateway_url = server.url
    session = Session(model)
    if visit:
        # The key then expires with the trial, even if the agent never returns.
        visit.calls.add(session.lifetime)
    return Gateway(server.url, server.admit(session)), session


@on_host
async def _close(session: "Session") -> None:
    session.lifetime.cancel()
    await asyncio.gather(session.lifetime, *session.calls, return_exceptions=True)


def _keep_traffic_here() -> None:
    """The agent makes its own client, which only the environment can tell these things."""
    # It would otherwise upload every prompt to OpenAI, whichever model the row has.
    os.environ.setdefault("OPENAI_AGENTS_DISABLE_TRACING", "1")
    proxies = getproxies()
    direct = proxies.pop("no", "").replace(",", " ").split()
    if proxies and HOST not in direct and "*" not in direct:
        # Once a variable is set, Python no longer reads the proxies of macOS or Windows.
        for scheme, proxy in proxies.items():
            os.environ.setdefault(f"{scheme}_proxy", proxy)
        os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join([*direct, HOST])
