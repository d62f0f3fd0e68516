"""A function to write, as an agent may see it, and how a reply becomes a program. Nothing here runs code."""

import ast
import doctest
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass
from textwrap import indent

from bakeoff.agents.tools.code.sandbox import Program
from bakeoff.agents.tools.fences import code_blocks


def parse(source: str) -> ast.Module:
    """Raises SyntaxError for whatever is wrong with the text."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error) or "too deeply nested") from None


@dataclass(frozen=True)
class Problem:
    prompt: str
    entry_point: str
    visible_tests: str = ""

    @property
    def preamble(self) -> str:
        """The prompt as code, for its imports and helpers. Empty if it is prose."""
        for source in (self.prompt, f"{self.prompt}\n    pass"):
            with suppress(SyntaxError):
                return source if self._function(parse(source)) else ""
        return ""

    def code_in(self, reply: str) -> str:
        """The last block that defines the function. Failing that, a body that continues the prompt."""
        blocks = code_blocks(reply) or [reply]
        defining = [b for b in blocks if re.search(rf"^(def|class) {self.entry_point}\b", b, re.MULTILINE)]
        if defining:
            return defining[-1]
        if self.preamble and re.search(r"^\s*(return|yield)\b", blocks[0], re.MULTILINE):
            # Trimming a reply takes the indent off its first line only.
            for body in (f"    {blocks[0].lstrip()}", indent(blocks[0], "    ")):
                with suppress(SyntaxError):
                    if isinstance(parse(whole := f"{self.prompt}\n{body}").body[-1], ast.FunctionDef):
                        return whole
        return blocks[0]

    def flaw(self, code: str) -> str:
        """What can be seen to be wrong without running it."""
        try:
            tree = parse(code)
        except SyntaxError as error:
            return f"SyntaxError: {error.msg}\nIn the line: {(error.text or '').strip()[:200]}"
        assigned = re.search(rf"^{self.entry_point}\s*=", code, re.MULTILINE)
        return "" if assigned or self._function(tree) else f"The code does not define {self.entry_point}."

    def program(self, code: str, tests: str) -> Program:
        return Program(code, self.preamble, tests, self.entry_point)

    def examples(self) -> str:
        """The docstring's `>>>` examples as asserts. Values are compared, since people quote them loosely."""
        function = self._function(parse(self.preamble))
        tests = []
        with suppress(ValueError):
            for example in doctest.DocTestParser().get_examples(
                (function and ast.get_docstring(function)) or ""
            ):
                source = example.source.strip()
                wanted = example.want.strip()
                with suppress(SyntaxError, ValueError, TypeError):
                    if wanted:
                        test = f"assert ({source}) == {ast.literal_eval(wanted)!r}"
                    else:
                        test = f"assert {source}" if "==" in source else source
                    tests.append(ast.unparse(parse(test)))
        return "\n".join(tests) if any(test.startswith("assert") for test in tests) else ""

    def _function(self, tree: ast.Module) -> ast.FunctionDef | ast.ClassDef | None:
        defined = [node for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
        return next((node for node in defined if node.name == self.entry_point), None)


def imports_of(code: str) -> str:
    return "\n".join(ast.unparse(n) for n in parse(code).body if isinstance(n, ast.Import | ast.ImportFrom))
