"""The migration of traces that held only display text into traces that hold values.

This is the one place that reads that text. What it cannot read back exactly stays text, so nothing is lost.
"""

import json
import re
import zlib
from typing import Any

from bakeoff.agents.runtime.values import Json, Message, Role, ToolCall, parsed
from bakeoff.evals.storage.traces import Pool

_ROLES: dict[str, Role] = {"system": "system", "human": "user", "ai": "assistant", "tool": "tool"}
_MESSAGE = re.compile(rf"(?:\A|\n\n)\[({'|'.join(_ROLES)})\] ")
_CALL = re.compile(r"→ (malformed call: )?([^(]+)\((.*)\)")


def upgrade_packed(packed: bytes) -> bytes:
    try:
        return zlib.compress(json.dumps(upgrade(*json.loads(zlib.decompress(packed)))).encode(), 1)
    except (zlib.error, TypeError):
        # One damaged trace must not keep the store from opening. It is reported when it is read.
        return packed


def upgrade(spans: list[dict[str, Any]], evidence: list[Any]) -> dict[str, Any]:
    pool = Pool()
    for span in spans:
        given, returned = span.pop("input"), span.pop("output")
        if span["kind"] == "model":
            given, returned = _messages(given), _message("assistant", returned) if returned else None
        elif span["kind"] == "tool":
            given = parsed(given)
        else:
            given, returned = _state(given), _state(returned)
        span |= {"given": pool.add(given), "returned": pool.add(returned)}
    return {"spans": spans, "pool": pool.entries, "evidence": evidence}


def _state(text: str) -> Json:
    value = parsed(text)
    if json.dumps(value, ensure_ascii=False) != text:
        return _messages(text)
    if isinstance(value, dict) and isinstance(value.get("messages"), list):
        value["messages"] = list(map(_message_in_state, value["messages"]))
    return value


def _message_in_state(value: Json) -> Json:
    start = _MESSAGE.match(value) if isinstance(value, str) else None
    return _message(_ROLES[start[1]], value[start.end() :]) if start else value


def _messages(text: str) -> list[Message] | str:
    if not _MESSAGE.match(text):
        return text
    parts = _MESSAGE.split(text)[1:]
    return [_message(_ROLES[role], body) for role, body in zip(parts[::2], parts[1::2], strict=True)]


def _message(role: Role, text: str) -> Message:
    if role != "assistant":
        return Message(role, text)
    lines = text.split("\n")
    cut_off = lines[-1] == "[cut off at the output cap]" and bool(lines.pop())
    refusal = lines.pop().removeprefix("[refused] ") if lines and lines[-1].startswith("[refused] ") else ""
    calls: list[ToolCall] = []
    while lines and (call := _CALL.fullmatch(lines[-1])):
        arguments = call[3] if call[1] else parsed(call[3])
        if not call[1] and not isinstance(arguments, dict):
            break
        calls.insert(0, ToolCall("", call[2], arguments))
        lines.pop()
    return Message(role, "\n".join(lines), tuple(calls), refusal=refusal, cut_off=cut_off)
