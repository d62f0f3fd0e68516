"""Chat messages as OpenAI, Anthropic, Gemini, Bedrock, LangChain, ShareGPT and OpenTelemetry write them."""

import re
from collections.abc import Iterator
from typing import Any

from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.agents.runtime.values import Message, Role, ToolCall
from bakeoff.evals.datasets.formats.json_rows import as_text
from bakeoff.evals.exchange.logs.decoding import dig, first, objects, parsed
from bakeoff.evals.exchange.logs.entries import Unread

_SPELLINGS: dict[Role, str] = {
    "user": "user human customer",
    "assistant": "assistant ai gpt model bot agent tool-call",
    "system": "system developer",
    "tool": "tool function observation tool-response",
}
_ROLES = {name: role for role, names in _SPELLINGS.items() for name in names.split()}
# A part of a message is known by its type or, in Gemini and Bedrock, by its key. Case, - and _ do not count.
_KINDS = {
    "text": "text inputtext outputtext refusal json userprompt",
    "call": "tooluse toolcall functioncall customtoolcall",
    "result": "toolresult toolcallresponse functionresponse functioncalloutput customtoolcalloutput toolreturn",
    "file": "image imageurl inputimage file inputfile document audio inputaudio inlinedata filedata blob uri",
    # What the user never saw, and what the provider did by itself.
    "unseen": "thinking redactedthinking reasoning reasoningcontent thoughtsignature cachepoint stepstart function "
    "servertooluse websearchtoolresult websearchcall filesearchcall codeinterpretercall mcplisttools mcpcall",
}
_PARTS = {name: kind for kind, names in _KINDS.items() for name in names.split()}


def messages_in(value: Any, default: Role = "assistant") -> list[Message]:
    """The messages that a value holds, if any. `default` is the role of one that does not give its own."""
    match value:
        case {"id": [*_, str(kind)], "kwargs": dict(body)} if "Message" in kind:
            return list(_message(_role_in(kind) or as_text(body.get("role")), body))
        case {"type": str(kind), "data": dict(body)} if _role_in(kind):
            return list(_message(_role_in(kind), body))
        case {"role": str(role)} | {"from": str(role)} if role.lower() in _ROLES or "content" in value:
            return list(_message(role, value))
        case {"type": "Message", "content": _}:
            return list(_message(default, value))
        case {"type": str(kind), "content": _} if _role_in(kind):
            return list(_message(_role_in(kind), value))
        case {"type": str(), "call_id": _}:
            return list(_message("assistant", {"content": [value]}))
        case {"message": dict(inner)} | {"kwargs": {"message": dict(inner)}} | {"content": dict(inner)}:
            return messages_in(inner, default)
        case [str(role), content] if role.lower() in _ROLES:
            return list(_message(role, {"content": content}))
        case list() if _is_parts(value) and any(_is_text(part) for part in value):
            return list(_message(default, {"content": value}))
        case list():
            return _listed(value, default)
        case {"messages": inner} | {"contents": inner} | {"input": list(inner)}:
            found = messages_in(parsed(inner), "user")
            told = first(value, "system", "instructions") or dig(value, "config", "system_instruction")
            return [*_message("system", {"content": told}), *found] if found and told else found
        case {"output": list(inner) | dict(inner)}:
            return messages_in(inner, default)
        # Later choices are further tries at the same reply.
        case (
            {"choices": [one, *_]} | {"candidates": [one, *_]} | {"generations": [[one, *_], *_] | [one, *_]}
        ):
            return messages_in(one) or (list(_message("assistant", one)) if dig(one, "text") else [])
    return []


def _listed(items: list[Any], default: Role) -> list[Message]:
    found = [messages_in(parsed(item), default) for item in items]
    unknown = (item for item, read in zip(items, found, strict=True) if item and not read)
    # Passing over one message could give its reply to another question.
    if any(found) and not all(_kind_of(item)[0] == "unseen" for item in unknown):
        raise Unread("with a message of a shape that is not known")
    return [message for each in found for message in each]


def _role_in(kind: str) -> str:
    """The role of a LangChain type or class, such as `ai` or `AIMessageChunk`."""
    return _ROLES.get(kind.lower().partition("message")[0], "")


def _message(written: str, body: dict[str, Any]) -> Iterator[Message]:
    if not (role := _ROLES.get(written.strip().lower())):
        raise Unread(f"with the role {written[:40]!r}, which is not user, assistant, system or tool")
    if body.get("example") is True or as_text(body.get("name")).startswith("example_"):
        return
    content = first(body, "content", "parts", "value", "text", "refusal", "output")
    if role == "tool" and not _is_parts(content):
        yield _result(body, content)
        return
    if isinstance(content, str) and _is_parts(parts := parsed(content)):
        content = parts
    extra = dig(body, "additional_kwargs")
    asked = parsed(first(body, "tool_calls", "function_call") or first(extra, "tool_calls", "function_call"))
    calls = [_call(each) for each in objects(asked if isinstance(asked, list) else [asked])]
    texts, results = [], []
    for part in content if isinstance(content, list) else [content]:
        kind, inner = _kind_of(part)
        if kind == "text":
            texts.append(as_text(inner))
        elif kind == "file":
            texts.append(f"[attachment {fingerprint(inner)[:8]}]")
        elif kind == "call" and not asked:
            calls.append(_call(inner))
        elif kind == "result":
            results.append(_result(inner, first(inner, "content", "response", "result", "output")))
        elif not kind and isinstance(content, dict) and role == "assistant":
            texts.append(as_text(content))
        elif not kind:
            raise Unread("with a part of a message that is not known")
    text = "\n".join(filter(None, texts))
    # Anthropic, Bedrock and Gemini send a tool's result as the user's message, sometimes with a note.
    yield from results
    if not results or (role == "assistant" and (text or calls)):
        yield _result(body, text) if role == "tool" else Message(role, text, tuple(calls))


def _is_parts(value: Any) -> bool:
    return bool(objects(value)) and all(isinstance(part, dict) and _kind_of(part)[0] for part in value)


def _is_text(part: dict[str, Any]) -> bool:
    """Whether a part declares itself to be text. A structured answer may have a `text` key too."""
    return "type" in part and "text" in part and _kind_of(part)[0] == "text"


def _kind_of(part: Any) -> tuple[str, Any]:
    """A key of `_KINDS`, or "" if the part is not known, with what it holds."""
    if not isinstance(part, dict):
        return "text", part
    if part.get("thought"):
        return "unseen", None
    # Part is the class of every part that Gemini's client prints.
    if (named := first(part, "type", "part_kind")) and named != "Part":
        kind = _PARTS.get(re.sub("[-_]", "", str(named).lower()), "")
        return kind, first(part, "text", "content", "refusal", "json") if kind == "text" else part
    known = [(_PARTS.get(key.replace("_", "").lower()), part[key]) for key in part if part[key] is not None]
    found = [(kind, inner) for kind, inner in known if kind]
    return min(found, key=lambda each: each[0] == "unseen", default=("", None))


def _id_of(body: Any) -> str:
    return as_text(first(body, "tool_call_id", "call_id", "tool_use_id", "toolUseId", "toolCallId", "id"))


def _call(body: Any) -> ToolCall:
    function = dig(body, "function") or body
    given = parsed(first(function, "arguments", "args", "input")) or {}
    name = as_text(first(function, "name", "tool_name", "toolName")) or "tool"
    return ToolCall(_id_of(body), name, given if isinstance(given, dict) else as_text(given))


def _result(body: Any, content: Any) -> Message:
    if _is_parts(content):
        content = "\n".join(as_text(inner) for kind, inner in map(_kind_of, content) if kind == "text")
    failed = dig(body, "is_error") is True or dig(body, "status") == "error"
    return Message("tool", as_text(content), call_id=_id_of(body), failed=failed)
