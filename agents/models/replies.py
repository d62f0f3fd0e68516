"""Ask a model for a choice or a list, and read the reply as models really write it."""

import ast
import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from langchain_core.language_models import LanguageModelInput
    from langchain_core.messages import AIMessage
    from langchain_core.runnables import Runnable

Model: TypeAlias = "Runnable[LanguageModelInput, AIMessage]"

# A prompt that ends with this gets a plain word for its reply. Forced into JSON, a small model leans to yes.
YES_OR_NO = "Answer Yes or No."

_THINKING = re.compile(
    r"""<(?P<end>/)?(?:\w{1,8}:)?(?:think|thinking|thoughts?|reasoning|reflection|scratchpad)>
    | \[(?P<bracket>/)?(?-i:THINK)\] | ◁(?P<triangle>/)?think▷ | <\|(?:begin|(?P<of>end))_of_thought\|>
    | <\|channel\|>(?:analysis|(?P<final>final))<\|message\|>""",
    re.VERBOSE | re.IGNORECASE,
)
# Not where it is quoted, or is followed by an ordinary word, as in "wrapped in <tool_call> tags".
_CALL = re.compile(
    r"""(?<![`'"])(?:<tool_call>|<function=|\[TOOL_CALLS\]|<\|python_tag\|>)(?! [a-z]+[ .,]|[.,;)])"""
    r'|"name"\s*:\s*"[^"]{1,80}"\s*,\s*"(?:arguments|parameters)"\s*:'
)
_OBJECT_START = re.compile(r"\s*(?:```\w*\s*)?(?=\{)")
_VERDICT_FIELDS = ("score", "binary_score", "verdict", "grade", "relevant", "correct", "answer")
_YES = {"yes", "true", "1", "1.0", "correct", "relevant", "pass"}
_NO = {"no", "false", "0", "0.0", "incorrect", "irrelevant", "wrong", "fail"}
# A word must stand alone, so "No idea" is no verdict; a digit must end its line, so "1. The answer" is none.
_WORD = (
    r"""[\s*"'`#]{0,9}(not\s)?([a-z]+|[01](?:\.0)?(?=[*"'`.]*[ \t]*$))[*"'`]*"""
    r"(?:[ \t]*$|[.,!;](?!\d)|(?:(?<=yes)|(?<=no)|(?<=incorrect)):(?!\W*(?:yes|no|true|false)\W*$)"
    r"|[ \t]*\(|\s[-–—]\s|\s(?:it|the|this|because)\b)"
)
_OPENING = re.compile(rf"(?:\W{{0,9}}answer\**:)?{_WORD}", re.MULTILINE)
_LABELLED = re.compile(
    r"(?:^|(?<=[.!;] ))[-*# \t]{0,9}(?:\d\. \**)?(?:(?:final|my|the|overall) )?"
    r"(?:verdict|score|grade|judge?ment|result|conclusion|decision|correct|relevant|supported|(?<=final )answer)"
    rf"\**(?: ?[:?=]| is\b){_WORD}",
    re.MULTILINE,
)
_CLOSING = re.compile(r"(?:\n|[.!?] )[*\s]{0,9}(not )?(yes|no|correct|incorrect)[*.!]*\Z")
_REMARK = re.compile(r"\b(?:answer|it) is (not )?(correct|incorrect|wrong)\b")
_AFTERTHOUGHT = re.compile(r"(?:[,:-]|\bso) \**(not )?(yes|no)[*.!]*\Z")


@dataclass(frozen=True)
class YesNo:
    """A model's verdict. `yes` is None when the reply was unreadable, and `reason` is then the reply itself."""

    yes: bool | None
    reason: str = ""


def after_thinking(text: str) -> str:
    """Leave out a model's thinking, finished or not. Some servers drop the tag that opens it."""
    kept: list[str] = []
    start: int | None = 0  # where the text being kept began; None while the model is thinking
    object_end = None
    for tag in _THINKING.finditer(text):
        if start is not None:
            object_end = _object_end(text, start) if object_end is None else object_end
            if tag.start() < object_end or _is_mentioned(tag):
                continue
        object_end = None
        if tag.lastgroup:
            if start is not None:
                kept.clear()
            start = tag.end()
        elif start is not None:
            kept.append(text[start : tag.start()])
            start = None
    return "".join([*kept, "" if start is None else text[start:]]).strip()


def _object_end(text: str, start: int) -> int:
    """Where a JSON object that opens the text ends. A tag inside it is part of a string."""
    if opening := _OBJECT_START.match(text, start):
        with suppress(ValueError, RecursionError):
            return json.JSONDecoder(strict=False).raw_decode(text, opening.end())[1]
    return 0


def _is_mentioned(tag: re.Match[str]) -> bool:
    """Whether a tag is only mentioned: quoted, as in code, or within a sentence and never closed."""
    text = tag.string
    before = text[tag.start() - 1 : tag.start()]
    if before and before in "`'\"":
        return not tag.lastgroup or text.startswith(before, tag.end())
    after_word = before == " " and text[tag.start() - 2 : tag.start() - 1].isalpha()
    return after_word and not tag.lastgroup and not _THINKING.search(text, tag.end())


def is_written_call(reply: str, tool_names: Collection[str] = ()) -> bool:
    """Whether the model wrote a tool call as text, in place of making it or answering."""
    names = "|".join(map(re.escape, tool_names))
    as_json = rf"""["'](?:name|tool|function|action)["']\s*:\s*["'](?:{names})["']"""
    arguments = r"""\(|\s*\{|\s*\((?=\w+ ?=|["'{)])"""
    as_code = (
        rf"^(?:```\w*\s*|Action:\s*)?[`\[]?(?:{names})(?!\(\)`? \w)(?:{arguments})"
        rf"|^(?:Action:\s*|(?=\w+_))(?:{names})$"
    )
    # Once a reply has defined a function it is a program, and a call in it is the program's own.
    opening = re.split(r"^(?:def|class) \w+[(:]", reply, maxsplit=1, flags=re.MULTILINE)[0]
    named = names and (re.search(as_json, reply) or re.search(as_code, opening, re.MULTILINE))
    return bool(named or _CALL.search(opening))


async def ask_yes_no(
    model: Model, prompt: str, *, with_reason: bool = False, files: Sequence[dict[str, Any]] = ()
) -> YesNo:
    """Ask for a verdict. Unless the prompt ends in YES_OR_NO, the reply is held to JSON so that it can be read."""
    asked = [{"role": "user", "content": [*files, {"type": "text", "text": prompt}]}] if files else prompt
    if prompt.rstrip().casefold().endswith(YES_OR_NO.casefold()):
        return read_verdict((await model.ainvoke(asked, reply_words=("Yes", "No"))).text)
    # The reason comes first, so that the verdict can follow from it.
    reason = {"reason": {"type": "string"}} if with_reason else {}
    reply = await _ask(model, asked, {**reason, "score": {"type": "string", "enum": ["yes", "no"]}})
    if with_reason:
        # A verdict that a judge repeats from what it was shown is not its own.
        reply = re.sub(r"\{[^{}]+\}", lambda found: "…" if found[0] in prompt else found[0], reply)
    return read_verdict(reply)


async def ask_choice(model: Model, prompt: str, options: Sequence[str]) -> str | None:
    reply = await _ask(model, prompt, {"choice": {"type": "string", "enum": list(options)}})
    said = [str(found.get("choice")) for found in _objects(reply)] or [reply]
    chosen = {text.strip(" .\"'*`").lower() for text in said}
    return next((option for option in options if chosen == {option.lower()}), None)


async def ask_list(model: Model, prompt: str, field: str, most: int) -> list[str]:
    """Up to `most` strings, or none if the reply is unreadable."""
    wanted = {"type": "array", "items": {"type": "string"}, "maxItems": most}
    objects = _objects(await _ask(model, prompt, {field: wanted}))
    items: list[Any] = next((found[field] for found in objects if isinstance(found.get(field), list)), [])
    texts = (item.strip() for item in items if isinstance(item, str))
    return list(dict.fromkeys(filter(None, texts)))[:most]


async def _ask(model: Model, prompt: "LanguageModelInput", properties: dict[str, Any]) -> str:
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
    """Read yes or no. Verdicts that disagree, as when a judge quotes one planted in the answer, give neither."""
    text = after_thinking(reply)
    verdicts: set[bool | None] = set()
    reason = text
    for found in _objects(text):
        # Beside a verdict, "answer" is the answer that was judged.
        fields = [name for name in _VERDICT_FIELDS if name in found]
        for name in [name for name in fields if name != "answer"] or fields:
            verdicts |= _read_prose(str(found[name])) or {None}
            reason = str(found.get("reason") or found.get("reasoning") or found.get("explanation") or "")
    verdicts |= _read_prose(re.sub(r"\{(?:.*\}|.*)", "{}", text, count=1, flags=re.DOTALL))
    return YesNo(verdicts.pop(), reason) if verdicts in ({True}, {False}) else YesNo(None, text)


def _read_prose(text: str) -> set[bool]:
    """The verdicts that open the text, close it, or follow a label such as "Verdict:"."""
    text = text.lower().strip()
    found = [_OPENING.match(text), *_LABELLED.finditer(text), _CLOSING.search(text)]
    said = [each for each in found if each and each[2] in _YES | _NO]
    # A remark is no verdict, but it can contradict one: "True, it names Paris, but the answer is wrong".
    remarks = [*_REMARK.finditer(text), *_AFTERTHOUGHT.finditer(text)] if said else ()
    return {(each[2] in _YES) != bool(each[1]) for each in (*said, *remarks)}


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
