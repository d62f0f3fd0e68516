"""A loopback server that speaks OpenAI's protocol, so that an agent in any framework can use the row's model."""

import asyncio
import os
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING

from bakeoff.agents.processes.program import local_traffic
from bakeoff.agents.processes.wire import HOST
from bakeoff.agents.runtime.context import current

if TYPE_CHECKING:
    from bakeoff.agents.adapters.gateway.session import Session
    from bakeoff.agents.models.chat import ChatModel


@dataclass(frozen=True)
class Gateway:
    base_url: str
    api_key: str = field(repr=False)


async def open_gateway(model: "ChatModel") -> tuple[Gateway, "Session"]:
    """Open the gateway for one turn of the current trial. The key is good until the session is closed."""
    # Starting the server is not the agent's time, and importing it must not hold up the other trials.
    with current().clock.request():
        await asyncio.to_thread(import_module, f"{__name__}.server")
        from bakeoff.agents.adapters.gateway.server import running_server
        from bakeoff.agents.adapters.gateway.session import Session

        # For a function given to the Python API. A child has been started with these.
        os.environ.update(local_traffic(os.environ))
        server = await running_server(HOST)
    current().gateway_url = server.url
    session = Session(model)
    return Gateway(server.url, server.admit(session)), session
