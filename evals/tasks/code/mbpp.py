"""A problem in MBPP's shape (a sentence, a solution and asserts) in the fields of HumanEval's."""

import builtins
import re
from collections.abc import Mapping
from textwrap import indent

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.datasets.formats.json_rows import as_text
from bakeoff.evals.datasets.questions.fields import as_list


def from_mbpp(cells: Mapping[str, str]) -> dict[str, str]:
    """The first assert is shown, since nothing else gives the function's name. The solution never is."""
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
    return [as_text(item) for item in as_list(cell) or []]
