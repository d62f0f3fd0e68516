"""An A2A agent on loopback."""

import socket
import threading
from contextlib import contextmanager


@contextmanager
def a2a_server(reply):
    """A real A2A server, on the SDK's own routes. `reply` gives the text, or a whole task, for a request's context."""
    import uvicorn
    from a2a.helpers import new_text_message
    from a2a.server.agent_execution import AgentExecutor
    from a2a.server.request_handlers import DefaultRequestHandler
    from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
    from a2a.server.tasks import InMemoryTaskStore
    from a2a.types import AgentCard, AgentInterface
    from starlette.applications import Starlette

    class Guide(AgentExecutor):
        async def execute(self, context, queue):
            said = reply(context)
            await queue.enqueue_event(
                new_text_message(said, context_id=context.context_id) if isinstance(said, str) else said
            )

        async def cancel(self, context, queue):
            pass

    listening = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listening.getsockname()[1]}"
    interface = AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")
    card = AgentCard(name="guide", supported_interfaces=[interface])
    handler = DefaultRequestHandler(Guide(), InMemoryTaskStore(), card)
    app = Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])
    serving = uvicorn.Server(uvicorn.Config(app, log_config=None))
    threading.Thread(target=serving.run, args=[[listening]], daemon=True).start()
    yield url
    serving.should_exit = True
