"""The facts that a report should state: one a line, with the words that matter between asterisks."""

import re
from dataclasses import dataclass

from bakeoff.evals.records.suite import Case

COLUMN = "facts"
MAX_FACTS = 50
_MARKED = re.compile(r"\*+([^*]+)\*+")


@dataclass(frozen=True)
class Fact:
    text: str
    # What the keyless match looks for, all in one sentence. Each has its alternatives.
    keys: tuple[tuple[str, ...], ...]


def facts_of(case: Case) -> list[Fact]:
    lines = filter(None, map(str.strip, str(case.details.get(COLUMN, "")).splitlines()))
    return [_fact(line) for line in dict.fromkeys(lines)]


def _fact(line: str) -> Fact:
    line = re.sub(r"^[-*•] ", "", line)
    keys = tuple(tuple(map(str.strip, marked.split("|"))) for marked in _MARKED.findall(line))
    text = _MARKED.sub(lambda marked: marked[1].partition("|")[0].strip(), line)
    return Fact(text, keys or ((text,),))
