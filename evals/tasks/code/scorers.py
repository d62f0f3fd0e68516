"""Score code by running its tests in the sandbox."""

from dataclasses import dataclass

from bakeoff.agents.runtime.errors import InputError, ProviderError
from bakeoff.agents.runtime.messages import worded
from bakeoff.agents.tools.code import sandbox
from bakeoff.agents.tools.code.problems import Problem
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.scoring.answer import Answer
from bakeoff.evals.scoring.scorer import Scorer


def open_sandbox(suite: Suite, plan: Plan) -> sandbox.Sandbox:
    """Open a sandbox for a model's code, if the user has consented. Nothing else may open one."""
    plan.require_consent(f"The suite {suite.name} runs code that a model writes, on this computer.")
    if not plan.unprotected and (reason := sandbox.why_no_bubblewrap()):
        raise InputError(
            worded(
                f"Generated code cannot be isolated here ({reason}), so it could change your files or use the "
                "network.",
                terminal="To run it anyway, start a run with --unprotected.",
                page="To run it anyway, start a run with the box for that ticked.",
            )
        )
    return sandbox.Sandbox(**suite.details)


def problem_of(case: Case) -> Problem:
    return Problem(case.question, case.details["entry_point"], case.details["visible_test"])


@dataclass(frozen=True)
class _OfTests(Scorer):
    suite: Suite
    plan: Plan
    version = 2

    async def passes(self, problem: Problem, trial: Trial, tests: str) -> Score:
        code = problem.code_in(trial.answer)
        flaw = problem.flaw(code) if trial.status == "ok" else "The agent did not finish."
        try:
            error = flaw or await open_sandbox(self.suite, self.plan).run(problem.program(code, tests))
        except ProviderError as outage:
            return self.scored(None, str(outage))
        return self.scored(not error, error or "Every test passed.")


class HiddenTests(_OfTests, Answer):
    method = "hidden tests"

    def applies(self, case: Case) -> bool:
        return True

    async def score(self, case: Case, trial: Trial) -> Score:
        problem = problem_of(case)
        return await self.passes(problem, trial, f"{case.details['test']}\ncheck({problem.entry_point})")


class VisibleTests(_OfTests):
    name = "visible_tests"
    meaning = "Whether the final code passes the tests that the agent could run itself."
    method = "visible tests"
    needs_answer = False

    async def score(self, case: Case, trial: Trial) -> Score | None:
        problem = problem_of(case)
        return await self.passes(problem, trial, problem.visible_tests) if problem.visible_tests else None
