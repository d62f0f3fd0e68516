"""What has been spent, by whom and on what, and what is set aside for calls under way."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bakeoff.agents.models.spec import ModelRef
from bakeoff.evals.records.trial import Trial
from bakeoff.evals.storage.database import Database

# The role of costs that came in a file. Bakeoff did not pay them, so no cap counts them.
IMPORTED = "imported"


class Balance(NamedTuple):
    spent_usd: float
    held_usd: float


@dataclass(frozen=True)
class Spending:
    """A payer is the id of an experiment or an improvement. A borrower is an attendee using the host's key."""

    database: Database

    def add(self, payer: str, role: str, usd: float, estimated: bool = False, borrower: str = "") -> None:
        if not usd:
            return
        with self.database.write() as db:
            db.execute(
                "INSERT INTO spending VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE"
                " SET usd = usd + excluded.usd, estimated_usd = estimated_usd + excluded.estimated_usd",
                [payer, role, usd, usd * estimated],
            )
            if borrower:
                db.execute(
                    "INSERT INTO loans VALUES (?, ?)"
                    " ON CONFLICT DO UPDATE SET spent_usd = spent_usd + excluded.spent_usd",
                    [borrower, usd],
                )

    def add_imported(self, payer: str, trials: Iterable[Trial]) -> None:
        self.add(
            payer, IMPORTED, sum((trial.cost_usd or 0) + (trial.judge_cost_usd or 0) for trial in trials)
        )

    def hold(self, holder: str, payer: str, role: str, borrower: str, usd: float) -> int:
        """Set money aside for one call. `holder` names a lease that lasts as long as the call can."""
        with self.database.write() as db:
            sql = "INSERT INTO holds (holder, payer, role, borrower, usd) VALUES (?, ?, ?, ?, ?)"
            return db.execute(sql, [holder, payer, role, borrower, usd]).lastrowid or 0

    def settle(self, hold: int, usd: float | None) -> None:
        """Charge a call what it cost. If that is unknown, it is charged what was set aside, as an estimate."""
        with self.database.write() as db:
            found = db.execute("SELECT payer, role, borrower, usd FROM holds WHERE id = ?", [hold])
            for payer, role, borrower, held in found.fetchall():
                self.add(payer, role, held if usd is None else usd, usd is None, borrower)
            db.execute("DELETE FROM holds WHERE id = ?", [hold])

    def holds(self) -> dict[int, str]:
        """The holder of each sum that is set aside, by its id."""
        return dict(self.database.read("SELECT id, holder FROM holds"))

    def balance(self, payers: Collection[str]) -> Balance:
        theirs = "payer IN (SELECT atom FROM json_each(?))"
        sql = (
            f"SELECT (SELECT total(usd) FROM spending WHERE {theirs} AND role != '{IMPORTED}'),"
            f" (SELECT total(usd) FROM holds WHERE {theirs})"
        )
        return Balance(*self.database.read(sql, [json.dumps(list(payers))] * 2).fetchone())

    def borrowed(self, borrower: str | None = None) -> Balance:
        """What one attendee, or all, spent on the host's keys. Deleting an experiment gives none of it back."""
        sql = (
            "SELECT (SELECT total(spent_usd) FROM loans WHERE owner = coalesce(?, owner)),"
            " (SELECT total(usd) FROM holds WHERE borrower != '' AND borrower = coalesce(?, borrower))"
        )
        return Balance(*self.database.read(sql, [borrower] * 2).fetchone())

    def by_borrower(self) -> dict[str, float]:
        """What each attendee has spent on the host's keys, most first."""
        return dict(self.database.read("SELECT owner, spent_usd FROM loans ORDER BY spent_usd DESC"))

    def by_role(self, payer: str) -> dict[str, tuple[float, float]]:
        """What was spent, and the part of that which is an estimate."""
        rows = self.database.read("SELECT role, usd, estimated_usd FROM spending WHERE payer = ?", [payer])
        return {role: (usd, estimated) for role, usd, estimated in rows}


@dataclass(frozen=True)
class Allowance:
    """What one attendee of a workshop may spend on the host's keys."""

    owner: str
    each_usd: float
    all_usd: float
    # The providers whose keys are lent, and any of their models that the host offers for free.
    providers: Sequence[str] = ()
    free: Sequence[str] = ()

    def covers(self, model: str) -> bool:
        return ModelRef.stored(model).provider in self.providers and model not in self.free

    def limits(self, spending: Spending) -> list[tuple[Balance, float, str]]:
        """This person's limit and the room's, each as its balance, its size and what to say once it is reached."""
        mine = f"You have used your ${self.each_usd:,.2f} of the host's key."
        everyone = f"The room has used the ${self.all_usd:,.2f} that the host lent."
        return [
            (spending.borrowed(self.owner), self.each_usd, f"{mine} Add your own key to go on."),
            (spending.borrowed(), self.all_usd, f"{everyone} Add your own key to go on."),
        ]

    def left_usd(self, spending: Spending) -> float:
        return max(0.0, min(limit - balance.spent_usd for balance, limit, _ in self.limits(spending)))

    def refusal(self, spending: Spending) -> str:
        """Why no more may be spent, if so."""
        return next((why for balance, limit, why in self.limits(spending) if balance.spent_usd >= limit), "")
