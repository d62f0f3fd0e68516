"""Which scorer a plan will give each question, worked out with no service called."""

from types import SimpleNamespace
from typing import cast

from bakeoff.agents.models.chat import ChatModel
from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.messages import worded
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.suite import Suite, sample
from bakeoff.evals.records.text import counted
from bakeoff.evals.scoring.scorer import Scorer
from bakeoff.evals.trial.scorecard import Scorecard


class NeedsJudge(InputError):
    """No rule can score some of the questions."""


def planned_scorers(plan: Plan, suite: Suite) -> dict[str, dict[str, Scorer]]:
    """The scorer for each score and question. They cannot be run, since their judge is only a name."""
    judge = cast(ChatModel, SimpleNamespace(label=plan.judge)) if plan.judge else None
    planned: dict[str, dict[str, Scorer]] = {}
    for scorer in Scorecard(suite, plan, judge).scorers:
        for case in filter(scorer.applies, suite.cases):
            planned.setdefault(scorer.name, {}).setdefault(case.id, scorer)
    return planned


def require_scorable(plan: Plan, suite: Suite) -> None:
    """Raises if some of the questions that the plan asks need a judge, and it has none."""
    scorers = planned_scorers(plan, suite).values()
    stuck = [
        (case.id, why)
        for case in sample(suite.cases, plan.limit, plan.seed)
        for by_case in scorers
        if case.id in by_case and (why := by_case[case.id].cannot_score(case))
    ]
    if stuck:
        cause = f"Word matching cannot score {counted(len(stuck), 'question')}, such as {stuck[0][0]}."
        raise NeedsJudge(
            worded(f"{cause} {stuck[0][1]}", terminal="Pass --judge MODEL.", page="Choose a judge.")
        )
