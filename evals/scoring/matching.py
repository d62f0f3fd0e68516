"""The keyless answer scorer: does an answer state one of the references?"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

VERSION = "1"

_DECLINE = re.compile(r"\b(?:do(?: not|n't) (?:know|say)|can(?:not|'t) (?:tell|answer)|unknown)\b", re.I)


@dataclass(frozen=True)
class Match:
    correct: bool
    reason: str


def match(question: str, references: Sequence[str], answer: str) -> Match:
    """Say whether the answer states any one of the references."""
    said = f" {_words(answer)} "
    for reference in references:
        if (words := _words(reference)) and f" {words} " in said:
            return Match(True, f'The answer states "{reference}".')
    return Match(False, "The answer does not state the reference.")


def declines(answer: str) -> bool:
    """Say whether the answer says that it cannot tell."""
    return bool(_DECLINE.search(answer))


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+(?:[.,]\d+)*", text.casefold()))
