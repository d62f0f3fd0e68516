"""A process that crashes, hangs or starts others harms only the trial at fault, and leaves nothing behind."""

import signal
import subprocess
import threading
import time
from pathlib import Path
from textwrap import dedent

import psutil
import pytest

from bakeoff.evals.analysis.results import Results
from bakeoff.evals.reporting.verdict import decide
from support.in_memory import in_memory

CULPRIT = "How many ride"
# All four trials are under way in one process when the culprit strikes.
TOGETHER = """
import os, re, time
from pathlib import Path

def answer(question, model):
    Path(f"{{hash(question)}}.asked").touch()
    while len(list(Path().glob("*.asked"))) < 4:
        time.sleep(0.05)
    if "{culprit}" in question:
        {fault}
    time.sleep(0.2)
    return model.invoke(question).text
"""
ENDLESS_MATCH = "re.match('(a+)+$', 'a' * 99 + '!')"


@pytest.fixture(autouse=True)
def answers(server):
    server.script = lambda request: "It is 140."


def run_together(grid, fault, **settings):
    """The culprit's trial, and the others."""
    Path("mine.py").write_text(TOGETHER.format(culprit=CULPRIT, fault=fault))
    trials = grid.trials(architectures=["mine.py:answer"], **settings)
    culprit = next(trial for trial in trials if CULPRIT in trial.messages[0].text)
    return culprit, [trial for trial in trials if trial is not culprit]


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def any_alive():
    """Of the processes whose ids the agent wrote down."""
    ids = {int(file.stem) for file in Path().glob("*.pid")}
    assert ids
    return any(
        each.pid in ids and each.info["status"] != "zombie" for each in psutil.process_iter(["status"])
    )


@pytest.mark.parametrize(("fault", "reason"), [("os.abort()", "SIGABRT"), ("os._exit(0)", "code 0")])
def test_a_crash_scores_0_for_the_culprit_and_the_rest_finish(grid, fault, reason):
    culprit, others = run_together(grid, fault)
    assert (culprit.status, culprit.scores["answer"].value) == ("agent_error", 0)
    assert reason in culprit.scores["answer"].reason
    assert [(trial.status, trial.model_calls) for trial in others] == [("ok", 1)] * 3


@pytest.mark.parametrize(("rare", "doubts"), [(0.5, 0), (0.1, 1)])
def test_a_crash_that_no_trial_repeats_alone_is_in_doubt_unless_rare(grid, store, monkeypatch, rare, doubts):
    monkeypatch.setattr("bakeoff.evals.trial.runner.RARE_CRASHES", rare)
    culprit, _ = run_together(grid, "Path('once').exists() or (Path('once').touch(), os.abort())")
    assert culprit.status == "ok"
    (warning,) = store.all()[0].provenance.warnings.values()
    assert "SIGABRT" in warning
    assert len(decide(Results(store, store.all()[0])).doubts) == doubts


def test_a_call_that_holds_the_interpreter_for_ever_times_out_alone(grid):
    culprit, others = run_together(grid, ENDLESS_MATCH, deadline_s=2)
    assert culprit.status == "timeout"
    assert [trial.status for trial in others] == ["ok"] * 3
    assert all(trial.latency_s < 2 for trial in others)


def test_a_neighbour_that_holds_the_interpreter_leaves_scores_but_no_latency(grid):
    _, others = run_together(grid, "time.sleep(0.1); __import__('ctypes').PyDLL(None).sleep(2)")
    assert [(trial.status, trial.latency_s) for trial in others] == [("ok", None)] * 3


def test_a_scorer_that_crashes_leaves_only_its_own_score_missing(grid):
    Path("mine.py").write_text(
        f"import os\ndef fragile(question): return {CULPRIT!r} not in question or os.abort()"
    )
    scores = [
        trial.scores["fragile"] for trial in grid.trials(architectures=["chain"], scores=["mine.py:fragile"])
    ]
    assert [score.value for score in scores] == [1, None, 1, 1]
    assert "SIGABRT" in scores[1].reason


STARTS_OTHERS = """
import multiprocessing, os, re, subprocess, sys, time
from pathlib import Path

def answer(question):
    sleeps = [sys.executable, "-c", "import time; time.sleep(600)"]
    forked = multiprocessing.get_context("fork").Process(target=time.sleep, args=(600,))
    forked.start()
    others = [subprocess.Popen(sleeps), subprocess.Popen(sleeps, start_new_session=True), forked]
    for pid in (os.getpid(), *(each.pid for each in others)):
        Path(f"{pid}.pid").touch()
    Path("started").touch()
    return %s
"""


@pytest.mark.parametrize(("ending", "status"), [("'140'", "ok"), (ENDLESS_MATCH, "timeout")])
def test_the_processes_that_an_agent_starts_end_with_it(grid, ending, status):
    Path("mine.py").write_text(STARTS_OTHERS % ending)
    (trial,) = grid.trials(architectures=["mine.py:answer"], limit=1, deadline_s=2)
    assert trial.status == status
    until(lambda: not any_alive())


def test_stop_kills_a_process_that_holds_its_interpreter(grid, store):
    Path("mine.py").write_text(STARTS_OTHERS % ENDLESS_MATCH)
    experiment = grid.create(architectures=["mine.py:answer"], limit=1)
    threading.Thread(
        target=lambda: (until(Path("started").exists), store.request_stop(experiment.id))
    ).start()
    assert grid.work(experiment).experiment.state == "stopped"
    until(lambda: not any_alive())


def test_nothing_outlives_a_run_that_is_killed(executable, island):
    Path("mine.py").write_text(STARTS_OTHERS % ENDLESS_MATCH)
    with subprocess.Popen(
        [executable, "run", "--suite", island, "--arch", "mine.py:answer", "--limit", "1"]
    ) as run:
        try:
            until(Path("started").exists)
        finally:
            run.kill()
    until(lambda: not any_alive())


def test_a_run_that_is_suspended_past_its_deadline_keeps_its_scores(executable, island, store, server):
    asked, resumed = threading.Event(), threading.Event()
    server.script = lambda request: (asked.set(), resumed.wait(60), "It is 140.")[-1]
    Path("mine.py").write_text("def answer(question, model): return model.invoke(question).text")
    command = [executable, "run", "--suite", island, "--model", "openai:good", "--arch", "mine.py:answer"]
    with subprocess.Popen([*command, "--limit", "1", "--replicates", "1", "--deadline", "2"]) as run:
        try:
            assert asked.wait(60)
            run.send_signal(signal.SIGSTOP)
            resumed.set()
            time.sleep(2.5)
        finally:
            run.send_signal(signal.SIGCONT)
    (stored,) = store.trials.each(store.all()[0].id)
    assert (stored.trial.status, stored.trial.latency_s) == ("ok", None)


def test_exit_handlers_run_when_the_run_ends(grid):
    code = """
    import atexit, pathlib
    def answer(question):
        atexit.register(pathlib.Path("flushed").touch)
        return "140"
    """
    Path("mine.py").write_text(dedent(code))
    grid.trials(architectures=["mine.py:answer"], limit=1)
    assert Path("flushed").exists()


def test_a_function_object_that_blocks_is_abandoned_and_the_next_run_works(grid):
    released = threading.Event()

    async def blocks(question):
        return released.wait(60) if CULPRIT in question else "140"

    async def healthy(question):
        return "140"

    with in_memory(blocks=blocks, healthy=healthy):
        trials = grid.trials(architectures=["python:blocks", "python:healthy"], deadline_s=1)
        again = grid.trials(architectures=["python:healthy"])
    released.set()
    assert [trial.status for trial in (*trials, *again)] == ["ok", "timeout", *["ok"] * 10]
