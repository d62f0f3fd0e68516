"""A case's data for the agent: its `input.NAME` columns, and the further keys of its `inputs` object."""

import json
import math
from collections.abc import Collection
from typing import Any

from bakeoff.evals.datasets.formats.files import clean
from bakeoff.evals.datasets.formats.grids import Row, column_name
from bakeoff.evals.datasets.formats.json_rows import Numeral

GROUPS = ("input", "inputs")


def is_input(column: str) -> bool:
    group, _, name = column.partition(".")
    return group in GROUPS and bool(name)


def inputs_of(row: Row, columns: Collection[str], used: Collection[str]) -> dict[str, Any]:
    """A row's inputs, apart from the `used` columns. An object keeps its keys and types, and a column is text."""
    inputs = {
        column.partition(".")[2]: row.cells[column]
        for column in columns
        if is_input(column) and column.partition(".")[0] not in row.nested
    }
    for group in GROUPS:
        for key, value in row.nested.get(group, {}).items():
            column = f"{group}.{column_name(str(key))}"
            if not any(name in (group, column) or name.startswith(f"{column}.") for name in used):
                inputs[clean(str(key))] = _plain(value)
    return inputs


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {clean(str(key)): _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, Numeral) and math.isfinite(float(value)):
        return json.loads(value)
    return value if value is None or isinstance(value, int) else clean(str(value))
