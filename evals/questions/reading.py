"""Turns a questions file into cases, and cases into a file."""

import hashlib
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.formats.files import located
from bakeoff.evals.formats.tables import JSON_SUFFIXES, Row, column_name, read_table, write_csv
from bakeoff.evals.questions import fields
from bakeoff.evals.questions.columns import HEADERS, NAMES, AmbiguousColumns, choose_columns, expand
from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.validation import validated

__all__ = ["MAX_QUESTIONS", "AmbiguousColumns", "as_row", "read_questions", "write_questions", "write_rows"]

MAX_QUESTIONS = 50_000

# A word processor's punctuation does not make a new question.
_STRAIGHT = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")


def read_questions(
    path: Path, columns: Mapping[str, str] | None = None, details: Collection[str] = ()
) -> tuple[Case, ...]:
    """`columns` maps a field to the file's column, or to "" for none. `details` are further columns to keep."""
    given = columns or {}
    headers = HEADERS | {column_name(name) for name in (*given.values(), *details) if name}
    table = expand(read_table(path, headers, MAX_QUESTIONS))
    chosen = choose_columns(path, table, given, details)
    if not table.rows:
        raise InputError(f"{path} has no questions. Add one row for each under the column names.")
    _check_rows(path, table.rows, chosen, headers)

    promptfoo = re.fullmatch(r"expected\d*|assert", chosen.get("answer", ""))
    typed = path.suffix.lower() not in JSON_SUFFIXES
    # Each field's name in a Case, and its reader.
    readers: dict[str, tuple[str, Callable[[str], Any]]] = {
        "id": ("id", str),
        "question": ("question", _question),
        "answer": ("answers", partial(fields.asserted if promptfoo else fields.answers, typed=typed)),
        "route": ("route", fields.route),
        "sources": ("sources", partial(fields.alternatives, separator=fields.ANY_BAR)),
        "tags": ("tags", fields.tags),
        "history": ("history", fields.history),
        "trajectory": ("paths", fields.paths),
    }
    drafts = []
    for row in table.rows:
        draft: dict[str, Any] = {"details": {}}
        for field, column in chosen.items():
            if field in readers:
                name, read = readers[field]
                with located(f"{path}, row {row.number}, column {column}"):
                    # Composed accents, as in the documents and their names.
                    draft[name] = read(unicodedata.normalize("NFC", row.cells[column]))
            elif row.cells[column]:
                draft["details"][field] = row.cells[column]
        drafts.append((row.number, draft))
    _give_ids(path, drafts)
    return tuple(validated(Case, draft, f"{path}, row {number}") for number, draft in drafts)


def _check_rows(path: Path, rows: Sequence[Row], chosen: Mapping[str, str], headers: Collection[str]) -> None:
    """Refuses rows that would be run as questions and are not."""
    asked = chosen["question"]
    for row in rows:
        question = row.cells[asked]
        if len(question) > 50 or column_name(question) not in (asked, "question"):
            continue
        if "answer" not in chosen or column_name(row.cells[chosen["answer"]]) in headers:
            raise InputError(
                f"{path}, row {row.number}: this is a second row of column names. Keep only one."
            )
    if re.fullmatch(r"(grand )?totals?:?", rows[-1].cells[asked], re.IGNORECASE):
        raise InputError(
            f"{path}, row {rows[-1].number}: this is a row of totals, not a question. Delete it."
        )


def _question(text: str) -> str:
    if not text:
        raise InputError("the question is empty. Write one, or delete the row.")
    if fields.SHEET_ERROR.fullmatch(text):
        raise InputError(f"{text} is a spreadsheet's error. Write the question in its place.")
    if re.fullmatch(r'\[\s*[\[{]*".*]', text, re.DOTALL):
        raise InputError("the question is a list. Give it as text, with any earlier turns under history.")
    return text


def _give_ids(path: Path, drafts: Sequence[tuple[int, dict[str, Any]]]) -> None:
    taken: dict[str, int] = {}
    for number, draft in drafts:
        if draft.get("id") and taken.setdefault(draft["id"], number) != number:
            raise InputError(
                f"{path}, row {number}: the id {draft['id']!r} is already used in row {taken[draft['id']]}. "
                "Give each question its own, or ignore the column with `--column id=`."
            )
    repeats: Counter[str] = Counter()
    for number, draft in drafts:
        if draft.get("id"):
            continue
        # From the text, not the position, so that an id outlives sorting and inserting rows.
        words = json.dumps([draft["question"].translate(_STRAIGHT).split(), draft.get("history", [])])
        name = stem = "q" + hashlib.sha256(words.encode()).hexdigest()[:10]
        while name in taken:
            repeats[stem] += 1
            name = f"{stem}-{repeats[stem] + 1}"
        draft["id"] = name
        taken[name] = number


def write_questions(path: Path, cases: Sequence[Case]) -> None:
    """Writes a CSV file that `read_questions`, given the names of the details, reads back equal."""
    write_rows(path, [as_row(case) for case in cases])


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
    }


def write_rows(path: Path, rows: Sequence[Mapping[str, str]]) -> None:
    columns = list(dict.fromkeys([*NAMES, *(name for row in rows for name in row)]))
    try:
        with path.open("w", encoding="utf-8-sig", newline="") as out:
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
    """Bars where they read back as meant, since people edit this file; otherwise JSON."""
    plain = not any(item.startswith(("[", "#")) or set(item) & set(unsafe) for item in items)
    return " | ".join(items) if plain else _json(items)


def _paths(case: Case) -> str:
    if all(
        path and all(not s.arguments and re.fullmatch(r"[\w.-]+", s.name) for s in path)
        for path in case.paths
    ):
        return " | ".join(" > ".join(step.name for step in path) for path in case.paths)
    return _json([[step.model_dump(mode="json") for step in path] for path in case.paths])
