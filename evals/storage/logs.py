"""What adding to a log needs from the store: its answers, and the calls of its traces as they were read.

The calls are kept because a later file may hold the rest of a trace.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from bakeoff.evals.records.trial import Trial
from bakeoff.evals.storage.database import Database, pack, unpack
from bakeoff.evals.storage.spending import IMPORTED


class KeptTrace(NamedTuple):
    id: str
    calls: list[dict[str, Any]]
    # Why it gave no answer, if it gave none.
    left_out: str


def answers(database: Database, experiment_id: str) -> dict[int, Trial]:
    """A log's answers by id, oldest first, with only the fields that tell one from another."""
    rows = database.read(
        "SELECT id, started_at, metadata, log_file, log_key, model, architecture, case_id, replicate, status,"
        " answer, error FROM trials WHERE experiment_id = ? ORDER BY id",
        [experiment_id],
    )
    return {
        id: replace(
            Trial(*rest), started_at=at, metadata=json.loads(columns or "null"), log_file=file, log_key=key
        )
        for id, at, columns, file, key, *rest in rows
    }


def remove_answers(database: Database, experiment_id: str, ids: Collection[int]) -> None:
    """Delete logged answers, with their traces, their scores and what they cost."""
    with database.write() as db:
        for id in ids:
            ((cost,),) = db.execute("DELETE FROM trials WHERE id = ? RETURNING cost_usd", [id]).fetchall()
            sql = "UPDATE spending SET usd = max(0, usd - ?) WHERE payer = ? AND role = ?"
            db.execute(sql, [cost or 0, experiment_id, IMPORTED])
        db.execute("UPDATE experiments SET done = done - ? WHERE id = ?", [len(ids), experiment_id])


def move_answers(database: Database, places: Mapping[int, tuple[str, int]]) -> None:
    """Gives each trial, by its id, another model and replicate."""
    with database.write() as db:
        for id, place in places.items():
            db.execute("UPDATE trials SET model = ?, replicate = ? WHERE id = ?", [*place, id])


def keep_traces(database: Database, experiment_id: str, traces: Iterable[KeptTrace]) -> None:
    with database.write() as db:
        for id, calls, cause in traces:
            times = [time for call in calls for time in (call["start"], call["end"]) if time] or [0]
            thread = max(call["thread"] for call in calls)
            db.execute(
                "INSERT OR REPLACE INTO logged_calls VALUES (?, ?, ?, ?, ?, ?, ?)",
                [experiment_id, id, thread, min(times), max(times), cause, pack(calls)],
            )


def related_calls(
    database: Database,
    experiment_id: str,
    traces: Collection[str],
    threads: Collection[str],
    start: float,
    end: float,
) -> Iterator[dict[str, Any]]:
    """The calls of these traces, of those that ran at the same time, and of the other traces in their threads."""
    sql = "SELECT rowid, trace, thread, began, ended FROM logged_calls WHERE experiment_id = ?"
    rows = database.read(sql, [experiment_id]).fetchall()
    for _, trace, _, began, ended in rows:
        if trace in traces:
            start, end = min(start, began), max(end, ended)
    near = {
        row for row, trace, _, began, ended in rows if trace in traces or (began <= end and start <= ended)
    }
    threads = {*threads, *(thread for row, _, thread, _, _ in rows if row in near)} - {""}
    for row in [row for row, _, thread, _, _ in rows if row in near or thread in threads]:
        yield from unpack(
            database.read("SELECT calls FROM logged_calls WHERE rowid = ?", [row]).fetchone()[0]
        )


def left_out(database: Database, experiment_id: str) -> dict[str, list[str]]:
    """The traces that have no answer so far, by cause."""
    sql = "SELECT left_out, trace FROM logged_calls WHERE experiment_id = ? AND left_out != '' ORDER BY began"
    found = defaultdict(list)
    for cause, trace in database.read(sql, [experiment_id]):
        found[cause].append(f"trace {trace}")
    return found
