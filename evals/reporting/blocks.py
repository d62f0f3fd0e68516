"""Lay a trace's values out as blocks: messages, tool calls and fields, and the passages, rows and code in a text.

Text that fits no shape is shown as it is.
"""

import json
import re
from dataclasses import dataclass, replace

from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Keyword, Literal, Name
from pygments.util import ClassNotFound

from bakeoff.agents.runtime.values import MAX_TEXT, Json, Message, as_text, map_texts, parsed, shorten
from bakeoff.evals.tasks.task_type import TaskType

_ROLES = {"system": "System", "user": "User", "assistant": "Model", "tool": "Tool result"}
_PIECE = re.compile(
    r"^```(?P<language>[\w+-]*)[ \t]*\n(?P<code>.*?)(?:^```[ \t]*$|\Z)"
    r"|^(?P<number>\[\d+\]) (?P<passage>.*?)(?=\n\n|\Z)",
    re.MULTILINE | re.DOTALL,
)
_STYLES = {
    Keyword: "keyword",
    Literal: "literal",
    Comment: "comment",
    Name.Function: "name",
    Name.Tag: "name",
}
# Values nested deeper than this are shown as JSON.
MAX_DEPTH = 4
# How many items of a list are shown.
MAX_ITEMS = 100


@dataclass(frozen=True)
class Block:
    # text, image, code, value, rows, passage, message, call or field.
    shape: str
    # A role, a tool's or field's name, a passage's source, or the language of code.
    label: str = ""
    text: str = ""
    inside: tuple["Block", ...] = ()

    @property
    def tokens(self) -> list[tuple[str, str]]:
        """A code block's text in pieces, each with its style."""
        try:
            lexer = get_lexer_by_name(self.label, stripnl=False, ensurenl=False)
        except ClassNotFound:
            return [("", self.text)]
        return [
            (next((style for kind, style in _STYLES.items() if token in kind), ""), text)
            for token, text in lexer.get_tokens(self.text)
        ]


def read(value: Json, kind: TaskType | None) -> tuple[Block, ...]:
    """Lay a value out as blocks. After MAX_TEXT characters in all, each further text gives only its start."""
    room = MAX_TEXT

    def fit(text: str) -> str:
        nonlocal room
        text = shorten(text, max(room, 200))
        room -= len(text)
        return text

    return _of_value(map_texts(value, fit), kind, 0) if value != "" else ()


def _of_text(text: str, kind: TaskType | None, depth: int) -> tuple[Block, ...]:
    if depth > MAX_DEPTH:
        return (Block("text", text=text),)
    if text.startswith(("{", "[")) and (value := parsed(text)) and value is not text:
        return _of_value(value, kind, depth + 1)
    blocks = list[Block]()
    place = 0
    for piece in _PIECE.finditer(text):
        blocks += _prose(text[place : piece.start()], kind)
        place = piece.end()
        if piece["number"]:
            blocks.append(Block("passage", piece["number"], piece["passage"]))
        else:
            blocks.append(
                Block("code", piece["language"] or (kind.language if kind else ""), piece["code"].rstrip())
            )
    return (*blocks, *_prose(text[place:], kind))


def _prose(text: str, kind: TaskType | None) -> list[Block]:
    blocks = list[Block]()
    for paragraph in filter(str.strip, text.strip("\n").split("\n\n")):
        in_code = blocks and blocks[-1].shape == "code" and paragraph[0].isspace()
        widths = {line.count(" | ") for line in paragraph.splitlines()}
        if kind and kind.language and (in_code or re.match(kind.code_start, paragraph)):
            block = Block("code", kind.language, paragraph)
        elif "\n" in paragraph and len(widths) == 1 and widths != {0}:
            block = Block("rows", text=paragraph)
        else:
            block = Block("text", text=paragraph)
        if blocks and blocks[-1].shape == block.shape != "rows":
            block = Block(block.shape, block.label, f"{blocks.pop().text}\n\n{paragraph}")
        blocks.append(block)
    return blocks


def _of_value(value: Json, kind: TaskType | None, depth: int) -> tuple[Block, ...]:
    if isinstance(value, str) and value:
        return _of_text(value, kind, depth)
    if isinstance(value, Message):
        calls = (
            Block(
                "call", call.name, inside=_of_value(call.arguments, kind, depth + 1) if call.arguments else ()
            )
            for call in value.calls
        )
        said = _of_text(as_text(replace(value, calls=())), kind, depth + 1)
        images = (Block("image", text=each.preview) for each in value.attachments if each.preview)
        return (Block("message", _ROLES[value.role], inside=(*said, *images, *calls)),)
    if isinstance(value, dict) and value.keys() == {"source", "text"}:
        return (Block("passage", str(value["source"]), str(value["text"])),)
    if value and depth <= MAX_DEPTH:
        if isinstance(value, dict) and len(value) <= MAX_ITEMS:
            return tuple(
                Block("field", name, inside=_of_value(each, kind, depth + 1)) for name, each in value.items()
            )
        if isinstance(value, list) and all(isinstance(each, str | dict | Message) for each in value):
            more = [f"[{len(value) - MAX_ITEMS:,} more]"] if len(value) > MAX_ITEMS else []
            return tuple(block for each in value[:MAX_ITEMS] + more for block in _of_value(each, kind, depth))
    return (Block("value", text=shorten(json.dumps(value, default=as_text, ensure_ascii=False))),)
