"""The facts that a report should state: one a line, with the words that matter between asterisks."""

import re
from contextlib import suppress
from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from bakeoff.evals.records.suite import Case

COLUMN = "facts"
MAX_FACTS = 50
_LIST = TypeAdapter(list[str])
_MARKED = re.compile(r"\*+([^*]+)\*+")


@dataclass(frozen=True)
class Fact:
    text: str
    # What the rule-based match looks for, all in one sentence. Each has its alternatives.
    keys: tuple[tuple[str, ...], ...]

    @property
    def is_prose(self) -> bool:
        """Whether it has no marked words, and is too long for a report to have it word for word."""
        return self.keys == ((self.text,),) and len(self.text.split()) > 3


def facts_of(case: Case) -> list[Fact]:
    written = str(case.details.get(COLUMN, ""))
    # A JSON or YAML file has them as a list.
    with suppress(ValidationError):
        written = "\n".join(_LIST.validate_json(written))
    lines = filter(None, map(str.strip, written.splitlines()))
    return [_fact(line) for line in dict.fromkeys(lines)]


def _fact(line: str) -> Fact:
    line = re.sub(r"^[-*•] ", "", line)
    keys = tuple(tuple(map(str.strip, marked.split("|"))) for marked in _MARKED.findall(line))
    text = _MARKED.sub(lambda marked: marked[1].partition("|")[0].strip(), line)
    return Fact(text, keys or ((text,),))
