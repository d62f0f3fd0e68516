"""Side-by-side verdicts and web searches, kept so that none is paid for twice."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from bakeoff.agents.runtime.values import encodable
from bakeoff.evals.records.trial import Score
from bakeoff.evals.storage.database import Database


@dataclass(frozen=True)
class Verdicts:
    database: Database

    def recall(self, keys: Iterable[str]) -> dict[str, Score]:
        sql = "SELECT key, value, reason FROM verdicts WHERE key IN (SELECT atom FROM json_each(?))"
        rows = self.database.read(sql, [json.dumps(list(keys))])
        return {key: Score(value, reason) for key, value, reason in rows}

    def keep(self, experiment_id: str, key: str, verdict: Score) -> None:
        """Store a verdict. It is deleted with the experiment that paid for it."""
        with self.database.write() as db:
            db.execute(
                "INSERT OR IGNORE INTO verdicts VALUES (?, ?, ?, ?)",
                [key, experiment_id, verdict.value, encodable(verdict.reason)],
            )


@dataclass(frozen=True)
class Searches:
    """One experiment's live web searches."""

    database: Database
    experiment_id: str

    def recall(self, query: str) -> dict[str, Any] | None:
        sql = "SELECT found FROM searches WHERE experiment_id = ? AND query = ?"
        row = self.database.read(sql, [self.experiment_id, json.dumps(query)]).fetchone()
        return dict(json.loads(row[0])) if row else None

    def keep(self, query: str, search: dict[str, Any]) -> None:
        with self.database.write() as db:
            db.execute(
                "INSERT INTO searches VALUES (?, ?, ?)",
                [self.experiment_id, json.dumps(query), json.dumps(search)],
            )
