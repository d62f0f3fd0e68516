"""Improvements. Each is deleted with the experiment whose cell it set out to improve."""

from contextlib import ExitStack
from dataclasses import dataclass

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.records.improvement import Improvement
from bakeoff.evals.storage.database import Busy
from bakeoff.evals.storage.store import Store


@dataclass(frozen=True)
class Improvements:
    store: Store

    def all(self) -> list[Improvement]:
        """Every improvement, newest first."""
        rows = self.store.database.read("SELECT record FROM improvements ORDER BY rowid DESC")
        return [Improvement.model_validate_json(record) for (record,) in rows]

    def find(self, id: str) -> Improvement | None:
        row = self.store.database.read("SELECT record FROM improvements WHERE id = ?", [id]).fetchone()
        return Improvement.model_validate_json(row[0]) if row else None

    def get(self, id: str) -> Improvement:
        if found := self.find(id):
            return found
        raise InputError("There is no such improvement. Its experiment may have been deleted.")

    def put(self, improvement: Improvement) -> None:
        with self.store.database.write() as db:
            experiment = self.store.get(improvement.request.experiment_id)
            db.execute(
                "INSERT INTO improvements VALUES (?, ?, ?) ON CONFLICT (id) DO UPDATE SET record = excluded.record",
                [improvement.id, experiment.id, improvement.model_dump_json()],
            )

    def lease(self, id: str) -> ExitStack:
        """Take the right to change an improvement, as `Store.lease` does for an experiment."""
        try:
            return self.store.lease(id)
        except Busy:
            raise Busy("That improvement is running. Stop it first, or wait for it.") from None

    def is_running(self, id: str) -> bool:
        return self.store.is_leased(id)
