"""Do the passages, and the answer, bear on the question?"""

from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.scoring.evidence import UNSEEN, context_of, went_its_own_way
from bakeoff.evals.scoring.judge import JudgedScorer, with_history


class ContextRelevance(JudgedScorer):
    name = "context_relevance"
    meaning = "The share of the answer's passages that bear on the question."

    async def score(self, case: Case, trial: Trial) -> Score:
        passages = context_of(trial)
        if not passages and went_its_own_way(trial):
            return Score(None, UNSEEN, "unseen")
        if not passages:
            return self.scored(0, "It had no context.")
        criterion = "Is the passage relevant to the question?"
        return await self.share(criterion, "passage", passages, question=with_history(case))


class AnswerRelevance(JudgedScorer):
    name = "answer_relevance"
    meaning = "Whether the answer addresses the question, true or not."

    async def score(self, case: Case, trial: Trial) -> Score:
        criterion = "Does the answer address the question, whether or not it is true? Declining does not."
        return await self.ask(criterion, question=with_history(case), answer=trial.answer)
