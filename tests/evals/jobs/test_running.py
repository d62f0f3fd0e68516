"""Scheduling, stopping, resuming and paying."""

import asyncio
import json
import signal
import sqlite3
import subprocess
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bakeoff.agents.models.resources import Shared
from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.jobs.experiment_job import ExperimentJob
from bakeoff.evals.jobs.grid import run_trials
from bakeoff.evals.jobs.schedule import running_order
from bakeoff.evals.records.plan import make_plan
from bakeoff.evals.records.settings import find_credentials
from bakeoff.evals.records.suite import Case, sample
from bakeoff.evals.records.trial import Trial
from bakeoff.evals.storage.database import Database
from bakeoff.evals.storage.store import Store
from bakeoff.evals.suites.loading import load_suite
from support.app import wait_for
from support.island import competent
from support.server import Raw

PRICE = "openai:good=10000,0"  # a dollar a call


@pytest.fixture
def flags(island):
    return [
        "run",
        "--suite",
        str(island),
        "--model",
        "openai:good",
        "--arch",
        "chain",
        "--name",
        "it",
        "--retries",
        "0",
    ]


@given(st.integers(1, 3), st.integers(1, 3), st.integers(1, 9), st.integers(1, 3), st.integers(1, 4))
def test_wherever_a_run_stops_the_cells_are_within_one_block(models, architectures, cases, replicates, block):
    names = [f"openai:{number}" for number in range(models)]
    plan = make_plan(suite="", models=names, architectures=list("xyz"[:architectures]), replicates=replicates)
    order = list(
        running_order([cell.key for cell in plan.cells()], list(map(str, range(cases))), replicates, block)
    )
    assert len(set(order)) == len(order) == models * architectures * cases * replicates
    done = Counter(dict.fromkeys({key[:2] for key in order}, 0))
    for key in order:
        done[key[:2]] += 1
        assert max(done.values()) - min(done.values()) <= block


@given(st.integers(1, 30), st.integers(1, 30), st.integers(2, 60), st.integers(0, 5))
def test_a_sample_is_seeded_nested_and_spread_over_routes(index, web, limit, seed):
    cases = [Case(id=str(n), question="", route="index" if n < index else "web") for n in range(index + web)]
    chosen = sample(cases, limit, seed)
    assert chosen == sample(cases, None, seed)[:limit]
    routes = Counter(case.route for case in chosen)
    assert len(routes) == 2
    assert abs(routes["web"] - len(chosen) * web / len(cases)) <= 1


def test_concurrency_is_bounded_and_no_reply_is_cached(grid, server):
    server.delay = 0.1
    assert len(grid.trials(architectures=["chain"], replicates=3, concurrency=3)) == len(server.chats) == 12
    assert server.most_in_flight == 3


def test_a_large_run_does_not_starve_a_small_one_on_a_shared_model(grid, server, store):
    large, small = (
        grid.create(models=[f"ollama:{model}"], architectures=["chain"], replicates=n)
        for model, n in (("good", 10), ("poor", 1))
    )

    def once_both_are_set_up(request):
        # Either may be ready first, and would have the model to itself.
        wait_for(lambda: all(store.get(each.id).provenance.setup_s is not None for each in (large, small)))
        return "So."

    server.script = once_both_are_set_up

    async def both():
        shared = Shared(store.home)
        return await asyncio.gather(
            *(
                ExperimentJob(store, each.id, find_credentials(), shared).run(run_trials)
                for each in (large, small)
            )
        )

    assert asyncio.run(both()) == [None, None]
    order = "".join(request.model[0] for request in server.chats)
    assert ("pgpgpgp" in order, server.most_in_flight) == (True, 1)


def test_run_prints_the_grid_and_json_alone_when_asked(bakeoff, flags):
    ran = bakeoff(*flags, "--replicates", 2)
    assert (ran.returncode, "0.75 (" in ran.stdout, "rule-based reference match" in ran.stdout) == (
        0,
        True,
        True,
    )
    (cell,) = json.loads(bakeoff("report", "it", "--json").stdout)["cells"]
    assert (cell["cases"], cell["trials"], cell["missing"], cell["pass_k"]) == (
        4,
        8,
        0,
        {"1": 0.75, "2": 0.75},
    )
    assert bakeoff(*flags).returncode == 2


@pytest.mark.parametrize(
    ("extra", "said"),
    [
        (["--model", "gpt-4o"], "provider:name"),
        (["--model", "acme:x"], "unknown provider"),
        (["--arch", "reactt"], "not an architecture"),
        (["--arch", "sql_graph"], "does not fit"),
        (["--suite", "nowhere"], "no suite"),
        (["--replicates", "0"], "replicates"),
        (["--temperature", "nan"], "temperature"),
        (["--score", "groundedness"], "needs a judge"),
        (["--max-cost", "1"], "needs a price"),
        (["--baseline", "absent"], "no experiment"),
        (["--price", "openai:good=1"], "not a price"),
    ],
)
def test_bad_input_exits_2_and_stores_nothing(bakeoff, flags, store, server, extra, said):
    ran = bakeoff(*flags, *extra)
    assert (ran.returncode, said in ran.stderr, store.all(), server.chats) == (2, True, [], [])


def test_an_experiment_saved_as_toml_runs_from_anywhere(bakeoff, tmp_path, store, monkeypatch, island):
    bakeoff(
        "run",
        "--suite",
        "island",
        "--model",
        "openai:good",
        "--arch",
        "chain@k=1",
        "--replicates",
        1,
        "--save",
        "e.toml",
    )
    monkeypatch.chdir(island)
    assert bakeoff("run", tmp_path / "e.toml", "--limit", 2).returncode == 0
    (experiment,) = store.all()
    assert (experiment.done, experiment.plan.architectures) == (2, ("chain@k=1",))


def test_errors_are_retried_only_when_asked(bakeoff, flags, server):
    server.script = lambda request: Raw(500) if "Lima" in request.text else competent(request)
    assert "--retry-errors" in bakeoff(*flags, "--replicates", 1).stderr
    server.script = competent
    assert json.loads(bakeoff("resume", "it", "--json").stdout)["cells"][0]["missing"] == 1
    (cell,) = json.loads(bakeoff("resume", "it", "--retry-errors", "--json").stdout)["cells"]
    assert (cell["missing"], cell["trials"], len(server.chats)) == (0, 4, 5)


def test_a_dead_service_ends_the_run_early(bakeoff, flags, server):
    server.script = lambda request: Raw(500)
    ran = bakeoff(*flags, "--replicates", 50, "--concurrency", 1)
    assert (ran.returncode, len(server.chats), "in a row failed" in ran.stderr) == (1, 20, True)


def test_the_spending_cap_stops_a_run_resumably(bakeoff, flags, store):
    ran = bakeoff(*flags, "--price", PRICE, "--max-cost", 2.5, "--concurrency", 1)
    assert (ran.returncode, "Estimated cost" in ran.stderr, "spending cap" in ran.stderr) == (1, True, True)
    assert (bakeoff("resume", "it").returncode, store.named("it").done, store.named("it").spent_usd) == (
        1,
        3,
        3,
    )
    assert (bakeoff("resume", "it", "--max-cost", 50).returncode, store.named("it").done) == (0, 12)
    assert (
        "$4.00 (from earlier runs)"
        in bakeoff(*flags, "--name", "b", "--price", PRICE, "--replicates", 1).stderr
    )


def test_editing_a_suite_does_not_change_a_stored_experiment(grid, island):
    experiment = grid.create()
    (island / "corpus" / "ferry.md").write_text("The island ferry sank.")
    assert load_suite(island).hash != experiment.suite_hash
    assert grid.work(experiment).cells[0].scores["answer"].mean == 1


@pytest.mark.parametrize("ending", ["kill", "interrupt", "stop"])
@pytest.mark.slow
def test_however_a_run_ends_resume_starts_at_once_and_repeats_nothing(
    bakeoff, executable, flags, server, store, ending
):
    server.script = lambda request: server.hang(request) if len(server.chats) > 5 else competent(request)
    process = subprocess.Popen(
        [executable, *flags, "--concurrency", "1"], stderr=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    wait_for(lambda: len(server.chats) == 6)
    second = bakeoff("resume", "it")
    assert (second.returncode, "is running" in second.stderr) == (1, True)
    if ending == "stop":
        bakeoff("stop", "it")
    else:
        process.send_signal(signal.SIGKILL if ending == "kill" else signal.SIGINT)
    _, errors = process.communicate()
    experiment = store.named("it")
    assert (experiment.state, experiment.done) == ("interrupted" if ending == "kill" else "stopped", 5)
    assert (process.returncode, "Traceback" in errors) == (-9 if ending == "kill" else 1, False)
    server.script = competent
    assert (bakeoff("resume", "it").returncode, store.named("it").done, len(server.chats)) == (0, 12, 13)


def test_a_full_disk_says_so_and_loses_no_finished_trial(grid, store, monkeypatch):
    experiment = grid.create(replicates=10)
    pages, connection = store.database.read("PRAGMA page_count").fetchone()[0], Database._connection

    def cramped(database):
        # SQLite then fails exactly as it does when the disk is full.
        (mine := connection.fget(database)).execute(f"PRAGMA max_page_count = {pages + 6}")
        return mine

    with monkeypatch.context() as patch:
        patch.setattr(Database, "_connection", property(cramped))
        stopped = grid.work(experiment)
    assert (stopped.experiment.state, "disk is full" in stopped.experiment.message) == ("failed", True)
    assert 0 < stopped.experiment.done == len(kept := grid.stored(stopped)) < 40
    grid.store = Store()
    finished = grid.stored(grid.work(experiment))
    assert (len(finished), all(trial in finished for trial in kept)) == (40, True)


def test_a_finished_trial_can_never_be_stored_twice(grid, store):
    results = grid.run(limit=1)
    with pytest.raises(sqlite3.IntegrityError):
        store.trials.add(results.experiment.id, [Trial(*grid.stored(results)[0].key)])


def test_a_store_from_a_newer_version_is_refused_untouched(tmp_path):
    newer = sqlite3.connect(file := tmp_path / "bakeoff.sqlite")
    newer.executescript("CREATE TABLE future (x); PRAGMA user_version = 999")
    newer.close()
    before = file.read_bytes()
    with pytest.raises(InputError, match="newer Bakeoff"):
        Store(tmp_path)
    assert file.read_bytes() == before


def test_deleting_an_experiment_takes_all_of_it(grid, store):
    store.delete(grid.run(web="tavily").experiment.id)
    tables = ("experiments", "suites", "trials", "traces", "scores", "searches")
    assert [store.database.read(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables] == [0] * 6
