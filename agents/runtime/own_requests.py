"""Notice the HTTP requests that a user's code makes by itself, which no callback reports."""

import re
from contextlib import suppress
from functools import cache, wraps
from importlib import import_module
from time import perf_counter
from typing import Any
from urllib.parse import urlsplit

from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.guest_loop import VISIT

# The paths at which OpenAI, Anthropic, Ollama, Google and Bedrock, and servers like them, generate text.
_GENERATES = re.compile(r"(/(completions|responses|messages|chat|generate|converse)|[gG]enerateContent)/?$")


@cache
def watch_requests() -> None:
    """Wraps the clients that models' SDKs are built on. A request that is not a user's passes untouched."""
    for library in ("httpx", "httpx2"):
        with suppress(ImportError):
            _watch(import_module(library).Client)
            _watch_async(import_module(library).AsyncClient)
    _watch(import_module("requests").Session)


def _watch(client: Any) -> None:
    send = client.send

    @wraps(send)
    def watched(self: Any, request: Any, *given: Any, **named: Any) -> Any:
        began = perf_counter()
        response = send(self, request, *given, **named)
        _note(request, response, began)
        return response

    client.send = watched


def _watch_async(client: Any) -> None:
    send = client.send

    @wraps(send)
    async def watched(self: Any, request: Any, *given: Any, **named: Any) -> Any:
        began = perf_counter()
        response = await send(self, request, *given, **named)
        _note(request, response, began)
        return response

    client.send = watched


def _note(request: Any, response: Any, began: float) -> None:
    if not (visit := VISIT.get()):
        return
    url = str(request.url)
    gateway = current().gateway_url
    if gateway and url.startswith(gateway):
        return
    visit.clock.count_unsure(began, perf_counter())
    if request.method == "POST" and response.status_code < 300 and _GENERATES.search(urlsplit(url).path):
        current().own_calls.append(url)
