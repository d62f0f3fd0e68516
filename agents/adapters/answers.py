"""Read the answer, and any documents beside it, from whatever an agent returned."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import BaseMessage
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from bakeoff.agents.runtime.agent import Reply
from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.errors import TrialEnded
from bakeoff.agents.runtime.events import Passage, Retrieved

ANSWER_KEYS = (
    "answer",
    "output",
    "final_output",
    "final_answer",
    "response",
    "result",
    "generation",
    "reply",
)
DOCUMENT_KEYS = ("documents", "source_documents", "docs", "context", "contexts", "sources")


def read_reply(returned: Any, field: str = "") -> Reply:
    """`field` is a dotted path to the answer, where the user has named one."""
    if isinstance(returned, tuple) and len(returned) == 2 and isinstance(returned[1], list | tuple):
        returned = {"answer": returned[0], "documents": returned[1]}
    record_documents(returned)
    return Reply(text_of(at(returned, field) if field else _answer_in(returned)))


def _answer_in(returned: Any) -> Any:
    if isinstance(returned, str | BaseMessage):
        return returned
    for key in ANSWER_KEYS:
        if (found := part(returned, key)) is not None:
            return found
    for path in ("messages.-1", "choices.0.message"):
        if (message := _follow(returned, path)) is not None:
            return message if isinstance(message, BaseMessage) else part(message, "content")
    return returned


def text_of(answer: Any) -> str:
    """0 and False are answers. A structure with one field is that field, and any other is its JSON."""
    if isinstance(answer, BaseMessage):
        return str(answer.text)
    if not (isinstance(answer, BaseModel | Mapping | list) or is_dataclass(answer)):
        return "" if answer is None else str(answer)
    plain = to_jsonable_python(answer, fallback=str)
    if isinstance(plain, dict) and len(plain) == 1:
        return text_of(*plain.values())
    return json.dumps(plain, ensure_ascii=False) if plain else ""


def part(value: Any, key: str) -> Any:
    if isinstance(value, Mapping):
        return value.get(key)
    if isinstance(value, list | tuple) and key.removeprefix("-").isdecimal():
        return value[int(key)] if -len(value) <= int(key) < len(value) else None
    found = getattr(value, key, None)
    return None if callable(found) else found


def _follow(value: Any, path: str) -> Any:
    for key in path.split("."):
        value = part(value, key)
    return value


def at(value: Any, path: str) -> Any:
    if (found := _follow(value, path)) is None:
        held = f" It has: {', '.join(map(str, value))}." if isinstance(value, Mapping) else ""
        raise TrialEnded(
            f"The agent's reply has nothing at '{path}'.{held} Name the answer with @answer_key=."
        )
    return found


def record_documents(returned: Any) -> None:
    for key in DOCUMENT_KEYS:
        found = part(returned, key)
        if isinstance(found, list | tuple) and (found or key == "documents"):
            current().record(Retrieved(current().question, passages_of(found)))
            return


def passages_of(documents: Sequence[Any]) -> tuple[Passage, ...]:
    return tuple(map(_passage, documents))


def _passage(document: Any) -> Passage:
    if isinstance(document, str):
        return Passage("", document)
    if isinstance(document, Document):
        return Passage(str(document.metadata.get("source", "")), document.page_content)
    texts = (part(document, key) for key in ("text", "page_content", "content"))
    source = part(document, "source") or _follow(document, "metadata.source")
    return Passage(str(source or ""), str(next(filter(None, texts), "")))
