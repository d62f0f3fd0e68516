"""Partial credit against a long reference: how many of its facts does the answer state?"""

from bakeoff.agents.runtime.context import together
from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.scoring.groundedness import sentences
from bakeoff.evals.scoring.judge import JudgedScorer, with_history

COVERS = (
    "The fact is one part of the reference. Does the answer state that fact, in whatever words? "
    "It does not if it leaves the fact out or contradicts it."
)


def facts_in(reference: str) -> list[str]:
    """Split by rule and not by the judge, so that every answer is held to the same facts."""
    found = (part.strip() for sentence in sentences(reference) for part in sentence.split("; "))
    return list(dict.fromkeys(filter(None, found))) or [reference]


class Coverage(JudgedScorer):
    name = "coverage"
    meaning = "The share of the reference's facts that the answer states."
    needs_files = False

    def applies(self, case: Case) -> bool:
        return bool(case.answers) and not case.unanswerable

    async def score(self, case: Case, trial: Trial) -> Score:
        """Against the alternative reference that it covers best."""
        question = with_history(case)
        scores = await together(
            self.share(COVERS, "fact", facts_in(text), question=question, reference=text, answer=trial.answer)
            for text in case.answers
        )
        missing = [score for score in scores if score.value is None]
        return missing[0] if missing else max(scores, key=lambda score: score.value or 0.0)
