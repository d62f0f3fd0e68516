"""Take one experiment's rows out of a store, and put them into another."""

import secrets
import sqlite3
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from typing import Any

from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.storage.store import Store

_ITS_OWN = "experiment_id = ?"
_OF_ITS_TRIALS = "trial_id IN (SELECT id FROM trials WHERE experiment_id = ?)"
# The tables that hold an experiment, each with the condition that finds its rows, and each after those it refers to.
TABLES = {
    "suites": "hash = (SELECT suite_hash FROM experiments WHERE id = ?)",
    "experiments": "id = ?",
    "trials": _ITS_OWN,
    "traces": _OF_ITS_TRIALS,
    "scores": _OF_ITS_TRIALS,
    "searches": _ITS_OWN,
    "verdicts": _ITS_OWN,
    "drawn": _ITS_OWN,
    "marks": _ITS_OWN,
    "logged_calls": _ITS_OWN,
    "spending": "payer = ?",
}


def rows_of(store: Store, id: str, table: str) -> Iterator[dict[str, Any]]:
    """One experiment's rows in a table, oldest first."""
    columns = [name for _, name, *_ in store.database.read(f"PRAGMA table_info({table})")]
    for row in store.database.read(f"SELECT * FROM {table} WHERE {TABLES[table]} ORDER BY rowid", [id]):
        yield dict(zip(columns, row, strict=True))


def insert(db: sqlite3.Connection, table: str, row: Mapping[str, Any], unless_there: bool = False) -> int:
    """Insert a row and return its id. The column names become part of the statement, so must be the table's own."""
    verb = "INSERT OR IGNORE" if unless_there else "INSERT"
    sql = f"{verb} INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
    return db.execute(sql, [*row.values()]).lastrowid or 0


def copy_experiment(source: Store, experiment: Experiment, target: Store, name: str) -> Experiment:
    """Stores all of it under new ids, or none of it. Its plan and provenance are taken from `experiment`."""
    id = secrets.token_hex(6)
    new_ids: dict[str, dict[int, int]] = {"trials": {}, "scores": {}, "marks": {}}
    with target.database.write() as db:
        target.create(
            name,
            source.suite(experiment, documents=True, whole=True),
            [case.id for case in source.suite(experiment).cases],
            plan=experiment.plan,
            provenance=experiment.provenance,
            total=experiment.total,
            id=id,
        )
        for table in [each for each in TABLES if each not in ("suites", "experiments")]:
            for row in rows_of(source, experiment.id, table):
                old_id = row.pop("id") if table in new_ids else None
                row |= dict.fromkeys(row.keys() & {"experiment_id", "payer"}, id)
                if "trial_id" in row:
                    row["trial_id"] = new_ids["trials"][row["trial_id"]]
                # A verdict's key is a fingerprint of what was judged, so the store may have it already.
                new_id = insert(db, table, row, unless_there=table == "verdicts")
                if old_id is not None:
                    new_ids[table][old_id] = new_id
        old_scores, new_scores = list(new_ids["scores"]), [0, *new_ids["scores"].values()]
        passes = {
            score: each._replace(since=new_scores[bisect_right(old_scores, each.since)])
            for score, each in experiment.provenance.passes.items()
        }
        target.update(
            id,
            provenance=experiment.provenance.changed(passes=passes),
            created=experiment.created,
            state="stopped" if experiment.state == "interrupted" else experiment.state,
            message=experiment.message,
            done=experiment.done,
        )
    return target.get(id)
