"""Find the code in a model's reply."""

import re
from functools import cache
from textwrap import dedent
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

# Markdown wants a fence on a line of its own, and models do not always give it one.
_CODE_AFTER_FENCE = re.compile(r"(```(?:sql|python)?) ?(?=(?:select|with|def|import|from) )", re.IGNORECASE)
_FENCE_AFTER_TEXT = re.compile(r"^([^\s`>#][^`\n]*)(?<!^[-*+] )(?<!^\d\. )(```\w*)[ \t]*$", re.MULTILINE)
_FENCE_AFTER_CODE = re.compile(r"(?<=[^\s`])```(?![^\s.,])")


def code_blocks(reply: str) -> list[str]:
    """Each fenced block. A reply cut off at the output cap leaves its last fence open, and that counts."""
    lines = reply.replace("\r\n", "\n").split("\n")
    text = "\n".join(
        line if line[:1].isspace() else _CODE_AFTER_FENCE.sub("\\1\n", line, 1) for line in lines
    )
    blocks = []
    for token in _parser().parse(_FENCE_AFTER_TEXT.sub("\\1\n\\2", text)):
        if token.type == "fence" and token.map:
            closed = token.map[1] - token.map[0] > len(token.content.removesuffix("\n").split("\n")) + 1
            blocks.append(token.content if closed else _FENCE_AFTER_CODE.split(token.content)[0])
        elif token.type == "code_block" and token.content.startswith(("```", "~~~")):
            blocks += code_blocks(token.content)
    return [dedent(block).strip("\n") for block in blocks if block.strip()]


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).disable("inline")
