"""The gateway's HTTP server. There is one for each of Bakeoff's loops, and it ends with that loop."""

import asyncio
import json
import secrets
import socket
from contextvars import Context
from typing import Any

from aiohttp import web

from bakeoff.agents.adapters.gateway import chat_api, responses_api
from bakeoff.agents.adapters.gateway.protocol import BAD_KEY, BadRequest, Unsupported
from bakeoff.agents.adapters.gateway.session import Session
from bakeoff.agents.runtime.errors import ProviderError, TrialEnded

MAX_REQUEST_MB = 16
# Failed Dependency. Unlike a 503, no client tries it again.
OUTAGE = 424

_APIS = {"/v1/chat/completions": chat_api, "/v1/responses": responses_api}
_servers: dict[asyncio.AbstractEventLoop, "Server"] = {}


async def running_server(host: str) -> "Server":
    loop = asyncio.get_running_loop()
    if loop not in _servers:
        _servers[loop] = Server(host)
    await _servers[loop].ready.wait()
    return _servers[loop]


class Server:
    def __init__(self, host: str) -> None:
        listener = socket.create_server((host, 0))
        self.url = f"http://{host}:{listener.getsockname()[1]}/v1"
        self.ready = asyncio.Event()
        self._sessions: dict[str, Session] = {}
        # With no context, or it would keep that of the trial that happened to start it.
        self._serving = asyncio.create_task(self._serve(listener), context=Context())

    def admit(self, session: Session) -> str:
        """Make a key that is good while the session lasts."""
        key = f"bakeoff-{secrets.token_urlsafe(24)}"
        self._sessions[key] = session
        session.lifetime.add_done_callback(lambda _: self._sessions.pop(key))
        return key

    async def _serve(self, listener: socket.socket) -> None:
        app = web.Application(client_max_size=MAX_REQUEST_MB * 2**20)
        app.router.add_route("*", "/{path:.*}", self._handle)
        runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        try:
            await runner.setup()
            await web.SockSite(runner, listener).start()
            self.ready.set()
            await asyncio.Event().wait()
        finally:
            del _servers[asyncio.get_running_loop()]
            self.ready.set()
            await runner.cleanup()
            listener.close()

    async def _handle(self, request: web.Request) -> web.Response:
        session = self._sessions.get(request.headers.get("authorization", "").removeprefix("Bearer "))
        if session is None:
            return _error(401, BAD_KEY, "invalid_api_key")
        try:
            return await _answer(request, session)
        except web.HTTPRequestEntityTooLarge:
            session.failure = BadRequest(f"The gateway takes requests of up to {MAX_REQUEST_MB} MB.")
            return _error(413, str(session.failure), "request_too_large")
        except TrialEnded as failure:
            session.failure = failure
            outage = isinstance(failure, ProviderError) and not isinstance(failure, Unsupported)
            return _error(OUTAGE if outage else 400, str(failure), failure.status)
        except Exception as error:
            # As a 500 it would be retried, and logged with whatever it quotes.
            said = session.model.service.credentials.clean(f"{type(error).__name__}: {error}")
            session.failure = ProviderError(f"Bakeoff's gateway failed. {said}")
            return _error(OUTAGE, str(session.failure), session.failure.status)


async def _answer(request: web.Request, session: Session) -> web.Response:
    label = session.model.label
    if request.method == "GET" and f"{request.path}/".startswith("/v1/models/"):
        model = {"id": label, "object": "model", "created": 0, "owned_by": "bakeoff"}
        one = request.path.removeprefix("/v1/models").strip("/")
        return web.json_response(model if one else {"object": "list", "data": [model]})
    api = _APIS.get(request.path)
    if api is None or request.method != "POST":
        raise Unsupported(f"{request.method} {request.path}. It serves {', '.join(_APIS)} and /v1/models")
    body = await request.read()
    try:
        fields = {name: value for name, value in json.loads(body).items() if value is not None}
        call = api.read(fields)
    except KeyError as error:
        raise BadRequest(f"The request to the gateway lacks the field {error}.") from None
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise BadRequest(f"The request to the gateway is not in OpenAI's form: {error}") from None
    reply = await session.answer(call, body)
    if fields.get("stream"):
        # The model's reply is whole by now, so a failure has had its true status and no call is cut short.
        return web.Response(text="".join(api.stream(reply, fields)), content_type="text/event-stream")
    return web.json_response(api.write(reply, fields))


def _error(status: int, message: str, code: str) -> web.Response:
    error: dict[str, Any] = {"message": message, "type": "gateway_error", "param": None, "code": code}
    # Bakeoff has already retried whatever was worth it.
    return web.json_response({"error": error}, status=status, headers={"x-should-retry": "false"})
