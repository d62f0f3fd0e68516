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

_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef, ast.Assign, ast.AnnAssign)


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
        """The last block that defines the function, with what it needs. Or a body that continues the prompt."""
        blocks = [reply] if _statements(reply) else code_blocks(reply) or [reply]
        defining = [b for b in blocks if re.search(rf"^(def|class) {self.entry_point}\b", b, re.MULTILINE)]
        if defining:
            return _completed(defining[-1], blocks)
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
        docstring = (function and ast.get_docstring(function)) or ""
        tests = []
        with suppress(ValueError):
            for example in doctest.DocTestParser().get_examples(docstring):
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


def _statements(source: str) -> list[ast.stmt]:
    try:
        return parse(source).body
    except SyntaxError:
        return []


def _completed(code: str, blocks: list[str]) -> str:
    """Add the imports, helpers and constants that the code uses from other blocks, but not their examples."""
    own = _statements(code)
    others = [node for block in blocks if block != code for node in _statements(block)]
    sources = {name: node for node in others if isinstance(node, _DEFINITIONS) for name in _defined(node)}
    given = {name for node in own for name in _defined(node)}
    wanted = ["*", *(name for node in own for name in _used(node))]
    borrowed = set()
    while own and wanted:
        name = wanted.pop()
        if name not in given and (node := sources.pop(name, None)):
            borrowed.add(node)
            wanted += _used(node)
    if not borrowed:
        return code
    futures = [node for node in own if isinstance(node, ast.ImportFrom) and node.module == "__future__"]
    # What is borrowed may itself lean on the code's own imports.
    imports = [node for node in own if isinstance(node, ast.Import | ast.ImportFrom) and node not in futures]
    rest = [node for node in own if node not in futures + imports]
    return "\n".join(map(ast.unparse, [*futures, *imports, *(n for n in others if n in borrowed), *rest]))


def _defined(node: ast.AST) -> set[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.alias):
        return {node.asname or node.name.partition(".")[0]}
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        return {node.id}
    children = [child for child in ast.iter_child_nodes(node) if child is not getattr(node, "value", None)]
    return {name for child in children for name in _defined(child)}


def _used(node: ast.stmt) -> set[str]:
    """The names that a statement reads and does not itself set."""
    names = [each for each in ast.walk(node) if isinstance(each, ast.Name)]
    local = {each.arg for each in ast.walk(node) if isinstance(each, ast.arg)}
    local |= {each.id for each in names if isinstance(each.ctx, ast.Store)}
    return {each.id for each in names} - local


def imports_of(code: str) -> str:
    return "\n".join(ast.unparse(n) for n in parse(code).body if isinstance(n, ast.Import | ast.ImportFrom))
