"""What attendees have spent on the host's keys. Deleting an experiment does not give any of it back."""

from dataclasses import dataclass

from bakeoff.evals.storage.store import Store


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
            return f"You have used your ${self.each_usd:g} of the host's key. Add your own key to go on."
        if everyone >= self.all_usd:
            return f"The room has used the ${self.all_usd:g} that the host lent. Add your own key to go on."
        return ""
