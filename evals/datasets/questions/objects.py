"""References that are JSON objects. Each is kept whole, as JSON text, where other nested values become columns."""

import ast
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import reduce
from typing import Any

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.datasets.formats.grids import Row, Table, column_name
from bakeoff.evals.datasets.formats.json_rows import DECODER, as_text
from bakeoff.evals.datasets.questions.columns import NAMES, TRACED
from bakeoff.evals.datasets.questions.fields import as_list

# The keys under which exports nest a plain answer.
_PLAIN = {"answer", "answers", "aliases", "answer_start"}
_PLAIN_ALONE = {"text", "output", "value", "content", "response", "result"}
# LangSmith's groups, whose only key, or whose key with an answer's name, is the answer.
_EXPORTED = ("reference_outputs", "outputs")


def as_object(text: str) -> str:
    """The cell as JSON if it is an object, also in a fence or as Python prints one. Otherwise ""."""
    if text.startswith("```") and text.endswith("```"):
        text = text.strip("`").removeprefix("json").strip()
    # A spreadsheet may curl the quotation marks. That is a broken object, and must not be matched as words.
    if not re.match(r"""\{\s*["'“„][^"'“”]*["'“”]\s*:""", text):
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
    """Keep the objects under the answer's key as one column, in place of a column for each of their keys."""
    named = column_name(given.get("answer", ""))
    for group in [named] if "answer" in given else dict.fromkeys([_EXPORTED[0], *NAMES["answer"]]):
        if not any(_object_under(row, group) for row in table.rows):
            continue
        others = {*table.columns} - {group, "outputs", "output"}
        if not named and (others & {*NAMES["answer"], *TRACED} or not holds_objects(table, group)):
            return table
        # A column of that name would be spread out again.
        return as_one_column(table, group, group if named or group not in _EXPORTED else "expected_output")
    return table


def as_one_column(table: Table, group: str, name: str) -> Table:
    kept = [column for column in table.columns if column.partition(".")[0] != group]
    rows = [
        row.with_cell(name, as_text(_object_under(row, group) or row.cells.get(group, "")))
        for row in table.rows
    ]
    return Table((*kept, name), rows)


def _object_under(row: Row, group: str) -> Any:
    if group in _EXPORTED and row.cells.get(group, "").startswith("{"):
        with suppress(ValueError, RecursionError):
            return DECODER.decode(row.cells[group])
    if group in row.nested or not group.startswith("expected"):
        return row.nested.get(group)
    # A sheet has a column for each field, as in expected.total.
    cells = {name: text for name, text in row.cells.items() if name.startswith(f"{group}.")}
    found: dict[str, Any] = {}
    for name in sorted(cells, key=lambda name: -name.count(".")) if any(cells.values()) else ():
        *outer, key = name.split(".")[1:]
        inner = reduce(lambda within, step: within.setdefault(step, {}), outer, found)
        items = as_list(cells[name])
        inner.setdefault(key, cells[name] or None if items is None else items)
    return found


def holds_objects(table: Table, group: str) -> bool:
    """Whether what is under this key is to be compared whole, and does not only wrap a plain answer."""
    keys = {column_name(str(key)) for row in table.rows for key in _object_under(row, group) or ()}
    if keys & _PLAIN:
        return False
    if group in _EXPORTED:
        return len(keys) > 1 and not keys & {*NAMES["answer"]}
    return len(keys) > 1 or bool(keys - _PLAIN_ALONE)
