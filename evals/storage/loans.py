"""The terms on which a workshop's host lends keys to an attendee."""

from collections.abc import Sequence
from dataclasses import dataclass

from bakeoff.agents.models.spec import ModelRef
from bakeoff.evals.storage.spending import Balance
from bakeoff.evals.storage.store import Store


@dataclass(frozen=True)
class Loan:
    owner: str
    each_usd: float
    all_usd: float
    # The providers whose keys are lent, and any of their models that the host offers for free.
    providers: Sequence[str] = ()
    free: Sequence[str] = ()

    def covers(self, model: str) -> bool:
        return ModelRef.stored(model).provider in self.providers and model not in self.free

    def limits(self, store: Store) -> list[tuple[Balance, float, str]]:
        """This person's and the room's: each one's balance, its limit, and what to say once it is reached."""
        mine = f"You have used your ${self.each_usd:,.2f} of the host's key."
        everyone = f"The room has used the ${self.all_usd:,.2f} that the host lent."
        return [
            (store.spending.borrowed(self.owner), self.each_usd, f"{mine} Add your own key to go on."),
            (store.spending.borrowed(), self.all_usd, f"{everyone} Add your own key to go on."),
        ]

    def left_usd(self, store: Store) -> float:
        return max(0.0, min(limit - balance.spent_usd for balance, limit, _ in self.limits(store)))

    def refusal(self, store: Store) -> str:
        """Why no more may be spent, if so."""
        return next((why for balance, limit, why in self.limits(store) if balance.spent_usd >= limit), "")
