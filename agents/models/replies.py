"""Ask a model for a choice or a list, and read the reply as models really write it."""

import ast
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage
from langchain_core.runnables import Runnable

Model = Runnable[LanguageModelInput, AIMessage]

_VERDICT_FIELDS = ("score", "binary_score", "verdict", "grade", "relevant", "correct", "answer")
_YES = {"yes", "true", "1", "1.0", "correct", "relevant", "pass"}
_NO = {"no", "false", "0", "0.0", "incorrect", "irrelevant", "wrong", "fail"}


@dataclass(frozen=True)
class YesNo:
    """`yes` is None when the reply was unreadable; `reason` is then the reply itself."""

    yes: bool | None
    reason: str = ""


def after_thinking(text: str) -> str:
    return text.rpartition("</think>")[2].partition("<think>")[0].strip()


async def ask_yes_no(model: Model, prompt: str, *, with_reason: bool = False) -> YesNo:
    # The reason comes first, so that the verdict can follow from it.
    reason = {"reason": {"type": "string"}} if with_reason else {}
    return read_verdict(
        await _ask(model, prompt, {**reason, "score": {"type": "string", "enum": ["yes", "no"]}})
    )


async def ask_choice(model: Model, prompt: str, options: Sequence[str]) -> str | None:
    reply = await _ask(model, prompt, {"choice": {"type": "string", "enum": list(options)}})
    said = [str(found.get("choice")) for found in _objects(reply)] or [reply]
    chosen = {text.strip(" .\"'*`").lower() for text in said}
    return next((option for option in options if chosen == {option.lower()}), None)


async def ask_list(model: Model, prompt: str, field: str, most: int) -> list[str]:
    """Up to `most` strings, or none if the reply is unreadable."""
    reply = await _ask(
        model, prompt, {field: {"type": "array", "items": {"type": "string"}, "maxItems": most}}
    )
    items: list[Any] = next(
        (found[field] for found in _objects(reply) if isinstance(found.get(field), list)), []
    )
    return list(dict.fromkeys(item.strip() for item in items if isinstance(item, str) and item.strip()))[
        :most
    ]


async def _ask(model: Model, prompt: str, properties: dict[str, Any]) -> str:
    # The clients' own parsers raise or return None on a plain "Yes.", so the reply is read here.
    schema = {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }
    reply: AIMessage = await model.ainvoke(prompt, reply_schema=schema)
    return json.dumps(reply.tool_calls[0]["args"]) if reply.tool_calls else after_thinking(reply.text)


def read_verdict(reply: str) -> YesNo:
    text = after_thinking(reply)
    verdicts = []
    for found in _objects(text):
        if field := next((name for name in _VERDICT_FIELDS if name in found), None):
            reason = found.get("reason") or found.get("reasoning") or found.get("explanation") or ""
            verdicts.append(YesNo(_read_word(str(found[field])), str(reason)))
    if not verdicts:
        return YesNo(_read_word(text), text)
    # Two verdicts that disagree, as when a judge quotes one planted in the answer, settle nothing.
    agreed = len({verdict.yes for verdict in verdicts}) == 1 and verdicts[-1].yes is not None
    return verdicts[-1] if agreed else YesNo(None, text)


def _read_word(text: str) -> bool | None:
    """A verdict must open the reply and stand alone: "No idea" and "yes or no?" are not verdicts."""
    opening = re.match(
        r"""[\s*"'`#]*(?:(?:verdict|answer|score|grade)[*\s]*:[*\s]*)?(not\s+)?([a-z]+|[\d.]*\d)[*"'`]*"""
        r"(?:\s*$|[.,!;:](?!\d)|[ \t]*[\n(]|\s+[-–—]\s|\s+(?:it|the|this|because)\b)",
        text.lower(),
    )
    if not opening or opening[2] not in _YES | _NO:
        return None
    return (opening[2] in _YES) != bool(opening[1])


def _objects(text: str) -> Iterator[dict[str, Any]]:
    """Each whole JSON or Python object in the text. Nothing cut off is repaired into a verdict."""
    position = 0
    while (start := text.find("{", position)) >= 0:
        try:
            found, position = json.JSONDecoder(strict=False).raw_decode(text, start)
        except (ValueError, RecursionError):
            position = start + 1
            try:
                found = ast.literal_eval(text[start : text.find("}", start) + 1])
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
        if isinstance(found, dict):
            yield {str(name).lower(): value for name, value in found.items()}
