"""A working install. CI points BAKEOFF_TEST_PYTHON at ones made from a wheel and from a git URL."""

import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect

from support.app import App

ROOT = Path(__file__).parents[2]
PYTHON = Path(os.environ.get("BAKEOFF_TEST_PYTHON", sys.executable))
SHIPPED = ("app.py", ".streamlit", "agents", "evals", "pages", "data")


def files_under(root):
    found = [file for name in SHIPPED for file in (root / name, *(root / name).rglob("*")) if file.is_file()]
    return {file.relative_to(root) for file in found if "__pycache__" not in file.parts}


def installed_root():
    script = "from bakeoff.evals.records.locations import ROOT; print(ROOT)"
    return Path(subprocess.check_output([PYTHON, "-c", script], text=True).strip())


def test_every_file_of_the_tree_is_installed():
    assert files_under(installed_root()) == files_under(ROOT)


@pytest.mark.parametrize("command", ["bakeoff ui", "streamlit run"])
def test_it_runs_a_grid_and_serves_its_pages(page, tmp_path, command):
    grid = ["--suite", "workshop", "--model", "openai:good", "--arch", "react", "--arch", "corrective_rag"]
    flags = ["--set", "retriever=bm25", "--limit", "2", "--json"]
    report = json.loads(subprocess.check_output([PYTHON.with_name("bakeoff"), "run", *grid, *flags]))
    assert [cell["statuses"] for cell in report["cells"]] == [{"ok": 6}] * 2
    program, verb = command.split()
    rest = ["--port"] if verb == "ui" else [installed_root() / "app.py", "--server.port"]
    app = App([PYTHON.with_name(program), verb, *rest], tmp_path / "log")
    try:
        page.goto(f"{app.url}/results")
        expect(page.get_by_text("Time per step")).to_be_visible()
        page.get_by_role("link", name="Run", exact=True).click()
        expect(page.get_by_text("A recorded real run")).to_be_visible()
        listening = {
            each.laddr.ip
            for each in psutil.Process(app.process.pid).net_connections()
            if each.status == "LISTEN"
        }
        assert listening == {"127.0.0.1"}
    finally:
        app.close()
