"""A user's own scorer that puts questions to the judge."""

from dataclasses import dataclass, field, replace

from bakeoff.agents.runtime.errors import TrialEnded
from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.scoring.custom import CustomScorer
from bakeoff.evals.scoring.judge import JudgedScorer, ask_judge, what_was_asked


@dataclass(frozen=True)
class JudgedCustomScorer(JudgedScorer):
    name: str = field()
    own: CustomScorer

    @property
    def label(self) -> str:
        return f"{self.own.label}+{super().label}"

    async def score(self, case: Case, trial: Trial) -> Score:
        failures: list[Score] = []

        async def ask(criterion: str, material: dict[str, str]) -> tuple[bool, str]:
            shown = what_was_asked(case, trial) | {"answer": trial.answer} | material
            verdict = await ask_judge(self.judge, criterion, shown)
            if verdict.value is None:
                failures.append(verdict)
                raise TrialEnded(verdict.reason)
            return bool(verdict.value), verdict.reason

        score = await self.own.score(case, trial, ask)
        # Even if the function caught the failure: it must not become a 0.
        return replace(failures[0] if failures else score, scorer=self.label)
