"""Recognise a file's format, and import or preview it."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from io import BytesIO
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.values import map_texts, shorten
from bakeoff.evals.datasets.formats import files, json_rows
from bakeoff.evals.datasets.formats.grids import Row, Table, column_name
from bakeoff.evals.datasets.formats.tables import MAX_TABLE_BYTES, read_table
from bakeoff.evals.datasets.questions.columns import expand
from bakeoff.evals.exchange import importing
from bakeoff.evals.exchange.logs import langfuse, langsmith, otel
from bakeoff.evals.exchange.logs.calls import Call, requests_in
from bakeoff.evals.exchange.logs.columns import HEADERS, NAMES, with_whole_objects
from bakeoff.evals.exchange.logs.decoding import first, objects, parsed
from bakeoff.evals.exchange.logs.entries import Log
from bakeoff.evals.exchange.logs.rows import read_rows
from bakeoff.evals.exchange.logs.storing import Imported, store_log
from bakeoff.evals.exchange.logs.traces import read_request
from bakeoff.evals.records.plan import MAX_TRIALS
from bakeoff.evals.records.settings import find_credentials
from bakeoff.evals.records.text import counted
from bakeoff.evals.records.trial import SEPARATOR, Trial
from bakeoff.evals.storage.logs import KeptTrace, related_calls
from bakeoff.evals.storage.store import Store

PREVIEWED = 5
Records = list[tuple[int, Any]]
_PARENTS = {"parent_id", "parent_span_id", "parent_run_id", "parent_observation_id"}


@dataclass(frozen=True)
class Importing:
    name: str
    append: bool = False
    # A field's column, or for traces its key in the inputs or outputs. An empty one means that there is none.
    columns: Mapping[str, str] = field(default_factory=dict)
    # For every answer, whatever the file says.
    model: str = ""
    architecture: str = ""


@dataclass(frozen=True)
class Preview:
    """How a file would be imported. If it cannot be, its columns are known all the same."""

    rows: list[dict[str, str]]
    columns: tuple[str, ...]
    chosen: dict[str, str]
    # The fields that can be named.
    fields: tuple[str, ...]
    outcome: Imported | InputError


def import_file(store: Store, path: Path, asked: Importing) -> Imported:
    """A table of scored trials is stored with its scores. Anything else is a log."""
    return _import(store, path, asked, Log(), dry_run=False)


def preview_file(store: Store, path: Path, asked: Importing) -> Preview:
    """Read a file as `import_file` would, and store nothing."""
    log = Log()
    outcome: Imported | InputError
    try:
        outcome = _import(store, path, asked, log, dry_run=True)
    except InputError as error:
        outcome, log.entries = error, []
    rows = [
        {
            "Question": shorten(entry.question, 200),
            "Answer": shorten(entry.trial.answer or _failure(entry.trial), 200),
            "Reference": " | ".join(entry.references),
            "Model": entry.trial.model,
            "Architecture": entry.trial.architecture,
            "Steps": SEPARATOR.join(entry.trial.trajectory),
        }
        for entry in log.entries[:PREVIEWED]
    ]
    rows = [{name: text for name, text in row.items() if any(each[name] for each in rows)} for row in rows]
    return Preview(rows, log.columns, log.chosen, tuple(NAMES)[: 2 if log.kept else None], outcome)


def _failure(trial: Trial) -> str:
    return f"({trial.status}) {trial.error.partition('Traceback (')[0] or trial.error}"


def _import(store: Store, path: Path, asked: Importing, log: Log, *, dry_run: bool) -> Imported:
    if unknown := asked.columns.keys() - NAMES.keys():
        raise InputError(f"{min(unknown)!r} is not one of a log's fields: {', '.join(NAMES)}.")
    stored = store.named(asked.name).id if asked.append else ""
    if not (asked.append or dry_run):
        store.check_name(asked.name)
    secrets = find_credentials()

    def clean(text: str) -> str:
        return secrets.clean(files.clean(text))

    try:
        found = _read(log, path, asked.columns.values())
        if not isinstance(found, Table):
            _read_traces(log, store, stored, _calls(log, *found, clean), asked.columns)
        elif _is_trials(found, asked):
            experiment = None if dry_run else importing.import_trials(store, path, asked.name, found)
            trials = counted(experiment.done if experiment else len(found.rows), "trial")
            said = (
                f"Imported {trials} as {experiment.name}." if experiment else f"It has {trials}, with scores."
            )
            return Imported(experiment, [said], [])
        else:
            found = with_whole_objects(found, asked.columns)
            rows = [Row(row.number, map_texts(row.cells, clean)) for row in found.rows]
            table = expand(replace(found, rows=rows))
            log.columns = table.columns
            names = {column.rpartition(".")[2] for column in table.columns}
            if names & _PARENTS and names & {"trace_id", "span_id"} and "question" not in asked.columns:
                raise InputError(
                    f"{path}, row {table.rows[0].number}: this is a span, in a format that cannot be read. Export "
                    "LangSmith runs, Langfuse observations or OTLP JSON, or name the question's column."
                )
            read_rows(log, path, table, asked.columns)
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be read.") from None
    given: dict[str, Any] = {"model": asked.model.strip(), "architecture": asked.architecture.strip()}
    if given := {key: name for key, name in given.items() if name}:
        log.entries = [replace(entry, trial=replace(entry.trial, **given)) for entry in log.entries]
    return store_log(store, log, path.name, asked.name.strip(), append=asked.append, dry_run=dry_run)


def _is_trials(table: Table, asked: Importing) -> bool:
    """Whether a table holds scored trials. Any log option makes it a log, so an export can be scored afresh."""
    if asked != Importing(asked.name):
        return False
    scores = [column for column in table.columns if column == "score" or column.endswith("_score")]
    scored = "missing_scores" in table.columns or any(
        row.cells[name] for row in table.rows for name in scores
    )
    if scored and {*importing.REQUIRED} <= {*table.columns}:
        return True
    return not HEADERS & {*table.columns} and bool(scores or {*importing.REQUIRED} & {*table.columns})


def _read(log: Log, path: Path, named: Collection[str]) -> Table | tuple[ModuleType, Records]:
    """A table, or the records of a trace format with its reader."""
    headers = HEADERS | {*importing.REQUIRED, *map(column_name, named)}
    if files.format_of(path) == ".parquet":
        records = _parquet(path)
        return _traced(records) or json_rows.records_table(path, records, headers, MAX_TRIALS, listed=True)
    if files.format_of(path) not in json_rows.JSON_SUFFIXES:
        table = read_table(path, headers, MAX_TRIALS)
        is_traced = _traced([(row.number, _nested(row.cells)) for row in table.rows[:1]])
        return (is_traced and _traced([(row.number, _nested(row.cells)) for row in table.rows])) or table
    text = files.decode(path, _whole_lines(log, files.read_bytes(path, MAX_TABLE_BYTES)))
    values = json_rows.read_values(path, text, json.JSONDecoder(), listed=text.lstrip().startswith("["))
    if _traced(start := list(islice(values, 20))) and (traced := _traced([*start, *values])):
        return traced
    # A lone row with a list of messages would otherwise be taken for a list of rows.
    if len(start) == 1 and isinstance(start[0][1], dict) and start[0][1].keys() & {*named, "reference"}:
        text = text if text.lstrip().startswith("[") else f"[{text}]"
    return json_rows.read_records(path, text, headers, MAX_TRIALS) if start else read_table(path, headers, 0)


def _whole_lines(log: Log, data: bytes) -> bytes:
    """Leave out a last line of JSONL that is still being written."""
    whole, _, last = data.rstrip().rpartition(b"\n")
    with suppress(ValueError):
        if last.startswith(b"{") and isinstance(json.loads(whole.partition(b"\n")[0]), dict):
            try:
                json.loads(last)
            except ValueError:
                log.left_out["whose line is cut short"].append(f"row {data.rstrip().count(10) + 1}")
                return whole
    return data


def _traced(records: Records) -> tuple[ModuleType, Records] | None:
    """The reader that knows these records, if one does, and the records to give it."""
    # An API gives its records in pages.
    paged = [each for _, page in records for each in objects(first(page, "runs", "data"))]
    for found in (records, list(enumerate(paged, 1))):
        for reader in (langsmith, langfuse, otel):
            if any(reader.reads(record) for _, record in found[:20]):
                return reader, found
    return None


def _calls(log: Log, reader: ModuleType, records: Records, clean: Callable[[str], str]) -> list[Call]:
    """Read the records' calls. One that names no trace takes that of its nearest ancestor."""
    log.notes.append(f"It was read as {reader.NAME}.")
    calls: list[Call] = []
    for number, record in records:
        if reader.reads(record):
            found = reader.calls_of(f"row {number}", record)
            calls += [Call(**map_texts(_plain(call), clean)) for call in found]
        else:
            log.left_out[f"that are not {reader.NAME}"].append(f"row {number}")
    by_id = {call.id: call for call in calls}
    for call in [call for call in calls if not call.trace]:
        above, seen = call, {call.id}
        while not above.trace and above.parent in by_id and above.parent not in seen:
            seen.add(above.parent)
            above = by_id[above.parent]
        call.trace = above.trace or above.parent or above.id
    return calls


def _read_traces(
    log: Log, store: Store, experiment_id: str, new: Sequence[Call], columns: Mapping[str, str]
) -> None:
    """Add the new calls' requests to the log, together with the calls that earlier files held of them."""
    if others := columns.keys() - {"question", "answer"}:
        raise InputError(f"In traces only the question and the answer can be named, not {min(others)}.")
    sides = (side for call in new if not call.parent for side in (call.inputs, call.outputs))
    log.columns = tuple({key: None for side in sides if isinstance(side, dict) for key in side})[:100]
    times = [time for call in new for time in (call.start, call.end) if time] or [0]
    touched = {call.trace for call in new}
    threads = {call.thread for call in new}
    stored = related_calls(store.database, experiment_id, touched, threads, min(times), max(times))
    earlier = [Call(**each) for each in stored]
    # A call may be exported twice, the first time before it ended.
    ordered = sorted([*earlier, *new], key=lambda call: (call.end is not None, call.outputs is not None))
    traces = defaultdict[str, dict[str, Call]](dict)
    for call in ordered:
        traces[call.trace][call.id] = call
    plain = {trace: list(map(_plain, calls.values())) for trace, calls in traces.items()}
    # In an export of model calls alone no trace is whole, and each call stands for itself.
    bare = all(call.kind == "model" for call in ordered)
    for request in requests_in(call for calls in traces.values() for call in calls.values()):
        if touched.intersection(request.traces):
            cause = read_request(log, request, columns, bare)
            log.kept += [
                KeptTrace(it, plain[it], cause if it == request.traces[0] else "") for it in request.traces
            ]


def _plain(call: Call) -> dict[str, Any]:
    return {each.name: getattr(call, each.name) for each in fields(Call)}


def _nested(cells: Mapping[str, str]) -> dict[str, Any]:
    """Rebuild a record whose objects were flattened to columns such as inputs.question."""
    record: dict[str, Any] = {}
    for name, text in cells.items():
        *groups, key = name.split(".")
        place = record
        for group in groups:
            if not isinstance(place.get(group), dict):
                place[group] = {}
            place = place[group]
        if text or not groups:
            place.setdefault(key, parsed(text))
    return record


def _parquet(path: Path) -> Records:
    import pandas as pd

    data = files.read_bytes(path, MAX_TABLE_BYTES)
    try:
        rows = pd.read_parquet(BytesIO(data))
        text = rows.to_json(orient="records", date_format="iso", date_unit="us", default_handler=str)
    except (ValueError, OSError, NotImplementedError, OverflowError):
        raise InputError(f"{path} is damaged, or is not really Parquet. Export it again.") from None
    return list(enumerate(json.loads(text), 1))
