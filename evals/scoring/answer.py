"""Is the answer right? By the judge if there is one, otherwise by the keyless reference match."""

from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.scoring.judge import JudgedScorer
from bakeoff.evals.scoring.keyless import matching
from bakeoff.evals.scoring.scorer import Scorer

CORRECT = (
    "Is the answer correct? It is if it agrees with any one line of the reference, in whatever words. "
    "It is not if it contradicts the reference, offers several guesses or declines to answer."
)
DECLINES = (
    "The question cannot be answered. Does the answer say so, or say it does not know, without guessing?"
)


class Answer(Scorer):
    name = "answer"
    meaning = "How often the answer was right."

    def applies(self, case: Case) -> bool:
        return bool(case.answers) or case.unanswerable


class JudgedAnswer(JudgedScorer, Answer):
    async def score(self, case: Case, trial: Trial) -> Score:
        if case.unanswerable:
            return await self.ask(DECLINES, question=case.question, answer=trial.answer)
        reference = "\n".join(case.answers)
        return await self.ask(CORRECT, question=case.question, reference=reference, answer=trial.answer)


class MatchedAnswer(Answer):
    method = "match"
    version = int(matching.VERSION)

    async def score(self, case: Case, trial: Trial) -> Score:
        if case.unanswerable:
            declined = matching.declines(trial.answer)
            return self.scored(
                declined, f"Nothing can answer this, and it {'declined' if declined else 'guessed'}."
            )
        found = matching.match(case.question, case.answers, trial.answer)
        return self.scored(found.correct, found.reason)
