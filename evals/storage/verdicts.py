"""A judge's side-by-side verdicts, kept so that none is paid for twice."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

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
        """It is deleted with the experiment that paid for it."""
        with self.database.write() as db:
            db.execute(
                "INSERT OR IGNORE INTO verdicts VALUES (?, ?, ?, ?)",
                [key, experiment_id, verdict.value, encodable(verdict.reason)],
            )
