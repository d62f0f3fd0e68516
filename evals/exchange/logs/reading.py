"""Tell what a file is, and import it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.datasets.formats.files import decode, format_of, read_bytes
from bakeoff.evals.datasets.formats.grids import Table, column_name
from bakeoff.evals.datasets.formats.json_rows import (
    DECODER,
    JSON_SUFFIXES,
    has_keys,
    read_values,
    records_table,
)
from bakeoff.evals.datasets.formats.tables import MAX_TABLE_BYTES, read_table
from bakeoff.evals.exchange import importing
from bakeoff.evals.exchange.logs import langsmith, otel
from bakeoff.evals.exchange.logs.columns import HEADERS, check_fields, has_questions
from bakeoff.evals.exchange.logs.entries import Log
from bakeoff.evals.exchange.logs.payloads import parsed
from bakeoff.evals.exchange.logs.rows import read_rows
from bakeoff.evals.exchange.logs.storing import Imported, store_log, without_keys
from bakeoff.evals.exchange.logs.traces import read_traces
from bakeoff.evals.records.plan import MAX_TRIALS
from bakeoff.evals.records.plurals import counted
from bakeoff.evals.records.settings import find_credentials
from bakeoff.evals.storage.store import Store

_TRACED = (r'"run_type"\s*:', r'"(scopeSpans|scope_spans|instrumentationLibrarySpans)"\s*:')


@dataclass(frozen=True)
class Importing:
    name: str
    append: bool = False
    # A field's column, or for traces its key in the inputs or outputs. An empty one means that there is none.
    columns: Mapping[str, str] = field(default_factory=dict)
    # For every answer, whatever the file says.
    model: str = ""
    architecture: str = ""


def import_file(store: Store, path: Path, asked: Importing) -> Imported:
    """A table of scored trials is stored with its scores. Anything else is a log."""
    if asked.append:
        store.named(asked.name)
    else:
        store.check_name(asked.name)
    check_fields(path, asked.columns)
    try:
        found = _read(path, asked.columns)
        if isinstance(found, Table) and _is_trials(found, asked):
            experiment = importing.import_trials(store, path, asked.name, found)
            return Imported(
                experiment, [f"Imported {counted(experiment.done, 'trial')} as {experiment.name}."], []
            )
        log = read_rows(path, found, asked.columns) if isinstance(found, Table) else found
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be read.") from None
    clean = find_credentials().clean
    names = {"model": asked.model.strip(), "architecture": asked.architecture.strip()}
    given: dict[str, Any] = {key: name for key, name in names.items() if name}
    log.entries = [without_keys(replace(entry, **given), clean) for entry in log.entries]
    return store_log(store, log, path.name, asked.name.strip(), append=asked.append)


def _is_trials(table: Table, asked: Importing) -> bool:
    """Any of a log's options makes it a log, so that a run's export can be scored afresh."""
    if asked != Importing(asked.name):
        return False
    scores = [column for column in table.columns if column == "score" or column.endswith("_score")]
    scored = "missing_scores" in table.columns or any(
        row.cells[name] for row in table.rows for name in scores
    )
    if scored and {*importing.REQUIRED} <= {*table.columns}:
        return True
    return not has_questions(table) and bool(scores or {*importing.REQUIRED} & {*table.columns})


def _read(path: Path, columns: Mapping[str, str]) -> Table | Log:
    headers = HEADERS | {*importing.REQUIRED, *map(column_name, columns.values())}
    if format_of(path) == ".parquet":
        records = _parquet(path)
    elif format_of(path) in JSON_SUFFIXES and any(has_keys(path, key) for key in _TRACED):
        text = decode(path, read_bytes(path, MAX_TABLE_BYTES))
        records = list(read_values(path, text, DECODER, listed=text.lstrip().startswith("[")))
    else:
        table = read_table(path, headers, MAX_TRIALS)
        if "run_type" not in table.columns:
            return table
        if "inputs" not in table.columns and any(name.startswith("inputs.") for name in table.columns):
            records = [(row.number, _nested(row.cells)) for row in table.rows]
        else:
            records = [(row.number, row.cells) for row in table.rows]
        if not records or not langsmith.is_run(records[0][1]):
            return table
    if len(records) == 1 and isinstance(records[0][1], dict) and isinstance(records[0][1].get("runs"), list):
        records = list(enumerate(records[0][1]["runs"], 1))
    first = records[0][1] if records else None
    if not (langsmith.is_run(first) or otel.is_otlp(first)):
        return records_table(path, records, headers, MAX_TRIALS, listed=len(records) != 1)
    if others := sorted(columns.keys() - {"question", "answer"}):
        raise InputError(
            f"{path} holds traces, in which only the question and answer can be named, not {others[0]}."
        )
    reader = langsmith if langsmith.is_run(first) else otel
    calls = chain.from_iterable(
        reader.calls_of(f"{path}, row {number}", record) for number, record in records
    )
    log = read_traces(calls, columns)
    log.notes.append(f"It was read as {'LangSmith runs' if reader is langsmith else 'OTLP traces'}.")
    return log


def _nested(cells: Mapping[str, str]) -> dict[str, Any]:
    """A run whose objects were flattened to columns such as inputs.question."""
    record: dict[str, Any] = {"inputs": {}}
    for name, text in cells.items():
        *groups, key = name.split(".")
        place = record
        for group in groups if text else ():
            if not isinstance(place.get(group), dict):
                place[group] = {}
            place = place[group]
        if text or not groups:
            place.setdefault(key, parsed(text))
    return record


def _parquet(path: Path) -> list[tuple[int, Any]]:
    import pandas as pd

    data = read_bytes(path, MAX_TABLE_BYTES)
    try:
        rows = pd.read_parquet(BytesIO(data))
        text = rows.to_json(orient="records", date_format="iso", date_unit="us", default_handler=str)
    except (ValueError, OSError, NotImplementedError, OverflowError):
        raise InputError(f"{path} is damaged, or is not really Parquet. Export it again.") from None
    return list(enumerate(json.loads(text), 1))
