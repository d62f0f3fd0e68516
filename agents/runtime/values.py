"""Messages and values as a trial's record holds them: plain data, in no framework's classes."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

# What JSON can hold. In a span, a Message may stand wherever a value may.
Json: TypeAlias = Any
Role = Literal["system", "user", "assistant", "tool"]

_SURROGATE = re.compile("[\ud800-\udfff]")
PDF = "application/pdf"
# The most pages of a PDF that every provider takes.
MAX_PAGES = 100
MAX_DEPTH = 50
# How many characters of a value a page or an export shows.
MAX_TEXT = 20_000
# As the `steps` export writes them.
_ROLE_NAMES = {"system": "system", "user": "human", "assistant": "ai", "tool": "tool"}


@dataclass(frozen=True)
class ToolCall:
    """A call that a model asked for. If it was malformed, `arguments` is the text that the model wrote."""

    id: str
    name: str
    arguments: dict[str, Json] | str


@dataclass(frozen=True)
class Attachment:
    """An image or a file in a message. The record names it, and holds at most a preview."""

    media_type: str
    # Its file's name or its URL, if it has one.
    name: str
    # Of its bytes. Empty for one that was given by URL.
    sha256: str
    # A small JPEG in base64, of an image that is not one of the question's own files.
    preview: str = ""


@dataclass(frozen=True)
class Message:
    role: Role
    text: str
    calls: tuple[ToolCall, ...] = ()
    # Of a tool's result: the call that it answers, and whether that failed.
    call_id: str = ""
    failed: bool = False
    # Of a model's reply: why it declined, and whether it ran into the output cap.
    refusal: str = ""
    cut_off: bool = False
    attachments: tuple[Attachment, ...] = ()


def texts_in(value: Json) -> Iterator[str]:
    """Every text in a value, at any depth, including the arguments of a message's calls."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Message):
        yield from texts_in([value.text, *(call.arguments for call in value.calls)])
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)


def map_texts(value: Json, change: Callable[[str], str]) -> Json:
    """A copy in which `change` has been applied to each text that `texts_in` finds."""
    if isinstance(value, Message):
        text = change(value.text)
        calls = tuple(replace(call, arguments=map_texts(call.arguments, change)) for call in value.calls)
        return replace(value, text=text, calls=calls)
    if isinstance(value, dict):
        return {name: map_texts(item, change) for name, item in value.items()}
    if isinstance(value, list):
        return [map_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def encodable(text: str) -> str:
    """The text without any half of an emoji, which is valid in JSON but cannot be sent on or stored."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def parsed(text: str) -> Json:
    """The object or list that the text holds as JSON, or else the text."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return text
    return value if isinstance(value, dict | list) and _fits(value, MAX_DEPTH) else text


def _fits(value: Json, depth: int) -> bool:
    """Whether it is nested no deeper than this, so that reading it cannot overflow the stack."""
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return depth > 0 and all(_fits(item, depth - 1) for item in items)


def as_text(value: Json) -> str:
    """A value written out for a person or a model to read. No code should parse it."""
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, Message):
        return "\n".join(_lines(value))
    if is_messages(value):
        return "\n\n".join(map(_with_role, value))
    return json.dumps(value, default=_with_role, ensure_ascii=False)


def is_messages(value: Json) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, Message) for item in value)


def shorten(text: str, most: int = MAX_TEXT) -> str:
    """The start of a long text, with a note of how much is left out."""
    extra = len(text) - most
    # A text that already ends in such a note keeps it.
    return text if extra <= 50 else f"{text[:most]}\n[{extra:,} more characters]"


def _lines(message: Message) -> Iterator[str]:
    if message.text:
        yield message.text
    for attachment in message.attachments:
        yield f"[{attachment.media_type}] {attachment.name}".strip()
    for call in message.calls:
        malformed = "malformed call: " if isinstance(call.arguments, str) else ""
        yield f"→ {malformed}{call.name}({as_text(call.arguments)})"
    if message.refusal:
        yield f"[refused] {message.refusal}"
    if message.cut_off:
        yield "[cut off at the output cap]"


def _with_role(message: Message) -> str:
    return f"[{_ROLE_NAMES[message.role]}] {as_text(message)}"


def file_block(media_type: str, base64: str, name: str = "document.pdf") -> dict[str, Any]:
    """An image or a PDF as a block of a message. A case's file keeps no name, which may give the answer away."""
    block = {"type": "image", "mime_type": media_type, "base64": base64}
    return block | {"type": "file", "filename": name} if media_type == PDF else block
