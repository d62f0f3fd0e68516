"""A scorer that needs the plan and no judge."""

from dataclasses import dataclass

from bakeoff.evals.records.plan import Plan
from bakeoff.evals.scoring.scorer import Scorer


@dataclass(frozen=True)
class Brevity(Scorer):
    plan: Plan
    name = method = "brevity"
    meaning = "Whether the answer has fewer words than a trial may make calls."

    async def score(self, case, trial):
        words = len(trial.answer.split())
        return self.scored(words < self.plan.max_calls, f"{words} words.")
