"""How much of a rubric does the answer meet?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from bakeoff.agents.runtime.context import together
from bakeoff.evals.records.rubric import Rubric
from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.scoring.evidence import context_of, went_its_own_way
from bakeoff.evals.scoring.judge import JudgedScorer, what_was_asked


class _Criteria(JudgedScorer):
    async def share_met(self, criteria: Sequence[tuple[str, float]], **material: str) -> Score:
        """Each criterion is judged alone. Leaving out one that got no verdict could flatter the score."""
        verdicts = await together(
            self.ask(f"The criterion: {text}\nDoes the answer meet the criterion?", **material)
            for text, _ in criteria
        )
        met = [None if verdict.value is None else bool(verdict.value) for verdict in verdicts]
        parts = [
            (f"{text} — {verdict.reason}" if verdict.reason else text, passed)
            for (text, _), verdict, passed in zip(criteria, verdicts, met, strict=True)
        ]
        if None in met:
            return self.scored(None, verdicts[met.index(None)].reason, parts)
        earned = sum(weight for (_, weight), passed in zip(criteria, met, strict=True) if passed)
        possible = sum(weight for _, weight in criteria)
        return self.scored(earned / possible, f"It met {met.count(True)} of {len(met)}.", parts)


@dataclass(frozen=True)
class RubricScorer(_Criteria):
    name: str = field()
    rubric: Rubric
    # What a question expects, in the words of its kind of suite.
    reference_of: Callable[[Case], str]

    @property
    def own_wording(self) -> object:
        return [self.rubric.weighted, self.rubric.reference, self.rubric.documents]

    def applies(self, case: Case) -> bool:
        return not self.rubric.reference or bool(self.reference_of(case))

    async def score(self, case: Case, trial: Trial) -> Score:
        material = what_was_asked(case, trial)
        if self.rubric.reference:
            material["reference"] = self.reference_of(case)
        if self.rubric.documents:
            documents = context_of(trial)
            if not documents and (not trial.spans or went_its_own_way(trial)):
                return self.scored(None, "The rubric needs the documents, and none were recorded.")
            material["documents"] = "\n\n".join(documents) or "(it read none)"
        return await self.share_met(self.rubric.weighted, **material, answer=trial.answer)


class QuestionRubric(_Criteria):
    name = "rubric"
    meaning = "The share of its question's own criteria that the answer met."

    def applies(self, case: Case) -> bool:
        return bool(case.rubric)

    async def score(self, case: Case, trial: Trial) -> Score:
        material = what_was_asked(case, trial)
        if case.answers:
            material["reference"] = " | ".join(case.answers)
        return await self.share_met([(text, 1.0) for text in case.rubric], **material, answer=trial.answer)


def describe_rubric(rubric: Rubric) -> str:
    criteria = "; ".join(text.rstrip(".") for text in rubric.criteria)
    return (
        f"The {'weighted ' if rubric.weights else ''}share of these criteria that the answer met: {criteria}."
    )
