"""People's labels on the random sample, stored as `marks`. They are kept apart from scores, and never replace one."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.storage.database import Database

# How long an answer on one person's screen is kept from the others.
HOLD_S = 120


@dataclass(frozen=True)
class Label:
    id: int
    item: str
    # None for an answer that was skipped.
    label: float | None
    reviewer: str
    # The spreadsheet that it came from, if any.
    sheet: str


@dataclass(frozen=True)
class HumanLabels:
    database: Database
    experiment_id: str

    def all(self) -> list[Label]:
        """Every label and skip, oldest first."""
        sql = "SELECT id, item, label, reviewer, sheet FROM marks WHERE experiment_id = ? ORDER BY id"
        return [Label(*row) for row in self.database.read(sql, [self.experiment_id])]

    def latest(self) -> dict[str, float]:
        """The latest label of each item."""
        return {each.item: each.label for each in self.all() if each.label is not None}

    def drawn(self) -> set[str]:
        sql = "SELECT item FROM drawn WHERE experiment_id = ?"
        return {item for (item,) in self.database.read(sql, [self.experiment_id])}

    def holders(self) -> dict[str, str]:
        """Who has each item on screen."""
        sql = "SELECT item, holder FROM drawn WHERE experiment_id = ? AND held_until > ?"
        return dict(self.database.read(sql, [self.experiment_id, time.time()]).fetchall())

    def draw(self, items: Iterable[str]) -> None:
        with self.database.write() as db:
            db.executemany(
                "INSERT OR IGNORE INTO drawn (experiment_id, item) VALUES (?, ?)",
                [(self.experiment_id, item) for item in items],
            )

    def hold(self, item: str, reviewer: str) -> None:
        """Keep an item from other reviewers for a while, and free the one that this reviewer held before."""
        with self.database.write() as db:
            self.draw([item])
            db.execute(
                "UPDATE drawn SET held_until = 0 WHERE (experiment_id, holder) = (?, ?) AND held_until",
                [self.experiment_id, reviewer],
            )
            db.execute(
                "UPDATE drawn SET holder = ?, held_until = ? WHERE (experiment_id, item) = (?, ?)",
                [reviewer, time.time() + HOLD_S, self.experiment_id, item],
            )

    def add(self, item: str, label: float | None, reviewer: str, sheet: str = "") -> None:
        """Store a label. It replaces this person's earlier one on the item, so a second click adds nothing."""
        key = [self.experiment_id, item]
        with self.database.write() as db:
            if not db.execute("SELECT 1 FROM drawn WHERE (experiment_id, item) = (?, ?)", key).fetchone():
                raise InputError(
                    "That answer was not drawn for review, so a label on it would not be random."
                )
            db.execute(
                "DELETE FROM marks WHERE (experiment_id, item, reviewer) = (?, ?, ?)", [*key, reviewer]
            )
            db.execute(
                "INSERT INTO marks (experiment_id, item, label, reviewer, sheet, created) VALUES (?, ?, ?, ?, ?, ?)",
                [*key, label, reviewer, sheet, datetime.now(UTC).isoformat(timespec="seconds")],
            )
            db.execute("UPDATE drawn SET held_until = 0 WHERE (experiment_id, item) = (?, ?)", key)
            self._touch()

    def undo(self, id: int, reviewer: str) -> None:
        """Take back one of this person's labels, and put its answer before them again."""
        with self.database.write() as db:
            where = "FROM marks WHERE (id, experiment_id, reviewer) = (?, ?, ?)"
            values = [id, self.experiment_id, reviewer]
            if found := db.execute(f"SELECT item {where}", values).fetchone():
                db.execute(f"DELETE {where}", values)
                self.hold(found[0], reviewer)
                self._touch()

    def remove_all_by(self, reviewer: str) -> None:
        with self.database.write() as db:
            db.execute(
                "DELETE FROM marks WHERE (experiment_id, reviewer) = (?, ?)", [self.experiment_id, reviewer]
            )
            self._touch()

    def forget_skips(self, reviewer: str) -> None:
        with self.database.write() as db:
            db.execute(
                "DELETE FROM marks WHERE (experiment_id, reviewer) = (?, ?) AND label IS NULL",
                [self.experiment_id, reviewer],
            )

    def _touch(self) -> None:
        with self.database.write() as db:
            db.execute("UPDATE experiments SET revision = revision + 1 WHERE id = ?", [self.experiment_id])
