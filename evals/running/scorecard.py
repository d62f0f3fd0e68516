"""All of one trial's scores, and the rule for which failures count as 0 and which as missing."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter

from bakeoff.agents.models.chat import ChatModel
from bakeoff.agents.runtime.errors import InputError, ProviderError
from bakeoff.evals.kinds import find_kind
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.pricing import total_cost
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.scoring import trajectory
from bakeoff.evals.scoring.answer import has_reference, score_answer
from bakeoff.evals.scoring.custom import CustomScorer
from bakeoff.evals.scoring.judge import Judge
from bakeoff.evals.scoring.reference_free import REFERENCE_FREE

# What a failed agent's scores are given by.
STATUS = "status"


@dataclass(frozen=True)
class Scored:
    trial: Trial
    # Set when the judge can no longer be used, so that the run must stop.
    fatal: ProviderError | None = None


def load_custom_scorers(plan: Plan, suite: Suite) -> dict[str, CustomScorer]:
    scorers: dict[str, CustomScorer] = {}
    for reference in plan.scores:
        if reference in REFERENCE_FREE:
            if not plan.judge:
                raise InputError(f"The score {reference} needs a judge. Choose one, or pass --judge.")
            continue
        if ":" not in reference:
            raise InputError(
                f"'{reference}' is not a score. Use {', '.join(REFERENCE_FREE)} or file.py:function."
            )
        name = reference.rpartition(":")[2]
        if name in {"answer", "trajectory", *REFERENCE_FREE, *find_kind(suite.kind).measures, *scorers}:
            raise InputError(f"There is already a score called {name}. Rename the function.")
        scorers[name] = CustomScorer.load(reference, Path(plan.folder))
    return scorers


class Scorecard:
    def __init__(self, suite: Suite, plan: Plan, judge: ChatModel | None) -> None:
        self._suite = suite
        self._plan = plan
        self._judge = judge
        self._kind = find_kind(suite.kind)
        self._rule = plan.trajectory_rule(suite)
        self._custom = load_custom_scorers(plan, suite)
        self._options = {
            label: self._kind.options(suite, plan.variant(label).options, label)
            for label in plan.architectures
        }

    async def score(self, case: Case, trial: Trial, only: Collection[str] | None = None) -> Scored:
        """`only` names the scores to give again; the trial then carries just those."""
        began = perf_counter()
        judge = Judge.using(self._judge) if self._judge else None
        ok = trial.status == "ok"
        scores = dict[str, Score]()
        failure = Score(None if trial.status == "provider_error" else 0.0, trial.error, STATUS)

        def wanted(name: str) -> bool:
            return only is None or name in only

        if wanted("trajectory"):
            steps = trajectory.steps_taken(trial.spans, case, self._rule, self._kind.steps, answered=ok)
            names = tuple(step.name for step in steps)
            trial = replace(trial, trajectory=names, repeats=trajectory.count_repeats(names, self._rule))
            if path := trajectory.score_trajectory(steps, case, self._rule):
                scores["trajectory"] = path if ok else failure
        own_answer = self._kind.scores_answer(case)
        if only is None:
            if trial.status != "provider_error":
                scores |= await self._kind.score(
                    self._suite, self._plan, case, trial, self._options[trial.architecture]
                )
            if own_answer and not ok:
                scores["answer"] = failure
        if wanted("answer") and has_reference(case) and not own_answer:
            scores["answer"] = await score_answer(case, trial.answer, judge) if ok else failure
        for name in self._plan.scores:
            if judge and name in REFERENCE_FREE and wanted(name):
                scores[name] = (
                    await REFERENCE_FREE[name].score(judge, self._suite, case, trial) if ok else failure
                )
        for name, custom in self._custom.items():
            if wanted(name):
                scores[name] = await custom.score(case, trial) if ok else failure
        choice = None if trial.status == "provider_error" else self._kind.choice(case, trial)
        expected, chosen = choice or ("", "")
        trial = replace(
            trial,
            scores=scores,
            expected=expected,
            chosen=chosen,
            cause=self._cause(case, trial),
            scoring_s=round(perf_counter() - began, 6),
            judge_cost_usd=total_cost(judge.calls(), self._plan.prices) if judge else 0.0,
        )
        return Scored(trial, judge.fatal_error if judge else None)

    def _cause(self, case: Case, trial: Trial) -> str:
        if trial.status in ("limit", "timeout"):
            return "loop or overrun"
        if trial.status == "provider_error":
            return ""
        if trial.failed_calls or "tool call" in trial.error:
            return "bad tool call"
        if trial.status == "agent_error":
            return "crash or no answer"
        skipped = trajectory.skipped_a_step(trial.trajectory, case, self._rule)
        return self._kind.cause(self._suite, case, trial) or ("a step was skipped" if skipped else "")
