"""Find the code in a model's reply."""

import re
from textwrap import dedent

# A reply cut off at the output cap leaves its last fence open.
_FENCE = re.compile(r"```(?:[\w+-]*[ \t]*\n|(?i:sql|python) )?(.*?)(?:```|\Z)", re.DOTALL)


def code_blocks(reply: str) -> list[str]:
    return [
        dedent(block).strip("\n") for block in _FENCE.findall(reply.replace("\r\n", "\n")) if block.strip()
    ]
