"""A user's code that blocks, never returns or exits harms only its own trial."""

import asyncio
import itertools
import signal
import sqlite3
import subprocess
import threading
import time
from pathlib import Path
from textwrap import dedent

import pytest

from bakeoff.agents.runtime.context import TrialContext
from bakeoff.agents.tools.code import sandbox
from bakeoff.agents.tools.rag.toolbox import RagTools
from bakeoff.evals.scoring.rule_based import matching

PRELUDE = """
import asyncio, os, sys, time
from pathlib import Path
from langgraph.graph import START, MessagesState, StateGraph

class State(MessagesState):
    answer: object

def graph_of(node):
    return StateGraph(State).add_node("node", node).add_edge(START, "node").compile()

def healthy(model, tools):
    async def node(state):
        return {"messages": [await model.ainvoke(state["messages"])]}
    return graph_of(node)
"""


@pytest.fixture(autouse=True)
def answers(server):
    server.script = lambda request: "It is 140."


def write(code):
    Path("mine.py").write_text(PRELUDE + dedent(code))


def write_node(kind, body):
    write(f"def build(model, tools):\n    {kind} node(state):\n        {body}\n    return graph_of(node)")


def of(trials, name):
    return [trial for trial in trials if trial.architecture.endswith(name)]


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


ENDLESS = [
    ("async def", "while True: pass"),
    ("async def", "time.sleep(1e6)"),
    ("def", "while True: pass"),
    ("def", "time.sleep(1e6)"),
    ("async def", "while True: await asyncio.gather(asyncio.sleep(9), return_exceptions=True)"),
]


@pytest.mark.parametrize(("kind", "body"), ENDLESS)
def test_an_endless_node_ends_at_its_deadline_and_other_cells_are_untouched(grid, kind, body):
    write_node(kind, body)
    trials = grid.trials(architectures=["mine.py:build", "mine.py:healthy", "chain"], limit=1, deadline_s=2)
    assert {trial.architecture: trial.status for trial in trials} == {
        "mine.py:build": "timeout",
        "mine.py:healthy": "ok",
        "chain": "ok",
    }


def test_bundled_cells_finish_while_a_node_blocks(grid, store):
    write_node(
        "async def", "while not Path('go').exists(): time.sleep(0.01)\n        return {'answer': True}"
    )
    experiment = grid.create(architectures=["mine.py:build", "chain"])
    watcher = threading.Thread(
        target=lambda: (until(lambda: store.get(experiment.id).done == 4), Path("go").touch())
    )
    watcher.start()
    assert [trial.answer for trial in of(grid.stored(grid.work(experiment)), "build")] == ["True"] * 4


def test_each_blocking_trial_is_billed_only_its_own_time(grid):
    write_node("async def", "time.sleep(0.7); return {'answer': 'done'}")
    trials = grid.trials(architectures=["mine.py:build"], deadline_s=2)
    assert [trial.status for trial in trials] == ["ok"] * 4
    assert all(0.7 <= trial.latency_s < 1.4 for trial in trials)


@pytest.mark.parametrize("kind", ["async def", "def"])
@pytest.mark.parametrize(
    "body",
    [
        "sys.exit(0)",
        "__import__('os')._exit(3)",
        "raise KeyboardInterrupt",
        "raise asyncio.CancelledError",
        "next(iter([]))",
    ],
)
def test_a_node_that_exits_is_that_trials_error(grid, kind, body):
    write_node(kind, body)
    trials = grid.trials(architectures=["mine.py:build", "chain"], limit=2)
    assert [trial.status for trial in trials] == ["ok", "ok", "agent_error", "agent_error"]


def test_a_modules_async_client_serves_every_cell_and_a_second_run(grid):
    write("""
    from openai import AsyncOpenAI
    client = AsyncOpenAI(max_retries=0)
    async def node(state):
        reply = await client.chat.completions.create(model="good", messages=[{"role": "user", "content": "Hi"}])
        return {"answer": reply.choices[0].message.content}
    one, two = graph_of(node), graph_of(node)
    """)
    for _ in range(2):
        trials = grid.trials(architectures=["mine.py:one", "mine.py:two"], concurrency=3)
        assert [trial.answer for trial in trials] == ["It is 140."] * 8


def test_a_plain_node_can_use_the_model_and_tools_on_a_loop_of_its_own(grid):
    write_node(
        "def",
        "return {'answer': asyncio.run((tools[0] | model).ainvoke('ferry')).text}",
    )
    assert [trial.answer for trial in grid.trials(architectures=["mine.py:build"])] == ["It is 140."] * 4


@pytest.mark.parametrize("kind", ["async def", "def"])
def test_a_hung_scorer_leaves_its_score_missing(grid, kind):
    write(f"{kind} hangs(answer): time.sleep(1e6)")
    (trial,) = grid.trials(architectures=["chain"], scores=["mine.py:hangs"], limit=1, deadline_s=2)
    assert trial.scores["hangs"].value is None
    assert trial.scores["hangs"].reason == "The scorer overran its deadline of 2 s."


@pytest.mark.parametrize("where", ["node", "build", "scorer"])
def test_stop_ends_code_that_never_returns(grid, store, where):
    write("""
    def hang(*given): Path("started").touch(); time.sleep(1e6)
    async def hang_async(state): hang()
    node, build = graph_of(hang_async), hang
    """)
    settings = {"scores": ["mine.py:hang"]} if where == "scorer" else {"architectures": [f"mine.py:{where}"]}
    experiment = grid.create(limit=1, **settings)
    threading.Thread(
        target=lambda: (until(Path("started").exists), store.update(experiment.id, stop_requested=True))
    ).start()
    assert grid.work(experiment).experiment.state == "stopped"


def test_trials_go_on_while_another_writer_holds_the_store(grid, store, server):
    experiment = grid.create(architectures=["chain"], concurrency=2, limit=2)
    writer = sqlite3.connect(store.database.path, isolation_level=None, check_same_thread=False)
    order = itertools.count()
    waiting = threading.Event()
    is_busy = store.database.is_busy
    asked = itertools.count()

    def busy():
        # Only an event loop that is still turning asks again and again.
        if (found := is_busy()) and next(asked) == 20:
            waiting.set()
        return found

    def script(request):
        if next(order) == 0:
            writer.execute("BEGIN IMMEDIATE")
        else:
            waiting.wait(20)
            writer.execute("ROLLBACK")
        return "It is 140."

    store.database.is_busy = busy
    server.script = script
    assert [trial.status for trial in grid.stored(grid.work(experiment))] == ["ok", "ok"]
    assert waiting.is_set()


def test_trials_go_on_while_a_long_reply_is_matched(grid, store, server, monkeypatch):
    experiment = grid.create(architectures=["chain"])
    server.script = lambda request: "It is 140. " * (50_000 if "How many ride" in request.text else 1)
    match = matching.match

    def slow(question, references, answer):
        if len(answer) > 1e5:
            until(lambda: store.get(experiment.id).done == 3)
        return match(question, references, answer[:99])

    monkeypatch.setattr(matching, "match", slow)
    assert [trial.scores["answer"].value for trial in grid.stored(grid.work(experiment))] == [0, 1, 0, 0]


def test_a_stall_of_our_own_loop_runs_out_no_deadline(grid, monkeypatch):
    async def stall(self, query):
        await asyncio.sleep(0.05)
        time.sleep(2.5)  # noqa: ASYNC251
        return []

    monkeypatch.setattr(RagTools, "retrieve", stall)
    (trial,) = grid.trials(architectures=["chain"], limit=1, deadline_s=2)
    assert trial.status == "ok"


def test_no_more_sandboxes_run_than_cores_and_the_wait_is_off_the_clock(monkeypatch):
    running = threading.Semaphore(0)
    go = threading.Event()
    monkeypatch.setattr(sandbox, "why_no_bubblewrap", lambda: "not wanted")
    monkeypatch.setattr(sandbox.Sandbox, "_run", lambda *_, **__: (running.release(), go.wait(60), "")[-1])

    async def crowd():
        tasks = [
            asyncio.create_task(sandbox.Sandbox().run(sandbox.Program(""))) for _ in range(sandbox.CORES)
        ]
        with TrialContext().active() as last:
            tasks.append(asyncio.create_task(sandbox.Sandbox().run(sandbox.Program(""))))
        for _ in range(sandbox.CORES):
            await asyncio.to_thread(running.acquire)
        before = last.clock.now()
        started = await asyncio.to_thread(running.acquire, timeout=0.2)
        charged = last.clock.now() - before
        go.set()
        await asyncio.gather(*tasks)
        return started, charged

    started, charged = asyncio.run(crowd())
    assert not started
    assert charged == pytest.approx(0, abs=1e-6)


def test_right_code_passes_however_many_run_at_once():
    program = sandbox.Program("import time\nwhile time.process_time() < 0.6: pass")

    async def crowd():
        return await asyncio.gather(*(sandbox.Sandbox(seconds=1).run(program) for _ in range(8)))

    assert asyncio.run(crowd()) == [""] * 8


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_process_whose_nodes_never_return(executable, island, number):
    write("""
    from concurrent.futures import ThreadPoolExecutor
    def hang(name): open(name, "w").close(); time.sleep(1e6)
    def pooled(state): ThreadPoolExecutor().submit(hang, "a").result()
    async def blocking(state):
        while not __import__("os").path.exists("a"): await asyncio.sleep(0.01)
        hang("b")
    one, two = graph_of(pooled), graph_of(blocking)
    """)
    command = [executable, "run", "--suite", island, "--model", "openai:good", "--limit", "1"]
    process = subprocess.Popen([*command, "--arch", "mine.py:one", "--arch", "mine.py:two"])
    try:
        until(Path("b").exists)
        process.send_signal(number)
        assert process.wait(60) == 1
    finally:
        process.kill()
