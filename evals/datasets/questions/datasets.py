"""Public data sets whose rows are not one question each, or that bring passages of their own."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.datasets.formats.files import located
from bakeoff.evals.datasets.formats.grids import Row, Table, check_length
from bakeoff.evals.datasets.formats.json_rows import as_text
from bakeoff.evals.datasets.questions.fields import as_list

# Columns whose text a question may depend on.
PASSAGES = ("context", "passage", "article", "paragraph", "story")
_SQUAD = ("id", "title", "context", "question", "answers.text", "answers.answer_start")


def is_squad(table: Table) -> bool:
    return {"context", "answers.text"} <= {*table.columns}


def one_question_a_row(path: Path, table: Table, max_rows: int) -> Table:
    """Give each question a row of its own, where they are nested in paragraphs and articles as in SQuAD."""
    if table.rows and table.rows[0].cells.get("question", "").startswith("[[{"):
        if "function" in table.columns:
            raise InputError(f"{path} is in BFCL's shape, with tools for each case. Run the file as a suite.")
        if "involved_classes" in table.columns or len(as_list(table.rows[0].cells["question"]) or []) > 1:
            raise InputError(
                f"{path}: its cases are multi-turn, with several turns to answer. Only single-turn files can be run."
            )
    if "question" in table.columns or not {"paragraphs", "qas"} & {*table.columns}:
        return table
    rows = list[Row]()
    for row in table.rows:
        with located(f"{path}, row {row.number}"):
            for values in _squad_questions(row.cells):
                rows.append(Row(len(rows) + 1, dict(zip(_SQUAD, map(as_text, values), strict=True))))
        check_length(path, len(rows), max_rows)
    return Table(_SQUAD, rows)


def _squad_questions(cells: Mapping[str, str]) -> Iterator[tuple[Any, ...]]:
    own = {"context": cells.get("context"), "qas": as_list(cells.get("qas", "")) or []}
    try:
        for paragraph in as_list(cells.get("paragraphs", "")) or [own]:
            for each in paragraph["qas"]:
                answers = each.get("answers")
                texts = answers and [one["text"] if isinstance(one, dict) else one for one in answers]
                id = each.get("id", each.get("qid"))
                yield id, cells.get("title"), paragraph["context"], each["question"], texts, None
    except (KeyError, TypeError, AttributeError):
        raise InputError(
            "in SQuAD's shape, a paragraph has a context, and qas that each have a question."
        ) from None


def is_passage(name: str, text: str) -> bool:
    return name == passage_name(name.rpartition("-")[0], text)


def passage_name(title: str, text: str) -> str:
    """Name a passage by its text, so that two files that share it give it one name."""
    stem = re.sub(r"\W+", "_", title)[:50].strip("_") or "passage"
    return f"{stem}-{hashlib.sha256(text.encode()).hexdigest()[:8]}.txt"


def with_instruction(table: Table) -> Table:
    """Join Alpaca's `instruction` and `input` columns into one question."""
    if not {"instruction", "input"} <= {*table.columns} or "question" in table.columns:
        return table
    rows = [
        row.with_cell("input", f"{row.cells['instruction']}\n\n{row.cells['input']}".strip())
        for row in table.rows
    ]
    return Table(tuple(column for column in table.columns if column != "instruction"), rows)
