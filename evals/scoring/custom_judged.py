"""A user's own scorer that puts questions to the judge."""

import asyncio
import inspect
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from bakeoff.agents.runtime.isolation import on_host
from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.scoring.custom import CustomScorer
from bakeoff.evals.scoring.judge import JudgedScorer, ask_judge, with_history


class Judgement(NamedTuple):
    """It can be returned as a score, unpacked, or tested with `if`."""

    passed: bool
    reason: str

    def __bool__(self) -> bool:
        return self.passed


class NoVerdict(Exception):
    pass


@dataclass(frozen=True)
class JudgedCustomScorer(JudgedScorer):
    name: str = field()
    own: CustomScorer

    @property
    def label(self) -> str:
        return f"{self.own.label}+{super().label}"

    async def score(self, case: Case, trial: Trial) -> Score:
        failures: list[Score] = []

        @on_host
        async def ask(criterion: str, /, **material: object) -> Judgement:
            shown = {"question": with_history(case), "answer": trial.answer} | material
            verdict = await ask_judge(self.judge, criterion, {tag: str(text) for tag, text in shown.items()})
            if verdict.value is None:
                failures.append(verdict)
                raise NoVerdict(verdict.reason)
            return Judgement(bool(verdict.value), verdict.reason)

        def ask_and_wait(criterion: str, /, **material: object) -> Judgement:
            return asyncio.run(ask(criterion, **material))

        judge = ask if inspect.iscoroutinefunction(self.own.function) else ask_and_wait
        score = await self.own.score(case, trial, judge=judge)
        # Even if the function caught the failure: it must not become a 0.
        return replace(failures[0] if failures else score, scorer=self.label)
