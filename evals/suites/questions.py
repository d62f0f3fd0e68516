"""Turns a table into cases, and back."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from bakeoff.agents.errors import InputError
from bakeoff.evals.suites.suite import Case
from bakeoff.evals.suites.tables import read_table, write_csv

MAX_QUESTIONS = 50_000


class AmbiguousColumns(InputError):
    def __init__(self, message: str, field: str, choices: tuple[str, ...]) -> None:
        super().__init__(message)
        self.field = field
        self.choices = choices


def read_questions(
    path: Path, columns: Mapping[str, str] | None = None, details: Collection[str] = ()
) -> tuple[Case, ...]:
    def split(text: str) -> list[str]:
        return text.split(" | ") if text else []

    return tuple(
        Case.model_validate(
            {
                "id": c.get("id") or hashlib.sha256(c["question"].encode()).hexdigest()[:10],
                "question": c["question"],
                "answers": split(c.get("answer", "")),
                "route": c.get("route") or None,
                "sources": split(c.get("sources", "")),
                "tags": split(c.get("tags", "")),
                "paths": split(c.get("trajectory", "")),
                "details": {name: c[name] for name in details if c.get(name)},
            }
        )
        for c in (row.cells for row in read_table(path, ["question"], MAX_QUESTIONS).rows)
    )


def write_questions(path: Path, cases: Sequence[Case]) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as out:
        rows = ([c.id, c.question, " | ".join(c.answers), c.route] for c in cases)
        write_csv(out, ["id", "question", "answer", "route"], rows)
