"""The scores of a single-step case."""

from dataclasses import dataclass, replace

from bakeoff.evals.records.suite import Case, Suite, TrajectoryRule
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.scoring.answer import Answer
from bakeoff.evals.scoring.scorer import Scorer
from bakeoff.evals.tasks.tools import calls
from bakeoff.evals.tasks.tools.tool_sets import expected, needed, schemas, single_step


@dataclass(frozen=True)
class _OfCalls(Scorer):
    suite: Suite
    rule: TrajectoryRule

    @property
    def label(self) -> str:
        return calls.SCORER

    def applies(self, case: Case) -> bool:
        return single_step(case)

    async def score(self, case: Case, trial: Trial) -> Score | None:
        made = calls.first_calls(trial.spans, set(self.rule.neutral) - needed(case))
        score = calls.score_calls(expected(case) or (), made, schemas(self.suite, case)).get(self.name)
        return score if not score or trial.status == "ok" else replace(score, value=0.0, reason=trial.error)


class RightCalls(_OfCalls, Answer):
    """Both the tools and their arguments."""


class RightTool(_OfCalls):
    name = "tool"
    meaning = "The first calls were to the right tools and no others, or there was rightly no call."
    needs_answer = False


class RightArguments(_OfCalls):
    name = "arguments"
    meaning = "The right tools were given accepted arguments. A wrong tool scores 0 here too."
    needs_answer = False
