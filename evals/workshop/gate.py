"""The door: nothing is served, whether page, socket or file, to a browser that has not given the code."""

import secrets
import time
from urllib.parse import parse_qs

from itsdangerous import BadSignature, URLSafeSerializer
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from bakeoff.evals.reporting.markup import render
from bakeoff.evals.workshop.room import Room, Visitor

COOKIE = "bakeoff_visitor"
LONGEST_NAME = 30
# Wrong guesses from one address before it must wait, and the longest wait.
FREE_GUESSES = 3
LONGEST_WAIT_S = 30
FORGIVEN_AFTER_S = 300
_MAX_FORM_BYTES = 2000


def visitor_from(room: Room, cookie: str | None) -> Visitor | None:
    try:
        return Visitor(*URLSafeSerializer(room.codes.signing).loads(cookie or ""))
    except BadSignature:
        return None


class Gate:
    def __init__(self, app: ASGIApp, room: Room) -> None:
        self._app = app
        self._room = room
        # By address: wrong guesses so far, and when the next may be made.
        self._guesses: dict[str, tuple[int, float]] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or visitor_from(self._room, HTTPConnection(scope).cookies.get(COOKIE)):
            await self._app(scope, receive, send)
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
        if not 0 < len(name) <= LONGEST_NAME or not name.isprintable():
            return _form(f"Give a name of up to {LONGEST_NAME} characters.", "", 400)
        # Back to the link that was followed. The slashes are trimmed so that it cannot name another site.
        path = "/" + request.url.path.lstrip("/\\")
        response = RedirectResponse(f"{path}?{request.url.query}".rstrip("?"), 303)
        signed = URLSafeSerializer(self._room.codes.signing).dumps(
            [f"{name}#{secrets.token_hex(8)}", is_host]
        )
        response.set_cookie(COOKIE, signed, max_age=2 * 86400, httponly=True, samesite="lax")
        return response


def _form(message: str, name: str, status: int) -> Response:
    page = render("join.html", message=message, name=name, longest=LONGEST_NAME)
    return HTMLResponse(page, status, {"cache-control": "no-store"})
