"""The join page. No page, socket or file is served to a browser that has not given the code."""

import secrets
import time
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import parse_qs

from itsdangerous import BadSignature, URLSafeSerializer
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from bakeoff.evals.records.locations import home
from bakeoff.evals.records.text import is_name
from bakeoff.evals.reporting.markup import render
from bakeoff.evals.workshop.room import Room, Visitor, display_name

COOKIE = "bakeoff_visitor"
# Who last left from this browser, so that they find their runs and allowance on coming back.
_LEFT = "bakeoff_left"
# Set on every request that is let in: whether others on the network cannot read the connection.
PRIVATE_HEADER = "x-bakeoff-private"
_COOKIE_S = 2 * 86400
LONGEST_NAME = 30
# Wrong guesses from one address before it must wait, and the longest wait.
FREE_GUESSES = 3
LONGEST_WAIT_S = 30
FORGIVEN_AFTER_S = 300
_MAX_FORM_BYTES = 2000


def visitor_from(room: Room, cookie: str | None, name: str = COOKIE) -> Visitor | None:
    try:
        return Visitor(*_signer(room, name).loads(cookie or ""))
    except BadSignature:
        return None


def _signer(room: Room, name: str) -> URLSafeSerializer:
    """Signs one cookie, with a key of its own, so that it cannot pass for the other."""
    return URLSafeSerializer(room.codes.signing + ("" if name == COOKIE else name))


def is_private(connection: HTTPConnection) -> bool:
    """Whether it is encrypted, or never leaves this machine."""
    if connection.url.is_secure:
        return True
    # A proxy on this machine connects from loopback too, but passes on the name that the browser used.
    with suppress(ValueError):
        named = connection.url.hostname or ""
        here = named == "localhost" or ip_address(named).is_loopback
        return here and connection.client is not None and ip_address(connection.client.host).is_loopback
    return False


class Login:
    def __init__(self, app: ASGIApp, room: Room) -> None:
        self._app = app
        self._room = room
        # By address: wrong guesses so far, and when the next may be made.
        self._guesses: dict[str, tuple[int, float]] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        connection = HTTPConnection(scope)
        private = is_private(connection)
        visitor = visitor_from(self._room, connection.cookies.get(COOKIE))
        if visitor and (private or not visitor.is_host):
            MutableHeaders(scope=scope)[PRIVATE_HEADER] = "yes" if private else "no"
            leaving = scope["type"] == "http" and scope["path"] == "/leave"
            await (self._leave(Request(scope), visitor) if leaving else self._app)(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            request = Request(scope, receive)
            response = await self._join(request) if request.method == "POST" else _form("", "", 401)
            await response(scope, receive, send)

    async def _join(self, request: Request) -> Response:
        if not 0 < int(request.headers.get("content-length", 0)) <= _MAX_FORM_BYTES:
            return _form("", "", 400)
        form = parse_qs((await request.body()).decode(errors="replace"))
        name = " ".join(form.get("name", [""])[0].split())
        code = "".join(form.get("code", [""])[0].split()).upper().encode()
        address = request.client.host if request.client else ""
        wrong, not_before = self._guesses.get(address, (0, 0.0))
        wrong = 0 if time.monotonic() > not_before + FORGIVEN_AFTER_S else wrong
        if (wait := not_before - time.monotonic()) > 0:
            return _form(f"Too many wrong codes. Try again in {wait + 0.5:.0f} s.", name, 429)
        is_host = secrets.compare_digest(code, self._room.codes.host.encode())
        if not is_host and not secrets.compare_digest(code, self._room.codes.join.encode()):
            pause = min(2 ** (wrong - FREE_GUESSES + 1), LONGEST_WAIT_S) if wrong >= FREE_GUESSES else 0
            self._guesses[address] = min(wrong + 1, 20), time.monotonic() + pause
            return _form("That is not the code.", name, 401)
        if is_host and not is_private(request):
            # Others may have read it. It is useless to them until the room restarts with a certificate.
            self._room.codes.retire_host_code(home())
            return _form("The host joins on the serving machine, at the address printed there.", name, 403)
        if not is_name(name, LONGEST_NAME):
            return _form(f"Give a name of up to {LONGEST_NAME} characters.", "", 400)
        # Back to the link that was followed. The slashes are trimmed so that it cannot name another site.
        path = "/" + request.url.path.lstrip("/\\").removeprefix("leave")
        response = RedirectResponse(f"{path}?{request.url.query}".rstrip("?"), 303)
        visitor = visitor_from(self._room, request.cookies.get(_LEFT), _LEFT)
        if not visitor or (display_name(visitor.owner), visitor.is_host) != (name, is_host):
            visitor = Visitor(f"{name}#{secrets.token_hex(8)}", is_host)
        self._remember(request, response, COOKIE, visitor)
        return response

    def _leave(self, request: Request, visitor: Visitor) -> Response:
        # Only a form ends the visit, since a browser may fetch a link that nobody followed.
        if request.method != "POST":
            page = render("join.html", leaving=display_name(visitor.owner))
            return HTMLResponse(page, headers={"cache-control": "no-store"})
        response = RedirectResponse("/", 303)
        response.delete_cookie(COOKIE)
        self._remember(request, response, _LEFT, visitor)
        return response

    def _remember(self, request: Request, response: Response, name: str, visitor: Visitor) -> None:
        signed = _signer(self._room, name).dumps([visitor.owner, visitor.is_host])
        secure = request.url.is_secure
        response.set_cookie(name, signed, max_age=_COOKIE_S, secure=secure, httponly=True, samesite="lax")


def _form(message: str, name: str, status: int) -> Response:
    page = render("join.html", leaving="", message=message, name=name, longest=LONGEST_NAME)
    return HTMLResponse(page, status, {"cache-control": "no-store"})
