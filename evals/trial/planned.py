"""Which scorer a plan will give each question, worked out with no service called."""

from types import SimpleNamespace
from typing import cast

from bakeoff.agents.models.chat import ChatModel
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.suite import Suite
from bakeoff.evals.scoring.scorer import Scorer
from bakeoff.evals.trial.scorecard import Scorecard


def planned_scorers(plan: Plan, suite: Suite) -> dict[str, dict[str, Scorer]]:
    """By score, then by question. They are to be looked at: their judge is only a name."""
    judge = cast(ChatModel, SimpleNamespace(label=plan.judge)) if plan.judge else None
    planned: dict[str, dict[str, Scorer]] = {}
    for scorer in Scorecard(suite, plan, judge).scorers:
        for case in filter(scorer.applies, suite.cases):
            planned.setdefault(scorer.name, {}).setdefault(case.id, scorer)
    return planned
