"""Folders import only downward, and nothing outside a kind's folder knows of it."""

import ast
import re
import subprocess
import sys
import tomllib
from graphlib import TopologicalSorter

import pytest

from bakeoff.evals.records.locations import ROOT
from bakeoff.evals.tasks import TASK_TYPES

# Each line may import from those below it. Two on one line may not import each other.
LAYERS = """
app
pages
evals.cli evals.api
evals.service
evals.workshop
evals.service.worker
evals.jobs.playground evals.jobs.preparing evals.jobs.improving
evals.jobs
evals.gates
evals.reporting evals.exchange
evals.analysis
evals.storage
evals.trial
evals.suites
evals.tasks
evals.scoring evals.datasets
evals.records
agents.adapters
agents.processes
agents.architectures
agents.tools
agents.models
agents.runtime
"""
DEPTHS = {f"bakeoff.{name}": depth for depth, line in enumerate(LAYERS.splitlines()) for name in line.split()}
FILES = [ROOT / "app.py", *(f for top in ("agents", "evals", "pages") for f in (ROOT / top).rglob("*.py"))]


def dotted(path):
    return ".".join(["bakeoff", *path.relative_to(ROOT).with_suffix("").parts])


def imports_in(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


IMPORTS = [(dotted(file), name) for file in FILES for name in imports_in(file)]
OURS = [(module, name) for module, name in IMPORTS if name.startswith("bakeoff.")]


def within(name, packages):
    return max((each for each in packages if f"{name}.".startswith(f"{each}.")), key=len, default=None)


def test_every_file_has_a_layer():
    assert [file for file in FILES if not within(dotted(file), DEPTHS)] == []


def test_imports_run_downward():
    layers = [(within(module, DEPTHS), within(name, DEPTHS), module, name) for module, name in OURS]
    assert [(module, name) for a, b, module, name in layers if a != b and DEPTHS[b] <= DEPTHS[a]] == []


def test_no_modules_or_sibling_folders_import_in_a_circle():
    modules = {dotted(file).removesuffix(".__init__") for file in FILES}
    graph = {}
    for module, name in OURS:
        ours, theirs = module.removesuffix(".__init__"), within(name, modules)
        graph.setdefault(ours, set()).update({theirs} - {ours, None})
        a, b = module.split("."), name.split(".")
        if a[:3] == b[:3] and len(a) > 4 and a[3] != b[3]:
            graph.setdefault(("folder", *a[:4]), set()).add(("folder", *b[:4]))
    assert len(list(TopologicalSorter(graph).static_order())) > len(DEPTHS)


def test_pages_ask_the_workspace():
    banned = ["storage", "service.worker", "jobs", "trial.runner"]
    banned = [f"bakeoff.evals.{name}" for name in banned]
    assert [pair for pair in OURS if within(pair[0], ["bakeoff.pages"]) and within(pair[1], banned)] == []


def test_jobs_import_no_wording():
    jobs = [pair for pair in OURS if within(pair[0], ["bakeoff.evals.jobs"])]
    assert [
        pair for pair in jobs if within(pair[1], ["bakeoff.evals.reporting", "bakeoff.evals.gates"])
    ] == []


@pytest.mark.parametrize(
    ("folder", "pattern", "allowed"),
    [
        pytest.param(
            "jobs", r"Semaphore|TaskGroup|gather\(\*|together\(", ["batch", "sessions"], id="one batch runner"
        ),
        pytest.param("service", r"getattr\(|__getattr__", [], id="commands"),
    ],
)
def test_no_second_way_is_added(folder, pattern, allowed):
    """A Playground session answers for its pairs at once, which is no batch."""
    files = sorted((ROOT / "evals" / folder).rglob("*.py"))
    assert [file.stem for file in files if re.search(pattern, file.read_text("utf-8"))] == allowed


def test_only_the_service_starts_work_on_an_experiment():
    starters = ("create_experiment", "ExperimentJob", "ImproveJob", "run_trials")
    users = {module for module, name in OURS if name.endswith(starters)}
    assert [each for each in users if not within(each, ["bakeoff.evals.jobs", "bakeoff.evals.service"])] == []


def test_only_pages_import_streamlit():
    outside = [pair for pair in IMPORTS if not within(pair[0], ["bakeoff.pages", "bakeoff.app"])]
    assert [pair for pair in outside if within(pair[1], ["streamlit"])] == []


def test_no_kind_is_singled_out_beyond_its_folder():
    names = "|".join(TASK_TYPES)
    special = re.compile(rf'kind(\.name)? (==|!=|in) \(?"({names})"|find_task_type\("|TASK_TYPES\["')
    assert [file for file in FILES if special.search(file.read_text("utf-8"))] == []


def test_every_package_is_shipped():
    shipped = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["packages"]
    assert {dotted(file).rpartition(".")[0] for file in FILES} | {"bakeoff.agents"} == set(shipped)


@pytest.mark.parametrize("folder", ["", "agents", "evals", "pages"])
def test_no_top_folder_can_shadow_a_user_s_package(folder):
    """Streamlit puts the root on sys.path, where a regular package would win over a user's own."""
    assert not (ROOT / folder / "__init__.py").exists()


def test_help_imports_nothing_heavy():
    script = (
        "import sys, bakeoff.evals.cli; print(*{'pydantic', 'numpy', 'langchain_core'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


@pytest.mark.parametrize(("command", "unwanted"), [("report", ()), ("export", ("numpy", "pandas", "scipy"))])
def test_reading_a_run_imports_only_what_it_needs(grid, executable, command, unwanted):
    grid.run(name="it", architectures=["closed_book"])
    timed = [sys.executable, "-X", "importtime", executable, command, "it"]
    imported = re.findall(
        r"\| +(\w+)", subprocess.run(timed, capture_output=True, text=True, check=True).stderr
    )
    assert "sqlite3" in imported
    assert {"langchain_core", "httpx", "jinja2", "markdown_it", "plotly", *unwanted} & {*imported} == set()
