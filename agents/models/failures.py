"""Read the many exceptions of the providers' clients as a few kinds of failure."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from bakeoff.agents.runtime.errors import LimitReached, MalformedToolCall, ProviderError, TrialEnded

_OUT_OF_CREDIT = re.compile(r"insufficient_quota|exceeded your current quota|billing_hard_limit", re.I)
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|maximum context|prompt is too long|exceed_context", re.I
)
_UNPARSED_CALL = re.compile(
    r"(parse|parsing) (tool call|input at)|does not match the expected \S+ format", re.I
)
_NO_TOOLS = re.compile(
    r"(not|n't) support (tool|function)|(tool|function)[\w ]{0,12} (is|are) not supported", re.I
)


def from_status(service: str, status: int, body: str, headers: Mapping[str, str]) -> TrialEnded:
    if status == 401:
        # The body is left out: it often quotes part of the key.
        return ProviderError(
            f"{service} refused the key (HTTP 401). Check it, or make a new one.", fatal=True
        )
    said = f"(HTTP {status}): {' '.join(body.split())}"
    if status in (402, 412, 432, 433) or _OUT_OF_CREDIT.search(body):
        return ProviderError(
            f"{service} says the quota is used up. Add credit, then resume {said}", fatal=True
        )
    if status == 403:
        return ProviderError(f"{service} denied access. Check what the key may use {said}", fatal=True)
    if status == 404:
        return ProviderError(
            f"{service} has no such model or path. Check the name and URL {said}", fatal=True
        )
    # These two are the agent's doing. Counted as outages they would drop out of its score.
    if status != 429 and _TOO_LONG.search(body):
        return LimitReached(f"The prompt outgrew the model's context {said}")
    if _UNPARSED_CALL.search(body):
        return MalformedToolCall(f"The model's reply could not be parsed {said}")
    if _NO_TOOLS.search(body):
        return ProviderError(f"This model has no tool calling. Try corrective_rag {said}", fatal=True)
    retryable = status in (408, 409, 429) or status >= 500
    return ProviderError(f"{service} failed {said}", retryable=retryable, retry_after=_retry_after(headers))


def from_exception(service: str, error: Exception) -> TrialEnded:
    if isinstance(error, TrialEnded):
        return error
    response = getattr(error, "response", None)
    if response is not None and getattr(response, "status_code", 0) >= 400:
        return from_status(service, response.status_code, response.text, response.headers)
    # Each client has its own copy of these classes, with no base in common.
    family = " ".join(cls.__name__ for cls in type(error).__mro__)
    if "Timeout" in family:
        return ProviderError(f"{service} did not answer in time.", retryable=True)
    if re.search("Connect|Transport|Network|InvalidURL", family):
        return ProviderError(
            f"{service} cannot be reached. Check that it is up, and its URL.", retryable=True
        )
    return ProviderError(
        f"{service} sent something that is not a reply, perhaps a wifi login page "
        f"({type(error).__name__}: {error}).",
        retryable=True,
    )


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "")
    try:
        if re.fullmatch(r"[\d.]+", value):
            return float(value)
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return None
