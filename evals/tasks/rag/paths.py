"""The paths accepted for each route: any direct one for `trajectory`, and only a careful one for `procedure`."""

from dataclasses import dataclass, replace

from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.suite import Case, TrajectoryRule
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.scoring.scorer import Scorer
from bakeoff.evals.scoring.trajectory import Trajectory

_GRADED = {
    "index": ["retrieve_documents > grade_documents > generate_answer"],
    "web": [
        "retrieve_documents > grade_documents > web_search > generate_answer",
        "web_search > generate_answer",
    ],
}
_UNGRADED = {
    "index": ["retrieve_documents > generate_answer"],
    "web": ["retrieve_documents > web_search > generate_answer"],
}
_NEUTRAL = [
    "route_question",
    "rewrite_query",
    "split_question",
    "combine_answers",
    "check_grounding",
    "check_answer",
]

PROCEDURE = TrajectoryRule.model_validate({"accepted": _GRADED, "neutral": _NEUTRAL})
RULE = TrajectoryRule.model_validate(
    {"accepted": {route: _GRADED[route] + _UNGRADED[route] for route in _GRADED}, "neutral": _NEUTRAL}
)


@dataclass(frozen=True)
class Procedure(Scorer):
    plan: Plan
    rule: TrajectoryRule
    steps: tuple[str, ...]
    name = "procedure"
    meaning = (
        "How often it went to the right source and also graded what it retrieved, if it has a grading step."
    )
    method = "procedure"
    # A failed trial of an architecture that cannot grade must get no score either.
    needs_answer = False

    def applies(self, case: Case) -> bool:
        """Only with the default paths. Paths of the user's own have no stricter reading."""
        return not case.paths and self.rule.accepted == RULE.accepted

    async def score(self, case: Case, trial: Trial) -> Score | None:
        if not self._can_grade(trial):
            return None
        if trial.status != "ok":
            return self.scored(0, trial.error)
        strict = PROCEDURE.model_copy(update={"step_map": self.rule.step_map, "neutral": self.rule.neutral})
        score = await Trajectory(strict, self.steps).score(case, trial)
        return score and replace(score, scorer=self.label)

    def _can_grade(self, trial: Trial) -> bool:
        """Whether the architecture has a grading step. Going by this trial would let it skip the step unpunished."""
        # Imported here, since reading results must not load LangChain.
        from bakeoff.agents.architectures import ARCHITECTURES
        from bakeoff.agents.tools.rag.toolbox import GRADE, RagTools

        if bundled := ARCHITECTURES.get(self.plan.variant(trial.architecture).architecture):
            return GRADE.name in bundled.prompts(RagTools)
        return "grade_documents" in self.rule.step_map.values()
