"""What attendees have spent on the host's keys. Deleting an experiment does not give any of it back."""

from dataclasses import dataclass

from bakeoff.evals.storage.store import Store


def spending(store: Store) -> dict[str, float]:
    """By owner, most first."""
    return dict(store.database.read("SELECT owner, spent_usd FROM loans ORDER BY spent_usd DESC"))


@dataclass(frozen=True)
class Loan:
    owner: str
    each_usd: float
    all_usd: float

    def spent(self, store: Store) -> tuple[float, float]:
        """By this person, and by everyone."""
        sql = "SELECT total(spent_usd * (owner = ?)), total(spent_usd) FROM loans"
        mine, everyone = store.database.read(sql, [self.owner]).fetchone()
        return mine, everyone

    def charge(self, store: Store, usd: float) -> str:
        """Returns why no more may be spent, if so."""
        if usd:
            with store.database.write() as db:
                sql = "INSERT INTO loans VALUES (:owner, :usd) ON CONFLICT DO UPDATE SET spent_usd = spent_usd + :usd"
                db.execute(sql, {"owner": self.owner, "usd": usd})
        mine, everyone = self.spent(store)
        if mine >= self.each_usd:
            return f"You have used your ${self.each_usd:,.2f} of the host's key. Add your own key to go on."
        if everyone >= self.all_usd:
            return (
                f"The room has used the ${self.all_usd:,.2f} that the host lent. Add your own key to go on."
            )
        return ""
