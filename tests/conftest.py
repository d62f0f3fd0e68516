import asyncio
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from pathlib import Path

import pytest
from hypothesis import settings

from bakeoff.agents.models.credentials import KEYS
from bakeoff.agents.models.resources import Shared
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.jobs.experiment_job import ExperimentJob
from bakeoff.evals.jobs.experiments import create_experiment
from bakeoff.evals.jobs.grid import run_trials
from bakeoff.evals.records.plan import make_plan
from bakeoff.evals.records.settings import find_credentials
from bakeoff.evals.storage.store import Store
from bakeoff.evals.suites.loading import load_suite
from support.island import competent, write_files
from support.server import Server

pytest_plugins = ["support.browser", "support.pages", "support.ferries", "support.tickets"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# A shell starts a background job with Ctrl-C ignored, and some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)

SHARED = Path(__file__).parents[2] / "shared" / "data"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("BAKEOFF_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"Nothing may skip here. {report.longrepr[2]}"
    return report


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """Every test gets its own home and working folder, and every base URL points at this server."""
    server = Server(competent)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BAKEOFF_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    for name in ("FIREWORKS_BASE_URL", "TAVILY_BASE_URL", "OLLAMA_HOST", "LANGSMITH_ENDPOINT"):
        monkeypatch.setenv(name, server.url)
    for name in ("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "AZURE_OPENAI_ENDPOINT"):
        monkeypatch.setenv(name, server.url)
    for name in KEYS:
        monkeypatch.setenv(name, f"secret-{name.lower()}")
    for name in ("OLLAMA_NUM_PARALLEL", "OPENAI_API_VERSION", "GEMINI_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    # A busy machine would add a warning of lag to any run.
    monkeypatch.setattr("bakeoff.evals.jobs.grid.LEAST_LAG_S", 60)
    yield server
    server.close()


@pytest.fixture
def store(server):
    return Store()


@pytest.fixture
def island(tmp_path):
    return write_files(tmp_path / "island")


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the public data in ../shared/data")
    return SHARED


class Grid:
    """Runs plans in this process, through the real scheduler, clients and store."""

    def __init__(self, store, suite):
        self.store, self.defaults = store, {"suite": str(suite), "models": ["openai:good"], "replicates": 1}

    def create(self, name=None, **settings):
        plan = make_plan(**{"architectures": ["corrective_rag"], "retries": 0, **self.defaults, **settings})
        return create_experiment(self.store, plan, load_suite(plan.suite), find_credentials(), name)

    def work(self, experiment, work=run_trials, **arguments):
        async def job():
            return await ExperimentJob(
                self.store, experiment.id, find_credentials(), Shared(self.store.home)
            ).run(partial(work, **arguments))

        # In a thread, since Playwright keeps an event loop running in this one.
        with ThreadPoolExecutor(1) as thread:
            self.ending = thread.submit(copy_context().run, asyncio.run, job()).result()
        return Results(self.store, self.store.get(experiment.id))

    def run(self, **settings):
        """The Results, however the run ended; `ending` says how."""
        return self.work(self.create(**settings))

    def trials(self, **settings):
        """The trials of a run that must finish, with their traces, by question."""
        results = self.run(**settings)
        if self.ending:
            raise self.ending
        return self.stored(results)

    def stored(self, results):
        return sorted(
            (each.trial for each in self.store.trials.each(results.experiment.id)), key=lambda t: t.key
        )


@pytest.fixture
def grid(store, island):
    return Grid(store, island)


@pytest.fixture
def bakeoff(capsys, monkeypatch):
    """Runs the command line in this process, and gives its exit code and output."""
    from bakeoff.evals.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["bakeoff", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return subprocess.CompletedProcess(arguments, ending.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def executable():
    return shutil.which("bakeoff", path=Path(sys.executable).parent)
