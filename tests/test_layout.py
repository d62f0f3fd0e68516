"""Imports run one way: app.py → pages/ → evals/ → agents/."""

import ast
import subprocess
import sys

import pytest

from bakeoff.evals.records.locations import ROOT


def imports_in(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize(
    ("folder", "banned"),
    [
        ("agents", ("bakeoff.evals", "bakeoff.pages", "bakeoff.app", "streamlit")),
        ("evals", ("bakeoff.pages", "bakeoff.app", "streamlit")),
        ("pages", ("bakeoff.app",)),
    ],
)
def test_imports_run_one_way(folder, banned):
    files = list((ROOT / folder).rglob("*.py"))
    assert files
    assert [(file.name, name) for file in files for name in imports_in(file) if name.startswith(banned)] == []
    # Streamlit puts the root on sys.path, where a regular package would shadow a user's own.
    assert not (ROOT / folder / "__init__.py").exists()


def test_help_imports_nothing_heavy():
    script = (
        "import sys, bakeoff.evals.cli; print(*{'pydantic', 'numpy', 'langchain_core'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
