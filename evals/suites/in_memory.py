"""A suite from a list of dicts or a data frame, read by the same rules as a questions file."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import is_dataclass
from enum import Enum
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.records.suite import Suite
from bakeoff.evals.suites.loading import load_suite

# What a plan calls such a suite. It names no file, so a run goes on with its stored copy.
IN_MEMORY_SUITE = "python:questions"

Rows = pd.DataFrame | Iterable[Mapping[str, Any]]


def suite_from_rows(rows: Rows, columns: Mapping[str, str]) -> Suite:
    if isinstance(rows, pd.DataFrame):
        if not rows.columns.is_unique:
            raise InputError("The data frame has two columns with one name. Rename or drop one.")
        named = [name for name in rows.index.names if name and name not in rows]
        records: list[Any] = rows.reset_index(named).to_dict("records")
    else:
        records = list(rows) if isinstance(rows, Iterable) else []
    if not records or not all(isinstance(row, Mapping) for row in records):
        raise InputError(
            "A suite must be a name, a path, a data frame, or a list with a dict for each question."
        )
    with TemporaryDirectory() as folder:
        file = Path(folder, "rows.jsonl")
        lines = (
            json.dumps({str(name): _filled(it) for name, it in row.items()}, default=_plain)
            for row in records
        )
        file.write_text("\n".join(lines), "utf-8")
        try:
            return load_suite(file, columns).model_copy(update={"name": "questions"})
        except InputError as error:
            raise InputError(str(error).replace(str(file), "The list of questions")) from None


def _filled(value: Any) -> Any:
    # One blank makes a column of whole numbers into floats, and a reference of 140 into 140.0.
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return None if pd.api.types.is_scalar(value) and pd.isna(value) else value


def _plain(value: Any) -> Any:
    """NumPy's values as Python's, a model as an object, a date without its midnight, and the rest as text."""
    if isinstance(value, BaseModel | Enum) or is_dataclass(value):
        return to_jsonable_python(value, by_alias=False, fallback=str)
    return value.tolist() if hasattr(value, "tolist") else str(value).removesuffix(" 00:00:00")
