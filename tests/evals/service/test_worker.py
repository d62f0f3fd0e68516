"""A request that is bad, stuck or never answered harms no other."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.records.settings import find_credentials
from bakeoff.evals.service.worker import client
from bakeoff.evals.service.worker.client import NoAnswer, Worker, status_of
from bakeoff.evals.service.worker.commands import Commands
from bakeoff.evals.service.worker.requests import RunTrials
from support.app import wait_for


@pytest.fixture
def worker(store):
    with closing(Worker()) as worker:
        assert worker.send(Commands.status, "none") is None
        yield worker


def test_a_request_that_waits_for_the_store_holds_up_no_other(worker, grid, store):
    id = grid.create(architectures=["closed_book"]).id
    with ThreadPoolExecutor(1) as thread:
        with closing(sqlite3.connect(store.home / "bakeoff.sqlite")) as other:
            other.execute("BEGIN IMMEDIATE")
            starting = thread.submit(worker.send, Commands.start, RunTrials(find_credentials(), id))
            # The lease is taken just before the write that has to wait.
            wait_for((store.home / "leases" / id).exists)
            assert worker.send(Commands.status, "none") is None
            assert not starting.done()
        job = starting.result()
    wait_for(lambda: status_of(worker, job).finished)
    assert store.get(id).state == "done"


def test_the_worker_outlasts_a_bad_command_and_a_freeze(worker, monkeypatch):
    process = psutil.Process(worker.process.pid)
    with pytest.raises(InputError, match="TypeError"):
        worker.send(Commands.status, [])
    with monkeypatch.context() as patch:
        patch.setattr(client, "ANSWER_WITHIN_S", 0.1)
        process.suspend()
        try:
            with pytest.raises(NoAnswer):
                # More than a pipe holds.
                worker.send(Commands.status, "x" * 1_000_000)
            assert not status_of(worker, "none").finished
        finally:
            process.resume()
    assert status_of(worker, "none").finished
    assert worker.process.pid == process.pid
