"""What keeps the suite quick: tests side by side, and no work done twice that no test is about."""

import gc
import os
import ssl
import sys
from functools import partialmethod, wraps
from pathlib import Path

import pytest

from bakeoff.agents.processes import keeper

# Each worker may have a browser, an app and a model in memory.
MOST_WORKERS = 4
SLOW_FIXTURES = {"browser", "one_thread"}
# Nearly every test in these starts processes, and waits on them.
SLOW_FOLDERS = {"installed", "pages", "processes"}


@pytest.hookimpl(wrapper=True)
def pytest_xdist_auto_num_workers(config):
    """One file or a few chosen tests run in this process, where they start sooner and can print."""
    cores = yield
    whole_folders = all(Path(config.invocation_params.dir, name).is_dir() for name in config.args)
    return min(cores, MOST_WORKERS) if whole_folders and not config.option.keyword else 0


def pytest_configure():
    # Where Python is told to keep no bytecode, every app and worker would compile its libraries anew.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    # Collecting garbage as often as Python likes takes a fifth of the time of the imports.
    gc.set_threshold(50_000, 20, 100)
    _read_certificates_late()
    # Each agent's process would otherwise import these for itself.
    keeper.PRELOAD += [
        "openai.resources",
        "langchain_openai",
        "langchain.agents",
        "pydantic_ai.models.openai",
    ]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Plain `pytest` leaves out the slow tests. `-m slow` runs them, and so does naming their folder or file."""
    slowest = set()
    for item in items:
        if needs := SLOW_FIXTURES.intersection(item.fixturenames):
            slowest.add(item.path)
        if needs or item.path.parent.name in SLOW_FOLDERS:
            item.add_marker("slow")
    if config.args_source != config.ArgsSource.ARGS and not config.option.markexpr:
        config.option.markexpr = "not slow"
    # The slowest files go first, so that the workers finish together.
    items.sort(key=lambda item: item.path not in slowest)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture
def one_thread(monkeypatch):
    """For real models. Their threads spin while they wait for each other, and other tests have the other cores."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: {0}, raising=False)
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    from fastembed import TextEmbedding

    monkeypatch.setattr(TextEmbedding, "__init__", partialmethod(TextEmbedding.__init__, threads=1))


def _read_certificates_late():
    """Each HTTP client parses all the root certificates, which is half of a usual test's time.

    Few tests speak TLS, so the parsing is put off until a connection needs it.
    """
    read = ssl.SSLContext.load_verify_locations

    def put_off(context, cafile=None, capath=None, cadata=None):
        if cafile and Path(cafile).is_file():
            context.unread = [*getattr(context, "unread", []), (cafile, capath, cadata)]
        else:
            read(context, cafile, capath, cadata)

    def after_reading(connect):
        @wraps(connect)
        def read_and_connect(context, *arguments, **options):
            for source in getattr(context, "unread", []):
                read(context, *source)
            context.unread = []
            return connect(context, *arguments, **options)

        return read_and_connect

    ssl.SSLContext.load_verify_locations = put_off
    ssl.SSLContext.wrap_socket = after_reading(ssl.SSLContext.wrap_socket)
    ssl.SSLContext.wrap_bio = after_reading(ssl.SSLContext.wrap_bio)
