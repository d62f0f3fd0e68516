"""Find the messages, tool calls, passages, rows and code in a span's text, which is all that a trace stores.

Text that fits no shape is shown as it is.
"""

import json
import re
from dataclasses import dataclass
from typing import Any

from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Keyword, Literal, Name
from pygments.util import ClassNotFound

from bakeoff.evals.tasks.task_type import TaskType

_ROLES = {"system": "System", "human": "User", "ai": "Model", "tool": "Tool result"}
_MESSAGE = re.compile(rf"(?:\A|\n\n)\[({'|'.join(_ROLES)})\] ")
_PIECE = re.compile(
    r"^```(?P<language>[\w+-]*)[ \t]*\n(?P<code>.*?)(?:^```[ \t]*$|\Z)"
    r"|^→ (?P<tool>[^\n(]+)\((?P<arguments>[^\n]*)\)$"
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


@dataclass(frozen=True)
class Block:
    # text, code, value, rows, passage, message, call or field.
    shape: str
    # A role, a tool's or field's name, a passage's source, or the language of code.
    label: str = ""
    text: str = ""
    inside: tuple["Block", ...] = ()

    @property
    def tokens(self) -> list[tuple[str, str]]:
        """The code in pieces, each with its style."""
        try:
            lexer = get_lexer_by_name(self.label, stripnl=False, ensurenl=False)
        except ClassNotFound:
            return [("", self.text)]
        return [
            (next((style for kind, style in _STYLES.items() if token in kind), ""), text)
            for token, text in lexer.get_tokens(self.text)
        ]


def read(text: str, kind: TaskType | None, depth: int = 0) -> tuple[Block, ...]:
    if depth > MAX_DEPTH:
        return (Block("text", text=text),)
    if _MESSAGE.match(text):
        parts = _MESSAGE.split(text)[1:]
        return tuple(
            Block("message", _ROLES[role], inside=read(body, kind, depth + 1))
            for role, body in zip(parts[::2], parts[1::2], strict=True)
        )
    if text.startswith(("{", "[")) and (value := _json(text)):
        return _of_value(value, kind, depth + 1)
    blocks = list[Block]()
    place = 0
    for piece in _PIECE.finditer(text):
        blocks += _prose(text[place : piece.start()], kind)
        place = piece.end()
        if piece["tool"]:
            arguments = () if piece["arguments"] == "{}" else read(piece["arguments"], kind, depth + 1)
            blocks.append(Block("call", piece["tool"], inside=arguments))
        elif piece["number"]:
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


def _of_value(value: Any, kind: TaskType | None, depth: int) -> tuple[Block, ...]:
    if isinstance(value, str) and value:
        return read(value, kind, depth)
    if isinstance(value, dict) and value.keys() == {"source", "text"}:
        return (Block("passage", str(value["source"]), str(value["text"])),)
    if value and depth <= MAX_DEPTH:
        if isinstance(value, dict):
            return tuple(
                Block("field", name, inside=_of_value(each, kind, depth + 1)) for name, each in value.items()
            )
        if isinstance(value, list) and all(isinstance(each, str | dict) for each in value):
            return tuple(block for each in value for block in _of_value(each, kind, depth))
    return (Block("value", text=json.dumps(value, ensure_ascii=False)),)


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
