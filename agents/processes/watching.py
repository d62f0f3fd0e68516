"""Follow a trial into the threads that a user's code starts, and notice the HTTP requests that it makes itself."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import Context, ContextVar, copy_context
from functools import cache, partial, wraps
from importlib import import_module
from inspect import iscoroutinefunction
from time import perf_counter
from typing import Any

from bakeoff.agents.processes.child import LINK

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
def watch() -> None:
    """Patch threads and HTTP clients, once. Threads and requests that belong to no trial are untouched."""
    _follow_threads()
    # The clients that models' SDKs are built on.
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
    link = None if _SENDING.get() else LINK.get()
    began = perf_counter()

    def answered(response: Any) -> Any:
        if link:
            method, url, status = read(response)
            link.note("requested", method, str(url), status, began, perf_counter())
        return response

    token = _SENDING.set(True)
    try:
        yield answered
    finally:
        _SENDING.reset(token)


def _follow_threads() -> None:
    """Pass a trial's context on to its threads, where a model call would otherwise escape the budget and the trace."""
    start = threading.Thread.start
    submit: Callable[..., Any] = ThreadPoolExecutor.submit

    @wraps(start)
    def start_in_trial(thread: Any) -> None:
        if LINK.get():
            thread.run = partial(copy_context().run, thread.run)
        start(thread)

    @wraps(submit)
    def submit_in_trial(pool: Any, work: Any, /, *given: Any, **named: Any) -> Any:
        if not LINK.get():
            return submit(pool, work, *given, **named)
        # The work belongs to the trial. The pool's thread does not, as it may serve others later.
        return Context().run(submit, pool, copy_context().run, work, *given, **named)

    threading.Thread.start = start_in_trial  # type: ignore[method-assign, assignment]
    ThreadPoolExecutor.submit = submit_in_trial  # type: ignore[method-assign]
