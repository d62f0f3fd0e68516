"""Notice the HTTP requests that a user's code makes by itself, which no callback reports."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, wraps
from importlib import import_module
from inspect import iscoroutinefunction
from time import perf_counter
from typing import Any
from urllib.parse import urlsplit

from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.guest_loop import VISIT

# The paths at which OpenAI, Anthropic, Ollama, Google and Bedrock, and servers like them, generate text.
_GENERATES = re.compile(r"(/(completions|responses|messages|chat|generate|converse)|[gG]enerateContent)/?$")

# From a method's client, arguments and response: the request's method, its URL and the status.
_Reader = Callable[[Any, tuple[Any, ...], Any], tuple[str, object, int]]


def _httpx(client: Any, given: tuple[Any, ...], response: Any) -> tuple[str, object, int]:
    return response.request.method, response.request.url, response.status_code


def _aiohttp(client: Any, given: tuple[Any, ...], response: Any) -> tuple[str, object, int]:
    return response.method, response.url, response.status


def _urllib(client: Any, given: tuple[Any, ...], response: Any) -> tuple[str, object, int]:
    return given[1].get_method(), response.url, response.status


def _urllib3(pool: Any, given: tuple[Any, ...], response: Any) -> tuple[str, object, int]:
    return given[1], f"{pool.scheme}://{pool.host}:{pool.port}{given[2]}", response.status


_SENDERS: list[tuple[str, str, str, _Reader]] = [
    ("httpx", "Client", "send", _httpx),
    ("httpx", "AsyncClient", "send", _httpx),
    ("httpx2", "Client", "send", _httpx),
    ("httpx2", "AsyncClient", "send", _httpx),
    ("requests", "Session", "send", _httpx),
    ("aiohttp", "ClientSession", "_request", _aiohttp),
    ("urllib.request", "AbstractHTTPHandler", "do_open", _urllib),
    ("urllib3", "HTTPConnectionPool", "_make_request", _urllib3),
]
# One client is often built on another, and a request must count once.
_SENDING = ContextVar("sending", default=False)


@cache
def watch_requests() -> None:
    """Wraps the clients that models' SDKs are built on. A request that is not a user's passes untouched."""
    for library, name, method, read in _SENDERS:
        with suppress(ImportError, AttributeError):
            client = getattr(import_module(library), name)
            setattr(client, method, _watched(getattr(client, method), read))


def _watched(send: Any, read: _Reader) -> Any:
    def plain(client: Any, *given: Any, **named: Any) -> Any:
        with _sending(lambda response: read(client, given, response)) as answered:
            return answered(send(client, *given, **named))

    async def awaited(client: Any, *given: Any, **named: Any) -> Any:
        with _sending(lambda response: read(client, given, response)) as answered:
            return answered(await send(client, *given, **named))

    return wraps(send)(awaited if iscoroutinefunction(send) else plain)


@contextmanager
def _sending(read: Callable[[Any], tuple[str, object, int]]) -> Iterator[Callable[[Any], Any]]:
    visit = None if _SENDING.get() else VISIT.get()
    began = perf_counter()

    def answered(response: Any) -> Any:
        if not visit:
            return response
        method, address, status = read(response)
        url = str(address)
        gateway = current().gateway_url
        if not (gateway and url.startswith(gateway)):
            visit.clock.count_unsure(began, perf_counter())
            if method == "POST" and status < 300 and _GENERATES.search(urlsplit(url).path):
                current().own_calls.append(url)
        return response

    token = _SENDING.set(True)
    try:
        yield answered
    finally:
        _SENDING.reset(token)
