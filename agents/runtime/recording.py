"""Copy what an agent handled, such as LangChain's messages or a graph's state, into plain values for the record."""

from base64 import b64decode
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from datetime import date, time
from decimal import Decimal
from enum import Enum
from functools import cache
from hashlib import sha256
from math import isfinite
from pathlib import PurePath
from typing import Any
from uuid import UUID

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolMessage
from pydantic import BaseModel

from bakeoff.agents.runtime.attachments import preview_of
from bakeoff.agents.runtime.reply_facts import refusal_of, was_cut_off
from bakeoff.agents.runtime.values import MAX_DEPTH, Attachment, Json, Message, Role, ToolCall, shorten

# The most characters that are kept of a model's reply, or of one tool call's arguments or result.
MAX_VALUE = 1_000_000
# The same for a user or system message, and for a graph's state at one node. These are shown, and never scored.
MAX_SHOWN = 20_000
# The most images of one trial that are kept as pictures. Later ones are only named.
MAX_PREVIEWS = 30
LEFT_OUT = "[more, not stored]"


class Recorder:
    """Makes the values of one trial. `clean` takes keys out of every text."""

    def __init__(self, clean: Callable[[str], str] = str, files: Iterable[Mapping[str, Any]] = ()) -> None:
        self._clean = cache(clean)
        # By an image's base64. The question's own `files` are stored whole, and need none.
        self._previews = {file["base64"]: "" for file in files}
        # Each prompt repeats the messages before it, which are converted once. Holding the original keeps its id taken.
        self._messages: dict[int, tuple[BaseMessage, Message]] = {}

    def value(self, value: Any, room: float = MAX_VALUE) -> Json:
        """A deep copy as JSON and Messages, cut off after `room` characters. Other objects become their repr."""
        ancestors: set[int] = set()

        def copy(value: Any) -> Json:
            nonlocal room
            room -= 1
            if isinstance(value, Enum):
                return copy(value.value)
            if isinstance(value, str):
                text = self._clean(str.__str__(value))
                text = text if len(text) <= room else shorten(text, max(int(room), 200))
                room -= len(text)
                return text
            if isinstance(value, BaseMessage):
                return self.message(value)
            if value is None or isinstance(value, bool):
                return value
            if isinstance(value, float) and isfinite(value):
                return float(value)
            # Python refuses to write out an integer of thousands of digits.
            if isinstance(value, int) and value.bit_length() < 10_000:
                return int(value)
            if id(value) in ancestors or len(ancestors) > MAX_DEPTH:
                return LEFT_OUT
            ancestors.add(id(value))
            try:
                return copy_parts(value)
            except Exception:  # a user's object can fail in any method
                return f"<{type(value).__name__}>"
            finally:
                ancestors.remove(id(value))

        def copy_parts(value: Any) -> Json:
            if isinstance(value, list | tuple | set | frozenset):
                items: list[Json] = []
                for item in value:
                    if room < 0 and not isinstance(item, BaseMessage):
                        return [*items, LEFT_OUT]
                    items.append(copy(item))
                return items
            if (named := _fields_of(value)) is None:
                prints_well = isinstance(value, date | time | Decimal | UUID | PurePath)
                return copy(str(value) if prints_well else repr(value))
            copied: dict[str, Json] = {}
            for name, item in named:
                # One long field does not hide the few others beside it.
                if room < 0 and len(copied) > 20:
                    return copied | {"…": LEFT_OUT}
                copied[self._clean(str(name))] = copy(item)
            return copied

        return copy(value)

    def plain(self, value: Any, room: float = MAX_VALUE) -> Json:
        """As `value`, with a message as its text, so that it is plain JSON."""
        return _without_messages(self.value(value, room))

    def message(self, message: BaseMessage) -> Message:
        if id(message) not in self._messages:
            self._messages[id(message)] = message, self._convert(message)
        return self._messages[id(message)][1]

    def _convert(self, message: BaseMessage) -> Message:
        room = MAX_VALUE if isinstance(message, AIMessage | ToolMessage) else MAX_SHOWN
        text = self.value(message.text, room)
        files = () if isinstance(message.content, str) else tuple(self._attachments(message))
        if isinstance(message, ToolMessage):
            id = self._clean(message.tool_call_id)
            return Message("tool", text, call_id=id, failed=message.status == "error", attachments=files)
        if not isinstance(message, AIMessage):
            role: Role = "system" if isinstance(message, SystemMessage) else "user"
            return Message(role, text, attachments=files)
        asked: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
        calls = tuple(
            ToolCall(
                *(self.value("" if call[part] is None else call[part]) for part in ("id", "name", "args"))
            )
            for call in asked
        )
        refusal = self._clean(refusal_of(message) or "")
        return Message(
            "assistant", text, calls, refusal=refusal, cut_off=was_cut_off(message), attachments=files
        )

    def _attachments(self, message: BaseMessage) -> Iterator[Attachment]:
        # An agent may have written any block, and one that cannot be read must not lose the trial.
        with suppress(Exception):
            for block in map(dict[str, Any], message.content_blocks):
                if block["type"] in ("image", "file", "audio", "video"):
                    name = (
                        block.get("url") or block.get("filename") or block.get("extras", {}).get("filename")
                    )
                    digest = sha256(b64decode(block["base64"])).hexdigest() if "base64" in block else ""
                    image = block.get("base64", "") if block["type"] == "image" else ""
                    if image and image not in self._previews and len(self._previews) < MAX_PREVIEWS:
                        self._previews[image] = preview_of(image)
                    media_type = str(block.get("mime_type") or block["type"])
                    yield Attachment(
                        media_type, self.value(name or "", 200), digest, self._previews.get(image, "")
                    )


def _fields_of(value: Any) -> Iterable[tuple[Any, Any]] | None:
    if isinstance(value, Mapping):
        return value.items()
    if isinstance(value, BaseModel):
        # A tool or a model client is a BaseModel too, and its fields may hold a key that its repr hides.
        hidden = {name for name, field in type(value).model_fields.items() if field.exclude or not field.repr}
        return [(name, item) for name, item in value if name not in hidden]
    if is_dataclass(value) and not isinstance(value, type):
        return [(field.name, getattr(value, field.name)) for field in fields(value) if field.repr]
    return None


def _without_messages(value: Json) -> Json:
    if isinstance(value, dict):
        return {name: _without_messages(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_messages, value))
    return value.text if isinstance(value, Message) else value
