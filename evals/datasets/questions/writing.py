"""Turns cases into a questions file."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.files import replacing
from bakeoff.evals.datasets.formats.delimited import write_csv
from bakeoff.evals.datasets.questions.case_files import saved_path, write_files
from bakeoff.evals.datasets.questions.columns import NAMES
from bakeoff.evals.records.slices import FURTHER
from bakeoff.evals.records.suite import Case


def write_questions(path: Path, cases: Sequence[Case]) -> None:
    """Writes a CSV file that `read_questions`, given the names of the details, reads back equal."""
    write_rows(path, [as_row(case) for case in cases])
    write_files(path.parent, cases)


def as_row(case: Case) -> dict[str, str]:
    """A case as it is typed in a questions file."""
    return {
        "id": case.id,
        "question": case.question,
        "answer": _joined(case.answers),
        "route": case.route or "",
        "sources": _joined(case.sources),
        "tags": _joined(case.tags, unsafe="|,;"),
        "history": _json(case.history) if case.history else "",
        "trajectory": _paths(case),
        **{name: _detail(name, value) for name, value in case.details.items()},
        **({"rubric": _joined(case.rubric, unsafe="|\n\r")} if case.rubric else {}),
        **({"files": _joined([*map(saved_path, case.files)], unsafe="|\n")} if case.files else {}),
        **({"inputs": _json(case.inputs)} if case.inputs else {}),
        **{FURTHER + name: text for name, text in case.metadata.items()},
    }


def write_rows(path: Path, rows: Sequence[Mapping[str, str]]) -> None:
    columns = list(dict.fromkeys([*NAMES, *(name for row in rows for name in row)]))
    try:
        with replacing(path) as draft, draft.open("w", encoding="utf-8-sig", newline="") as out:
            write_csv(out, columns, ([row.get(name, "") for name in columns] for row in rows))
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Choose another place.") from None


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _detail(name: str, value: Any) -> str:
    if name == "calls" and not isinstance(value, str):
        # A case holds them as pairs, and a file as objects.
        value = [{tool: arguments} for tool, arguments in value]
    return value if isinstance(value, str) else _json(value)


def _joined(items: Sequence[str], unsafe: str = "|") -> str:
    """Join items with bars, which are easy to edit. Use JSON where bars would not read back as meant."""
    plain = not any(item.startswith(("[", "#")) or set(item) & set(unsafe) for item in items)
    return " | ".join(items) if plain else _json(items)


def _paths(case: Case) -> str:
    if all(
        path and all(not s.arguments and re.fullmatch(r"[\w.-]+", s.name) for s in path)
        for path in case.paths
    ):
        return " | ".join(" > ".join(step.name for step in path) for path in case.paths)
    return _json([[step.model_dump(mode="json") for step in path] for path in case.paths])
