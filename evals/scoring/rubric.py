"""How much of a rubric does the answer meet?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from bakeoff.agents.runtime.context import together
from bakeoff.evals.records.rubric import Rubric
from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.scoring.evidence import context_of, used_own_tools
from bakeoff.evals.scoring.judge import JudgedScorer, what_was_asked


class _Criteria(JudgedScorer):
    async def share_met(self, criteria: Sequence[tuple[str, float]], **material: str) -> Score:
        """The weighted share of the criteria that the answer meets. Each is judged alone."""
        texts, weights = zip(*criteria, strict=True)
        verdicts = await together(
            self.ask(f"The criterion: {text}\nDoes the answer meet the criterion?", **material)
            for text in texts
        )
        parts = (
            f"{text} — {it.reason}" if it.reason else text for text, it in zip(texts, verdicts, strict=True)
        )
        return self.summed(parts, verdicts, "It met {} of {}.", weights)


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
            if not documents and (not trial.spans or used_own_tools(trial)):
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
