"""The scores that a user can ask for by name. A new one is a `Scorer`, listed in `OPTIONAL_SCORERS`."""

from dataclasses import dataclass

from bakeoff.agents.runtime.context import together
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.scoring.evidence import UNSEEN, calls_of, context_of, used_own_tools
from bakeoff.evals.scoring.groundedness import Groundedness, sentences
from bakeoff.evals.scoring.judge import JudgedScorer, with_history
from bakeoff.evals.scoring.scorer import Scorer


class ContextRelevance(JudgedScorer):
    name = "context_relevance"
    meaning = "The share of the answer's passages that bear on the question."

    async def score(self, case: Case, trial: Trial) -> Score:
        passages = context_of(trial)
        if not passages and used_own_tools(trial):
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


@dataclass(frozen=True)
class ToolChoice(JudgedScorer):
    suite: Suite
    name = "tool_choice"
    meaning = "Whether the tools called suited the question."

    async def score(self, case: Case, trial: Trial) -> Score:
        criterion = "Were these the right tools to use for the question?"
        if self.suite.corpus:
            criterion = (
                f"retrieve_documents covers {self.suite.subject}; web_search covers the rest. {criterion}"
            )
        calls = "\n".join(calls_of(trial)) or "(no tool was called)"
        return await self.ask(criterion, question=with_history(case), calls=calls)


class QueryFaithfulness(JudgedScorer):
    name = "query_faithfulness"
    meaning = "The share of queries that were faithful to the question."

    async def score(self, case: Case, trial: Trial) -> Score:
        if not (calls := calls_of(trial)):
            return Score(None, "It sent no query.", "no query")
        criterion = "Does the call ask for what the question needs, without changing or inventing any detail?"
        return await self.share(criterion, "call", calls, question=with_history(case))


COVERS = (
    "The fact is one part of the reference. Does the answer state that fact, in whatever words? "
    "It does not if it leaves the fact out or contradicts it."
)


def facts_in(reference: str) -> list[str]:
    """Split a reference into facts. Rules do it, not the judge, so every answer is held to the same ones."""
    found = (part.strip() for sentence in sentences(reference) for part in sentence.split("; "))
    return list(dict.fromkeys(filter(None, found))) or [reference]


class Coverage(JudgedScorer):
    name = "coverage"
    meaning = "The share of the reference's facts that the answer states."
    needs_files = False

    def applies(self, case: Case) -> bool:
        return bool(case.answers) and not case.unanswerable

    async def score(self, case: Case, trial: Trial) -> Score:
        """Score against whichever alternative reference the answer covers best."""
        question = with_history(case)
        scores = await together(
            self.share(COVERS, "fact", facts_in(text), question=question, reference=text, answer=trial.answer)
            for text in case.answers
        )
        missing = [score for score in scores if score.value is None]
        return missing[0] if missing else max(scores, key=lambda score: score.value or 0.0)


OPTIONAL_SCORERS: dict[str, type[Scorer]] = {
    scorer.name: scorer
    for scorer in (ContextRelevance, Groundedness, AnswerRelevance, ToolChoice, QueryFaithfulness, Coverage)
}


def needs_judge(name: str) -> bool:
    return issubclass(OPTIONAL_SCORERS.get(name, Scorer), JudgedScorer)
