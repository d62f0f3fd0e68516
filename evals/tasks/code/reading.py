"""Read problems in HumanEval's or MBPP's shape."""

import ast
import builtins
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from textwrap import indent

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.tools.code.problems import Problem, parse
from bakeoff.evals.datasets.formats.files import located
from bakeoff.evals.datasets.formats.grids import column_name
from bakeoff.evals.datasets.formats.json_rows import as_text
from bakeoff.evals.datasets.formats.tables import read_table
from bakeoff.evals.datasets.questions import fields
from bakeoff.evals.datasets.questions.reading import MAX_QUESTIONS
from bakeoff.evals.records.slices import FURTHER
from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.validation import validated

REQUIRED = ("task_id", "prompt", "entry_point", "test")
OPTIONAL = ("visible_test", "tags", "trajectory")
# What else HumanEval and MBPP hold. These are parts of a problem, and not further columns to keep.
_OF_DATA_SETS = (
    "canonical_solution", "text", "code", "test_list", "test_imports", "test_setup_code", "challenge_test_list",
    "source_file",
)  # fmt: skip


def read_problems(path: Path, given: Mapping[str, str]) -> tuple[Case, ...]:
    if stray := set(given) - {*REQUIRED, *OPTIONAL}:
        raise InputError(f"{path}: {stray.pop()} is not a field. Use: {', '.join(REQUIRED + OPTIONAL)}.")
    columns = {field: column_name(given.get(field, field)) for field in REQUIRED + OPTIONAL}
    cases: dict[str, Case] = {}
    for row in read_table(path, set(columns.values()), MAX_QUESTIONS).rows:
        values = {field: row.cells.get(column, "") for field, column in columns.items()}
        with located(f"{path}, row {row.number}"):
            if "test_list" in row.cells and not values["entry_point"]:
                values |= _from_mbpp(row.cells)
            if values["task_id"] in cases:
                raise InputError(f"the task_id {values['task_id']!r} is already used. Give each its own.")
            further = {
                name.removeprefix(FURTHER): text
                for name, text in row.cells.items()
                if text and name not in (*columns.values(), *_OF_DATA_SETS)
            }
            cases[values["task_id"]] = _case(values, further)
    return tuple(cases.values())


def _case(values: Mapping[str, str], further: Mapping[str, str]) -> Case:
    """Make a problem's case. A test that no code could pass, or any code would, is refused here and not scored."""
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
        "metadata": further,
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


def _from_mbpp(cells: Mapping[str, str]) -> dict[str, str]:
    """Turn MBPP's sentence, solution and asserts into HumanEval's fields.

    The first assert is shown, since nothing else gives the function's name. The solution never is.
    """
    tests = _lines(cells["test_list"])
    solution = cells.get("code", "")
    defined = re.findall(r"^def\s+(\w+)", solution, re.MULTILINE)
    called = re.findall(r"(?<![\w.])(\w+)\s*\(", tests[0].removeprefix("assert")) if tests else []
    names = [name for name in called if name in defined] or [n for n in called if not hasattr(builtins, n)]
    if not names:
        raise InputError(
            'test_list must be a list of asserts that call the function, such as ["assert f(1) == 2"].'
        )
    # Some asserts use a module that only the solution imports.
    modules = re.findall(r"^import (\w+)", solution, re.MULTILINE)
    imports = [f"import {module}" for module in modules if f"{module}." in "".join(tests)]
    setup = [*imports, *_lines(cells.get("test_imports", "")), *filter(None, [cells.get("test_setup_code")])]
    shown = "\n".join([*setup, tests[0]])
    task = cells.get("text") or cells.get("prompt")
    # The function is kept under another name, because it may itself be called check.
    body = "\n".join([f"{names[0]} = _tested", *setup, *tests])
    return {
        "prompt": f"{task}\nYour code should pass this test:\n\n{shown}" if task else "",
        "entry_point": names[0],
        "test": f"_tested = {names[0]}\ndef check(candidate):\n{indent(body, '    ')}",
        "visible_test": shown,
    }


def _lines(cell: str) -> list[str]:
    return [as_text(item) for item in fields.as_list(cell) or []]
