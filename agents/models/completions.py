"""Check a reply in OpenAI's protocols before a client reads it. Status 200 does not mean that it worked."""

import json
from typing import Any
from uuid import uuid4

from bakeoff.agents.models.failures import ErrorReply, NotAReply

# An error inside a 200 that gives no status of its own is taken as a failure upstream, which may pass.
UPSTREAM = 502
_STATUS_OF_CODE = {"rate_limit_exceeded": 429, "invalid_prompt": 400, "context_length_exceeded": 400}
_FAILED = ("error", "insufficient_system_resource", "abort")


def raise_inner_error(part: Any) -> None:
    if not isinstance(part, dict):
        raise NotAReply(repr(part)[:200])
    if error := part.get("error"):
        code = str(error.get("code")) if isinstance(error, dict) else ""
        status = int(code) if code.isdecimal() and 400 <= int(code) < 600 else _STATUS_OF_CODE.get(code)
        raise ErrorReply(status or UPSTREAM, json.dumps(error))


def checked_completion(reply: Any) -> dict[str, Any]:
    """A Chat Completions reply, with its tool calls in the standard form."""
    raise_inner_error(reply)
    if not reply["choices"]:
        raise ErrorReply(UPSTREAM, "It answered 200, but with no choices.")
    for choice in reply["choices"]:
        raise_inner_error(choice)
        ending = choice.get("finish_reason")
        if "malformed_function_call" in f"{ending} {choice.get('native_finish_reason')}".lower():
            choice["finish_reason"] = "malformed_function_call"
        elif ending in _FAILED:
            raise ErrorReply(UPSTREAM, f"It answered 200, but with the finish reason '{ending}'.")
        # Gemini leaves the message out when thinking has used up the cap.
        choice["message"] = {**(choice.get("message") or {}), "role": "assistant"}
        for call in choice["message"].get("tool_calls") or ():
            call["id"] = call.get("id") or f"call_{uuid4().hex[:24]}"
            call["function"]["arguments"] = _arguments(call["function"].get("arguments"))
    return dict(reply)


def checked_response(reply: Any) -> dict[str, Any]:
    """A reply from the Responses API."""
    raise_inner_error(reply)
    if reply.get("status") in ("failed", "cancelled"):
        raise ErrorReply(UPSTREAM, f"It answered 200, but with the status '{reply['status']}'.")
    if not reply["output"] and reply.get("status") != "incomplete":
        raise ErrorReply(UPSTREAM, "It answered 200, but with no output.")
    for item in reply["output"]:
        if item["type"] == "function_call":
            item["arguments"] = _arguments(item.get("arguments"))
    return dict(reply)


def _arguments(given: Any) -> str:
    text = given if isinstance(given, str) else json.dumps(given)
    try:
        parsed = json.loads(text or "null", strict=False)
    except ValueError:
        # The client makes this an invalid call, which keeps its name.
        return text
    if parsed is None:
        return "{}"
    if not isinstance(parsed, dict):
        return f"not an object: {text}"
    return text
