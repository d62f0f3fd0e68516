"""References that are JSON objects. Each is kept whole, as JSON text, where other nested values become columns."""

import ast
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.datasets.formats.grids import Row, Table, column_name
from bakeoff.evals.datasets.formats.json_rows import DECODER, as_text
from bakeoff.evals.datasets.questions.columns import NAMES, TRACED

# The keys under which exports nest a plain answer.
_PLAIN = {"answer", "answers", "aliases", "answer_start"}
_PLAIN_ALONE = {"text", "output", "value", "content", "response", "result"}
# LangSmith's groups, whose only key, or whose key with an answer's name, is the answer.
_EXPORTED = ("reference_outputs", "outputs")


def as_object(text: str) -> str:
    """The cell as JSON if it is an object, also as Python prints one. Otherwise ""."""
    if not re.match(r"""\{\s*["'][^"']*["']\s*:""", text):
        return ""
    try:
        DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if isinstance(value := ast.literal_eval(text), dict):
                return as_text(value)
        if re.search(r"\}\s+\|\s+\{", text):
            return ""
        raise InputError(f"{text[:60]} is not a valid JSON object: {error}. Correct it.") from None
    return text


def with_object_references(table: Table, given: Mapping[str, str]) -> Table:
    """With the objects under the answer's key as one column, in place of a column for each of their keys."""
    named = column_name(given.get("answer", ""))
    for group in [named] if "answer" in given else dict.fromkeys([_EXPORTED[0], *NAMES["answer"]]):
        objects = {row.number: found for row in table.rows if (found := _object_under(row, group))}
        if not objects:
            continue
        if not named and not _are_references(table, group, [*objects.values()]):
            return table
        # A column of that name would be spread out again.
        name = group if named or group not in _EXPORTED else "expected_output"
        kept = [column for column in table.columns if column.partition(".")[0] != group]
        rows = [
            Row(
                row.number,
                row.cells | {name: as_text(objects.get(row.number)) or row.cells.get(group, "")},
                row.nested,
            )
            for row in table.rows
        ]
        return Table((*kept, name), rows)
    return table


def _object_under(row: Row, group: str) -> Any:
    if group in _EXPORTED and row.cells.get(group, "").startswith("{"):
        with suppress(ValueError, RecursionError):
            return DECODER.decode(row.cells[group])
    return row.nested.get(group)


def _are_references(table: Table, group: str, objects: list[dict[str, Any]]) -> bool:
    keys = {column_name(str(key)) for each in objects for key in each}
    others = {*table.columns} - {group, "outputs", "output"}
    if keys & _PLAIN or others & {*NAMES["answer"], *TRACED}:
        return False
    if group in _EXPORTED:
        return len(keys) > 1 and not keys & {*NAMES["answer"]}
    return len(keys) > 1 or not keys & _PLAIN_ALONE
