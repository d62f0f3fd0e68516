"""Python functions to write, scored by tests that the agent never sees."""

import ast
import asyncio
import re
import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field

from bakeoff.agents.runtime.errors import InputError, ProviderError
from bakeoff.agents.tools.code.problems import Problem, parse
from bakeoff.agents.tools.code.sandbox import Sandbox, why_no_bubblewrap
from bakeoff.evals.formats.tables import JSON_SUFFIXES, column_name, read_table
from bakeoff.evals.kinds.kind import Kind, Setting, Source
from bakeoff.evals.questions import fields
from bakeoff.evals.questions.reading import MAX_QUESTIONS
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.suite import Case, Suite, TrajectoryRule
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.records.validation import Record, validated

if TYPE_CHECKING:
    from bakeoff.agents.tools.toolbox import Toolbox

REQUIRED = ("task_id", "prompt", "entry_point", "test")
OPTIONAL = ("visible_test", "tags", "trajectory")
# Below this many output tokens, an ordinary function is often cut off.
ROOMY_CAP = 400
RULE = TrajectoryRule.model_validate(
    {
        "mode": "in_order",
        "accepted": {"index": ["check_imports > run_tests > generate_answer"]},
        "neutral": ["write_code"],
    }
)


class CodeOptions(Record):
    attempts: int = Field(default=3, ge=1, le=20)


class _Table(CodeOptions):
    """Beyond the options, these decide what passes, so they are the same for every architecture."""

    seconds: int = Field(default=5, ge=1, le=600)
    memory_mb: int = Field(default=512, ge=64, le=65_536)


class Code(Kind):
    name = table = "code"
    options_model = CodeOptions
    default_architectures = ("react", "code_check")
    steps = ("check_imports", "run_tests", "generate_answer")
    measures = {"visible_tests": "Whether the final code passes the tests that the agent could run itself."}
    runs_code = True

    def recognises(self, questions: Path) -> bool:
        if questions.suffix.lower() not in JSON_SUFFIXES:
            return False
        try:
            with questions.open("rb") as file:
                start = file.read(2**20).replace(b"\0", b"")  # as UTF-16 has
        except OSError:
            return False
        return all(re.search(rf'(?<!\\)"{key}"\s*:'.encode(), start) for key in ("prompt", "entry_point"))

    def read(self, source: Source) -> Suite:
        table = validated(_Table, source.table, f"{source.toml} [code]")
        cases = _read_cases(source.questions, source.columns)
        bare = sum(not case.details["visible_test"] for case in cases)
        warning = f"{bare} of {len(cases)} problems have no visible tests, so an agent sees only that its code loads."
        return Suite(
            name=source.name,
            kind=self.name,
            subject="Python functions",
            cases=cases,
            trajectory=RULE,
            options={"attempts": table.attempts},
            details=table.model_dump(exclude={"attempts"}),
            warnings=(warning,) if bare else (),
        )

    def check(self, suite: Suite, plan: Plan, options: CodeOptions) -> list[str]:
        import_module("bakeoff.agents.tools.code.toolbox")  # so that a plan can override its prompts
        _sandbox(suite, plan)
        return []

    def conditions(self, suite: Suite, plan: Plan) -> list[str]:
        said = Sandbox(**suite.details).protection()
        if plan.output_cap < ROOMY_CAP:
            said.append(
                f"Replies end at {plan.output_cap} tokens, which cuts longer code off. Raise max_tokens."
            )
        return said

    async def equip(self, setting: Setting) -> "Callable[[Case], Toolbox]":
        from bakeoff.agents.tools.code.toolbox import CodeTools

        sandbox = _sandbox(setting.suite, setting.plan)
        await asyncio.to_thread(why_no_bubblewrap)  # tried now, so that no trial's clock pays for it
        return lambda case: CodeTools(_problem(case), sandbox, setting.options.attempts)

    def scores_answer(self, case: Case) -> bool:
        return True

    def reference(self, case: Case) -> str:
        return f"{case.details['entry_point']} passes the hidden tests."

    async def score(
        self, suite: Suite, plan: Plan, case: Case, trial: Trial, options: Any
    ) -> dict[str, Score]:
        sandbox = _sandbox(suite, plan)
        problem = _problem(case)
        code = problem.code_in(trial.answer)
        flaw = problem.flaw(code) if trial.status == "ok" else "The agent did not finish."

        async def passes(tests: str, scorer: str) -> Score:
            try:
                error = flaw or await sandbox.run(problem.program(code, tests))
            except ProviderError as outage:
                return Score(None, str(outage), scorer)
            return Score(float(not error), error or "Every test passed.", scorer)

        scores = {
            "answer": await passes(f"{case.details['test']}\ncheck({problem.entry_point})", "hidden tests/1")
        }
        if problem.visible_tests:
            scores["visible_tests"] = await passes(problem.visible_tests, "visible tests/1")
        return scores

    def cause(self, suite: Suite, case: Case, trial: Trial) -> str:
        causes = {"imports_checked": "bad syntax or import", "tested": "a visible test failed"}
        return next((causes[e["kind"]] for e in trial.evidence if e["kind"] in causes and e["error"]), "")


def _sandbox(suite: Suite, plan: Plan) -> Sandbox:
    """The only way to a sandbox that runs a model's code, so that none runs without consent."""
    sandbox = Sandbox(**suite.details)
    if not plan.allow_code:
        raise InputError(
            f"The suite {suite.name} runs code that a model writes, on this computer. To allow that, pass "
            f"--allow-code or tick the box on the page. {' '.join(sandbox.protection())}"
        )
    return sandbox


def _problem(case: Case) -> Problem:
    return Problem(case.question, case.details["entry_point"], case.details["visible_test"])


def _read_cases(path: Path, given: Mapping[str, str]) -> tuple[Case, ...]:
    if stray := set(given) - {*REQUIRED, *OPTIONAL}:
        raise InputError(f"{path}: {stray.pop()} is not a field. Use: {', '.join(REQUIRED + OPTIONAL)}.")
    columns = {field: column_name(given.get(field, field)) for field in REQUIRED + OPTIONAL}
    cases: dict[str, Case] = {}
    for row in read_table(path, set(columns.values()), MAX_QUESTIONS).rows:
        values = {field: row.cells.get(column, "") for field, column in columns.items()}
        try:
            if values["task_id"] in cases:
                raise InputError(f"the task_id {values['task_id']!r} is already used. Give each its own.")
            cases[values["task_id"]] = _case(values)
        except InputError as error:
            raise InputError(f"{path}, row {row.number}: {error}") from None
    return tuple(cases.values())


def _case(values: Mapping[str, str]) -> Case:
    """A test that no code could pass, or any code would, is refused here and not scored."""
    if missing := [field for field in REQUIRED if not values[field]]:
        raise InputError(f"{missing[0]} is missing. Each problem needs {', '.join(REQUIRED)}.")
    name = values["entry_point"]
    if not name.isidentifier():
        raise InputError(f"entry_point is {name!r}. Give just the function's name.")
    problem = Problem(values["prompt"], name)
    _check_imports("prompt", parse(problem.preamble))
    if not _defines_check(_tests("test", values["test"])):
        raise InputError("test has no function check. Put the asserts inside `def check(candidate):`.")
    visible = values["visible_test"] or problem.examples()
    if _defines_check(_tests("visible_test", visible)):
        visible += f"\ncheck({name})"
    draft = {
        "id": values["task_id"],
        "question": values["prompt"],
        "tags": fields.tags(values["tags"]),
        "paths": fields.paths(values["trajectory"]),
        "details": {"entry_point": name, "test": values["test"], "visible_test": visible},
    }
    return validated(Case, draft, "the problem")


def _tests(field: str, source: str) -> ast.Module:
    try:
        tree = parse(source)
    except SyntaxError as error:
        raise InputError(f"{field} is not valid Python: {error.msg}, in its line {error.lineno}.") from None
    if source and not any(isinstance(node, ast.Assert | ast.Call) for node in ast.walk(tree)):
        raise InputError(f"{field} tests nothing, so any code would pass. Add an assert.")
    _check_imports(field, tree)
    return tree


def _check_imports(field: str, tree: ast.Module) -> None:
    modules = [alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module or "." for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    if foreign := [name for name in modules if name.partition(".")[0] not in sys.stdlib_module_names]:
        raise InputError(
            f"{field} imports {foreign[0]}. Code runs with only the standard library, so use that."
        )


def _defines_check(tree: ast.Module) -> bool:
    return any(isinstance(node, ast.FunctionDef) and node.name == "check" for node in tree.body)
