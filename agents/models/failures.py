"""Whose fault a failed call was. This is decided here only, from the error's type and a table of known replies."""

import json
import re
import time
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any

from bakeoff.agents.runtime.errors import (
    LimitReached,
    MalformedToolCall,
    ModelUnavailable,
    OutOfContext,
    ProviderError,
    RateLimited,
    TrialEnded,
)

# The most characters that are kept of a failure's message.
MAX_MESSAGE = 600
# These fields quote the prompt or the model, whose words must not decide the blame.
_QUOTING = {"failed_generation", "flagged_input", "input"}
_MODEL_CLIENTS = {"openai", "anthropic", "fireworks", "ollama", "groq", "google", "mistralai", "cohere"}
_HTTP_CLIENTS = {"httpx", "httpx2", "requests", "aiohttp", "urllib"}


class ErrorReply(Exception):
    """A service's own account of a failure."""

    def __init__(self, status: int, body: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(f"HTTP {status}")
        self.status = status
        self.headers = headers or {}
        with suppress(ValueError, RecursionError):
            body = " ".join(_words(json.loads(body)))
        self.said = " ".join(body.split())

    @classmethod
    def behind(cls, error: BaseException) -> "ErrorReply | None":
        """The reply that a client's exception stands for, if it stands for one."""
        if isinstance(error, ErrorReply):
            return error
        response = getattr(error, "response", None)
        statuses = [getattr(response, "status_code", None)]
        statuses += [getattr(error, name, None) for name in ("status_code", "status", "code")]
        status = next((each for each in statuses if isinstance(each, int) and 400 <= each < 600), None)
        if status is None:
            return None
        try:
            return cls(status, response.text, response.headers)  # type: ignore[union-attr]
        except (AttributeError, RuntimeError):  # there is no response, or it was never read
            return cls(status, str(error))


class NotAReply(Exception):
    """What came back is not in the service's protocol."""


@contextmanager
def reading_reply() -> Iterator[None]:
    """Blame the service, and not the caller, for any error in the block, which reads a reply."""
    try:
        yield
    except (TrialEnded, ErrorReply, NotAReply):
        raise
    except Exception as error:
        raise NotAReply(f"{type(error).__name__}: {error}") from None


@dataclass(frozen=True)
class _Known:
    statuses: Container[int]
    pattern: str
    ending: Callable[[str], TrialEnded]
    message: str


_ANY = range(200, 600)
_REFUSED = (400, 413, 422)
# llama.cpp and Ollama answer 500 to some mistakes of the model or the caller.
_REFUSED_OR_500 = (*_REFUSED, 500)
_stop_run = partial(ProviderError, fatal=True)
_retry = partial(ProviderError, retryable=True)
_NO_CREDIT = "{service} says the quota is used up. Add credit, then resume"
_UNPARSED = "The model's reply could not be parsed"
_NO_MODEL = "{service} has no such model or path. Check the name and URL"
_RATE_LIMIT = "{service} is limiting the rate of requests"

# The first row that fits decides. tests/agents/models/test_failures.py replays real replies against it.
_KNOWN = (
    # The agent's or the model's doing. Counted as outages, these would drop out of its score.
    _Known(
        _REFUSED_OR_500,
        r"(parse|parsing) (tool call|input at)|does not match the expected \S+ format"
        r"|tool_use_failed|json_validate_failed|output_parse_failed",
        MalformedToolCall,
        _UNPARSED,
    ),
    _Known(
        [500],
        r"failed to parse (JSON|XML)|XML syntax error|expected element type <"
        r"|^invalid character '[^<]+' (after|in) ",
        MalformedToolCall,
        _UNPARSED,
    ),
    _Known(
        _REFUSED_OR_500,
        r"context[ _](length|size|window)|maximum context|prompt is too long|exceed.context"
        r"|input token count.{0,30}exceeds|maximum (model|prompt) length|string_above_max_length",
        OutOfContext,
        "The prompt outgrew the model's context",
    ),
    _Known(_REFUSED, r"output limit was reached", LimitReached, "The reply was cut off at the output cap"),
    _Known(
        _REFUSED,
        r"must be (a response to|followed by tool)|No tool (output|call) found for|roles must alternate"
        r"|`tool_use` ids were found without|unexpected `tool_use_id`|function (call|response) turn comes immediately",
        TrialEnded,
        "The agent sent messages in an order that the model cannot take",
    ),
    # The row's own setting. Left out, as a temperature is, it would make two rows one.
    _Known(
        _REFUSED,
        r"(unsupported|unrecogni[sz]ed|unknown|not support)[^.]{0,40}\b(reasoning(?!_content|_details)|think|effort)"
        r"|\b(reasoning[._ ]effort|think|effort)\S*( \S+){0,3} not supported|only works in thinking mode",
        ModelUnavailable,
        "This model does not take that reasoning_effort or thinking. Change it, or leave it out",
    ),
    _Known(
        _REFUSED,
        r"(Unrecognized request argument supplied|Unknown parameter): (?!'?tool)",
        TrialEnded,
        "The agent passed an argument that the model does not take",
    ),
    # This prompt only.
    _Known(
        [400, 403],
        r"moderation|flagged|content_(policy|filter)|\brefusal\b",
        ProviderError,
        "{service}'s moderation refused this request",
    ),
    # The account. Gemini words a limit for the minute as OpenAI does an empty account.
    _Known([429], r"PerDay|\blimit: 0\b", _stop_run, _NO_CREDIT),
    _Known([429], r"RESOURCE_EXHAUSTED|PerMinute|retry in \d", RateLimited, _RATE_LIMIT),
    _Known(
        _ANY,
        r"insufficient_quota|exceeded your current quota|billing_hard_limit|credit balance is too low"
        r"|reached your specified \w* ?API usage limits",
        _stop_run,
        _NO_CREDIT,
    ),
    _Known([402, 412, 432, 433], "", _stop_run, _NO_CREDIT),
    # This model only.
    _Known(
        (*_REFUSED_OR_500, 404),
        r"enable-auto-tool-choice|requires --jinja",
        ModelUnavailable,
        "{service} was started without tool calling. Restart it as it says, or try corrective_rag",
    ),
    _Known(
        (*_REFUSED_OR_500, 404),
        r"(not|n't|No endpoints found that) support (tool|function)"
        r"|(tool|function)[\w ]{0,12}`? (is|are) not supported",
        ModelUnavailable,
        "This model has no tool calling. Try corrective_rag",
    ),
    _Known(
        (*_REFUSED, 403),
        r"model_not_found|model_decommissioned|invalid[ _]model|not a valid model|model not exist",
        ModelUnavailable,
        _NO_MODEL,
    ),
    _Known([404], "", ModelUnavailable, _NO_MODEL),
    _Known([403], "", _stop_run, "{service} denied access. Check what the key may use"),
    # For now.
    _Known([429], "", RateLimited, _RATE_LIMIT),
    _Known({408, 409, *range(500, 600)}, "", _retry, "{service} failed"),
)
_OTHER = _Known(_ANY, "", ProviderError, "{service} failed")


def from_reply(service: str, reply: ErrorReply) -> TrialEnded:
    if reply.status == 401 or re.search(
        r"API_KEY_INVALID|Incorrect API key|pass a valid API key", reply.said
    ):
        # The body is left out: it often quotes part of the key.
        return _stop_run(
            f"{service} refused the key (HTTP {reply.status}). Its owner must check it, or make a new one."
        )
    known = next(
        (row for row in _KNOWN if reply.status in row.statuses and re.search(row.pattern, reply.said, re.I)),
        _OTHER,
    )
    ending = known.ending(f"{known.message.format(service=service)} (HTTP {reply.status}): {reply.said}")
    if isinstance(ending, ProviderError) and ending.retryable:
        ending.retry_after = _retry_after(reply)
    return ending


def from_exception(service: str, error: BaseException) -> TrialEnded:
    """How a call that Bakeoff itself made to a service ended."""
    if isinstance(error, TrialEnded):
        return error
    if reply := ErrorReply.behind(error):
        return from_reply(service, reply)
    if not is_network_error(error):
        what = error if isinstance(error, NotAReply) else f"{type(error).__name__}: {error}"
        return _retry(f"{service} sent something that is not a reply, perhaps a wifi login page ({what}).")
    if timed_out(error):
        return _retry(f"{service} did not answer in time.")
    return _retry(f"{service} cannot be reached. Check that it is up, and its URL.")


def service_failure(error: BaseException, service: str = "The agent's own service") -> ProviderError | None:
    """The outage behind any exception from a user's code, or None if the fault is the code's.

    Its message may quote the service, so clean it before it is stored.
    """
    for cause in _causes(error):
        if isinstance(cause, TrialEnded):
            return cause if isinstance(cause, ProviderError) else None
        if isinstance(cause, BaseExceptionGroup):
            failures = [service_failure(each, service) for each in cause.exceptions]
            return failures[0] if all(failures) else None
        libraries = {cls.__module__.partition(".")[0] for cls in type(cause).__mro__}
        reply = ErrorReply.behind(cause)
        over_http = libraries & (_MODEL_CLIENTS | _HTTP_CLIENTS) and (reply or is_network_error(cause))
        # Ollama's client raises a plain ConnectionError. A broken pipe is usually a child process's.
        if over_http or (isinstance(cause, ConnectionError) and not isinstance(cause, BrokenPipeError)):
            failure = from_exception(service, cause)
            if not isinstance(failure, ProviderError):
                return None
            # A 400 is the code's own request, and so is a 404 from anything but a model's service.
            from_model = bool(libraries & _MODEL_CLIENTS)
            return failure if failure.retryable or (failure.fatal and from_model) else None
    return None


def is_network_error(error: BaseException) -> bool:
    # Each client has its own copy of these classes, with no base in common.
    family = " ".join(cls.__name__ for cls in type(error).__mro__)
    return bool(re.search("Timeout|Connect|Transport|Network|InvalidURL|DecodingError|Redirects", family))


def timed_out(error: BaseException) -> bool:
    """Whether it timed out, judged by its causes: the OpenAI client calls a refused connection a timeout too."""
    causes = list(_causes(error))
    return any(isinstance(each, TimeoutError) for each in causes) or "Timeout" in type(causes[-1]).__name__


def may_be_billed(error: BaseException) -> bool:
    """Whether the model may have worked on a request that ended in this error."""
    if isinstance(error, TrialEnded):
        return isinstance(error, MalformedToolCall)
    if reply := ErrorReply.behind(error):
        # The model's own mistakes come after it has written, and so may a proxy's timeout.
        wrote = type(from_reply("", reply)) in (MalformedToolCall, LimitReached)
        return wrote or reply.status in (504, 524)
    causes = [type(cause) for cause in _causes(error)]
    # The wrapper around aiohttp calls even a connection that was cut mid-reply a ConnectTimeout.
    causes = [each for each in causes if each.__module__.startswith("aiohttp")] or causes
    names = " ".join(each.__name__ for each in causes)
    never_sent = "Connect(Error|Timeout|ionTimeout|ionRefused|or)|Proxy|InvalidU[Rr][Ll]|Redirects"
    return is_network_error(error) and not re.search(never_sent, names)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__


def _words(body: Any) -> Iterator[str]:
    if isinstance(body, dict):
        body = [value for name, value in body.items() if name not in _QUOTING]
    if isinstance(body, list):
        for part in body:
            yield from _words(part)
    elif isinstance(body, str):
        yield body


def _retry_after(reply: ErrorReply) -> float | None:
    for header, seconds in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"\d+(\.\d+)?", value := reply.headers.get(header, "")):
            return float(value) * seconds
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(reply.headers.get("retry-after", "")).timestamp() - time.time())
    units = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
    part = r"(\d+(?:\.\d+)?)(ms|s|m|h)"
    if asked := re.search(rf"(?:try again in|retry in|RetryInfo) (?:{part})+\b", reply.said, re.I):
        return sum(float(count) * units[unit] for count, unit in re.findall(part, asked[0]))
    return None
