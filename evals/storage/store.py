"""Experiments, and who is running them."""

import json
import secrets
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.messages import worded
from bakeoff.evals.records import locations
from bakeoff.evals.records.experiment import SAMPLE_ID, Experiment
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.provenance import Provenance
from bakeoff.evals.records.suite import Suite
from bakeoff.evals.records.text import is_name
from bakeoff.evals.storage.database import Busy, Database, pack, unpack
from bakeoff.evals.storage.encoding import NAMES, decode
from bakeoff.evals.storage.spending import Spending
from bakeoff.evals.storage.trials import Trials
from bakeoff.evals.suites.upgrading import upgrade_saved_suites

LONGEST_NAME = 100
# The sample may be added after a user's first run, and must not then pass for their latest.
_NEWEST_FIRST = f"ORDER BY id = '{SAMPLE_ID}', rowid DESC"
_COLUMNS = NAMES[Experiment]
_TOTALS = {
    "user_usd": "(SELECT total(usd) FROM spending WHERE payer = id AND role = 'user')",
    "spent_usd": "(SELECT total(usd) FROM spending WHERE payer = id)",
    "estimated_usd": "(SELECT total(estimated_usd) FROM spending WHERE payer = id)",
}
_SELECT = f"SELECT {', '.join(_TOTALS.get(name, name) for name in _COLUMNS)} FROM experiments"


class Store:
    def __init__(self, home: Path | None = None) -> None:
        self.home = home or locations.home()
        upgrade_saved_suites(self.home)
        self.database = Database(self.home / "bakeoff.sqlite")
        self.trials = Trials(self.database)
        self.spending = Spending(self.database)

    def create(
        self,
        name: str | None,
        suite: Suite,
        case_ids: Sequence[str],
        *,
        plan: Plan | None,
        provenance: Provenance,
        total: int,
        owner: str = "",
        id: str = "",
    ) -> Experiment:
        """Store a new experiment. The suite is copied in, so that editing its files can never change the experiment."""
        id = id or secrets.token_hex(6)
        with self.database.write() as db:
            self._keep(suite)
            values = {
                "id": id,
                "name": self.unused_name(suite.name) if name is None else self.check_name(name),
                "created": datetime.now(UTC).isoformat(timespec="seconds"),
                "owner": owner,
                "suite": suite.name,
                "suite_hash": suite.hash,
                "plan": plan and plan.model_dump_json(),
                "provenance": _column(provenance),
                "state": "stopped" if plan else "done",
                "total": total,
                "case_ids": json.dumps(list(case_ids)),
            }
            db.execute(
                f"INSERT INTO experiments ({', '.join(values)}) VALUES (:{', :'.join(values)})", values
            )
        return self.get(id)

    def use_questions(self, id: str, suite: Suite, case_ids: Sequence[str]) -> None:
        """Change an experiment's questions. The suite must still have every one that a stored trial was asked."""
        with self.database.write() as db:
            self._keep(suite)
            self.update(id, suite_hash=suite.hash, case_ids=json.dumps(list(case_ids)))
            db.execute("DELETE FROM suites WHERE hash NOT IN (SELECT suite_hash FROM experiments)")

    def _keep(self, suite: Suite) -> None:
        documents = {"corpus", "web"}
        with self.database.write() as db:
            if not db.execute("SELECT 1 FROM suites WHERE hash = ?", [suite.hash]).fetchone():
                head = suite.model_dump(mode="json", exclude=documents)
                rest = suite.model_dump(include=documents)
                if files := {file.sha256: file.base64 for case in suite.cases for file in case.files}:
                    rest["files"] = files
                db.execute("INSERT INTO suites VALUES (?, ?, ?)", [suite.hash, pack(head), pack(rest)])

    def unused_name(self, stem: str) -> str:
        taken = {name for (name,) in self.database.read("SELECT name FROM experiments")}
        return next(
            name for number in count(1) if (name := f"{stem[: LONGEST_NAME - 8]}-{number}") not in taken
        )

    def check_name(self, name: str, renaming: str = "") -> str:
        name = name.strip()
        if not is_name(name, LONGEST_NAME):
            raise InputError(f"An experiment's name must be 1 to {LONGEST_NAME} characters on one line.")
        if self.database.read(
            "SELECT 1 FROM experiments WHERE name = ? AND id != ?", [name, renaming]
        ).fetchone():
            taken = f"There is already an experiment called '{name}'. Choose another name."
            raise InputError(worded(taken, terminal="`bakeoff run` also takes --replace."))
        return name

    def get(self, id: str) -> Experiment:
        row = self.database.read(f"{_SELECT} WHERE id = ?", [id]).fetchone()
        if row is None:
            raise InputError("There is no such experiment. It may have been deleted.")
        return self._experiment(row)

    def named(self, name: str) -> Experiment:
        row = self.database.read(f"{_SELECT} WHERE name = ?", [name.strip()]).fetchone()
        if row is None:
            raise InputError(f"There is no experiment called '{name}'. `bakeoff list` shows them all.")
        return self._experiment(row)

    def all(self) -> list[Experiment]:
        """Every experiment, newest first."""
        return [self._experiment(row) for row in self.database.read(f"{_SELECT} {_NEWEST_FIRST}").fetchall()]

    def listing(self) -> dict[str, tuple[str, str]]:
        """Each experiment's name and owner, by id, newest first."""
        rows = self.database.read(f"SELECT id, name, owner FROM experiments {_NEWEST_FIRST}")
        return {id: (name, owner) for id, name, owner in rows}

    def _experiment(self, row: Sequence[Any]) -> Experiment:
        values = dict(zip(_COLUMNS, row, strict=True))
        if values["state"] == "running" and not self.is_leased(values["id"]):
            # Read again: it may have finished, and let go, since the first read.
            row = self.database.read(f"{_SELECT} WHERE id = ?", [values["id"]]).fetchone() or row
            values = dict(zip(_COLUMNS, row, strict=True))
            if values["state"] == "running":
                values["state"] = "interrupted"
                values["message"] = (
                    "Its process ended, or could not write to the disk. Finished trials are kept."
                )
        values["plan"] = values["plan"] and Plan.model_validate_json(values["plan"])
        values["provenance"] = Provenance.model_validate(json.loads(values["provenance"]))
        return decode(Experiment, values | {"activity": json.loads(values["activity"])})

    def suite(self, experiment: Experiment, *, documents: bool = False, whole: bool = False) -> Suite:
        """The suite as it was, with the experiment's questions only, in running order, unless `whole`."""
        head, rest, ids = self.database.read(
            f"SELECT head, {'documents' if documents else 'NULL'}, case_ids"
            " FROM experiments JOIN suites ON hash = suite_hash WHERE id = ?",
            [experiment.id],
        ).fetchone()
        values = unpack(head) | (unpack(rest) if rest else {})
        if files := values.pop("files", None):
            for file in (file for case in values["cases"] for file in case.get("files", ())):
                file["base64"] = files[file["sha256"]]
        if not whole:
            by_id = {case["id"]: case for case in values["cases"]}
            values["cases"] = [by_id[id] for id in json.loads(ids)]
        return Suite.model_validate(values)

    def update(self, id: str, **values: Any) -> None:
        """Set columns. Anything but activity is a change that pages must notice."""
        plain = {name: _column(value) for name, value in values.items()}
        changes = [f"{name} = :{name}" for name in plain]
        if set(plain) != {"activity"}:
            changes.append("revision = revision + 1")
        with self.database.write() as db:
            db.execute(f"UPDATE experiments SET {', '.join(changes)} WHERE id = :id", {**plain, "id": id})

    def rename(self, id: str, name: str) -> None:
        with self.database.write():
            self.update(id, name=self.check_name(name, renaming=id))

    def delete(self, id: str) -> None:
        with self.lease(id), self.database.write() as db:
            db.execute("DELETE FROM experiments WHERE id = ?", [id])
            db.execute("DELETE FROM spending WHERE payer = ?", [id])
            db.execute("DELETE FROM suites WHERE hash NOT IN (SELECT suite_hash FROM experiments)")
        if received := list(locations.received_file("", self.home).glob("*")):
            heads = [json.dumps(unpack(head)) for (head,) in self.database.read("SELECT head FROM suites")]
            for file in received:
                if not any(file.name in head for head in heads):
                    file.unlink()

    def replace(self, old: Experiment, new_id: str) -> None:
        """Deletes `old`, and gives its name to the other."""
        with self.database.write():
            self.delete(old.id)
            self.rename(new_id, old.name)

    def request_stop(self, id: str) -> None:
        self.update(id, stop_requested=True)

    def stop_requested(self, id: str) -> bool:
        return bool(
            self.database.read("SELECT stop_requested FROM experiments WHERE id = ?", [id]).fetchone()[0]
        )

    def lease(self, id: str) -> ExitStack:
        """Take the right to run an experiment, until a `with` block ends or `close` is called. Raises Busy.

        It is a file lock, not a heartbeat: the system frees it the moment its process dies, so a resume
        need not wait, and a stalled process can never lose it while still working.
        """
        lease = ExitStack()
        try:
            # A page that is only looking may hold it for an instant.
            lease.enter_context(self._lock(id).acquire(timeout=0.5))
        except Timeout:
            name = self.listing().get(id, (id,))[0]
            raise Busy(f"'{name}' is running. Stop it first, or wait for it.") from None
        return lease

    def is_leased(self, id: str) -> bool:
        try:
            with self._lock(id).acquire(blocking=False):
                return False
        except Timeout:
            return True

    def forget_lease(self, id: str) -> None:
        """Remove the file of a lease that nobody will take again."""
        with suppress(OSError):
            Path(self._lock(id).lock_file).unlink()

    def _lock(self, id: str) -> BaseFileLock:
        return FileLock(self.home / "leases" / id, thread_local=False)


def _column(value: Any) -> Any:
    if isinstance(value, Plan):
        return value.model_dump_json()
    if isinstance(value, Provenance):
        return json.dumps(value.recorded())
    return json.dumps(value) if isinstance(value, dict) else value
