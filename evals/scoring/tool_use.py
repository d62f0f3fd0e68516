"""Did the agent call fitting tools, and ask them for the right thing?"""

from dataclasses import dataclass

from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.scoring.evidence import calls_of
from bakeoff.evals.scoring.judge import JudgedScorer, with_history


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
