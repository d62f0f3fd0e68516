"""The two checks on a piece of code. Every architecture uses these same ones; neither has the hidden tests."""

from langchain_core.tools import BaseTool, tool

from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.errors import ProviderError
from bakeoff.agents.runtime.events import CheckedCode
from bakeoff.agents.runtime.prompts import Prompt
from bakeoff.agents.tools.code.problems import Problem, imports_of
from bakeoff.agents.tools.code.sandbox import Program, Sandbox
from bakeoff.agents.tools.toolbox import Toolbox

TASK = Prompt(
    "code_task",
    "Write the Python function $name, using only the standard library. "
    "Reply with the whole function in one code block, with no docstring and no explanation.",
)
PROCEDURE = Prompt(
    "code_procedure",
    "Before you reply, call check_imports with your code, then run_tests. "
    "If either finds a problem, correct the code and check it again, in up to $attempts tries.",
)


class CodeTools(Toolbox):
    """The checks on one problem's code. Each returns what it found wrong, or "" if nothing is."""

    prompts = (TASK, PROCEDURE)
    task_prompts = (TASK,)

    def __init__(self, problem: Problem, sandbox: Sandbox, attempts: int) -> None:
        super().__init__(_as_tools(self))
        self._sandbox = sandbox
        self.problem = problem
        self.attempts = attempts

    # Read during the trial, when its variant's prompts are in force.
    @property
    def task(self) -> str:  # type: ignore[override]
        return TASK(name=self.problem.entry_point)

    @property
    def procedure(self) -> str:  # type: ignore[override]
        return PROCEDURE(attempts=self.attempts)

    async def check_imports(self, code: str) -> str:
        error = self.problem.flaw(code)
        if not error and (imports := imports_of(code)):
            error = await self._run(Program(imports))
        current().record(CheckedCode(error, "imports_checked"))
        return error

    async def run_tests(self, code: str) -> str:
        error = self.problem.flaw(code) or await self._run(
            self.problem.program(code, self.problem.visible_tests)
        )
        current().record(CheckedCode(error, "tested"))
        return error

    async def _run(self, program: Program) -> str:
        try:
            return await self._sandbox.run(program)
        except ProviderError as error:
            current().fail(error)
            raise


def _as_tools(steps: CodeTools) -> list[BaseTool]:
    @tool
    async def check_imports(code: str) -> str:
        """Check that Python code parses, defines the function, and imports only what exists."""
        return await steps.check_imports(steps.problem.code_in(code)) or "The syntax and imports are fine."

    @tool
    async def run_tests(code: str) -> str:
        """Run the example tests on Python code that defines the whole function."""
        passed = (
            "The example tests pass." if steps.problem.visible_tests else "It loads. There are no examples."
        )
        return await steps.run_tests(steps.problem.code_in(code)) or passed

    return [check_imports, run_tests]
