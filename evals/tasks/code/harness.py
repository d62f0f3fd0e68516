"""How a code suite is run: a sandbox for each problem's visible tests."""

import asyncio
from collections.abc import Callable

from bakeoff.agents.tools.code.sandbox import Sandbox, why_no_bubblewrap
from bakeoff.agents.tools.code.toolbox import CodeTools
from bakeoff.agents.tools.toolbox import Toolbox
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.tasks.code.scorers import open_sandbox, problem_of
from bakeoff.evals.tasks.code.task import CodeOptions
from bakeoff.evals.tasks.harness import CellSetup, Harness

# Below this many output tokens, an ordinary function is often cut off.
ROOMY_CAP = 400


class CodeHarness(Harness):
    toolbox = CodeTools

    def check(self, suite: Suite, plan: Plan, options: CodeOptions) -> list[str]:
        open_sandbox(suite, plan)
        return []

    def conditions(self, suite: Suite, plan: Plan) -> list[str]:
        said = Sandbox(**suite.details).protection()
        caps = {model: plan.settings_of(model).max_tokens for model in plan.models}
        for cap in sorted({cap for cap in caps.values() if cap < ROOMY_CAP}):
            rows = [model for model in caps if caps[model] == cap]
            whose = "" if len(rows) == len(caps) else f" of {' and '.join(rows)}"
            said.append(f"Replies{whose} end at {cap} tokens, which cuts longer code off. Raise max_tokens.")
        return said

    async def make_tools(self, setup: CellSetup) -> Callable[[Case], Toolbox]:
        sandbox = open_sandbox(setup.suite, setup.plan)
        await asyncio.to_thread(why_no_bubblewrap)  # tried now, so that no trial's clock pays for it
        return lambda case: CodeTools(problem_of(case), sandbox, setup.options.attempts)
