"""Code suites, through the real scheduler, graphs and child processes."""

import asyncio
import json
import os
import sys
from contextlib import suppress

import psutil
import pytest

from bakeoff.agents.adapters.diagram import to_dot, unconnected
from bakeoff.agents.architectures import ARCHITECTURES
from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.tools.code import sandbox
from bakeoff.agents.tools.code.problems import Problem
from bakeoff.agents.tools.code.sandbox import Program, Sandbox
from bakeoff.evals.records.locations import DATA
from bakeoff.evals.records.plan import make_plan, read_plan
from bakeoff.evals.suites.loading import load_suite
from support.app import wait_for
from support.server import call

pytestmark = pytest.mark.slow

PROMPT = 'def add(a, b):\n    """Add them.\n    >>> add(2, 3)\n    5\n    """\n'
TEST = (
    "def check(candidate):\n    assert abs(candidate(4001, 1) - 4002) < 1\n    assert candidate(1, 1) == 2\n"
)
RIGHT = "def add(a, b):\n    return a + b"
DOCUMENTED = (
    'def add(a, b):\n    """Use it so:\n\n    ```python\n    add(1, 2)\n    ```\n    """\n    return a + b'
)


@pytest.fixture(params=["bubblewrap", "plain"])
def protection(request, monkeypatch):
    if request.param == "plain":
        monkeypatch.setattr(sandbox, "why_no_bubblewrap", lambda: "bubblewrap is not installed")
    elif sandbox.why_no_bubblewrap():
        pytest.skip(sandbox.why_no_bubblewrap())
    return request.param


@pytest.fixture
def problems(tmp_path):
    def write(ids=("add",), encoding="utf-8", **fields):
        rows = [
            {"task_id": id, "prompt": f"# {id}!\n{PROMPT}", "entry_point": "add", "test": TEST} | fields
            for id in ids
        ]
        (tmp_path / "mine.jsonl").write_text("\n".join(map(json.dumps, rows)), encoding)
        return str(tmp_path / "mine.jsonl")

    return write


def run(code, **limits):
    return asyncio.run(Sandbox(**limits).run(Program(code)))


def values(trial):
    return tuple(trial.scores[name].value for name in ("answer", "visible_tests", "trajectory"))


def test_code_that_cannot_be_isolated_is_refused_before_any_call(grid, server, problems, monkeypatch):
    monkeypatch.setattr(sandbox, "why_no_bubblewrap", lambda: "bubblewrap runs only on Linux")
    with pytest.raises(InputError, match="--unprotected"):
        grid.create(suite=problems(), architectures=["closed_book"], allow_code=True)
    assert not server.chats


def test_no_file_carries_the_consent_to_run_unprotected(tmp_path):
    plan = make_plan(suite="code", models=["openai:good"], architectures=["react"], unprotected=True)
    file = tmp_path / "experiment.toml"
    file.write_text(plan.to_toml())
    assert not read_plan(file, tmp_path).unprotected
    file.write_text(f"unprotected = true\n{plan.to_toml()}")
    with pytest.raises(InputError):
        read_plan(file, tmp_path)


def test_runaway_code_fails_its_own_trial_and_nothing_else(grid, server, problems, tmp_path, protection):
    grid.defaults["unprotected"] = protection == "plain"
    bodies = {
        "loop": ("while True: pass", "went over the limit of"),
        "hog": ("kept = [b'x' * 2**20 for _ in range(200)]; import time; time.sleep(2)", "96 MB of memory"),
        "flood": ("while True: print('x' * 999)", "1 MB of output"),
        "exit": ("import sys; sys.exit(0)", "exited"),
        "hard-exit": ("import os; print('\"\"'); os._exit(0)", "exited, with status 0"),
        "fine": ("print('thinking', end='')", "Every test passed"),
    }
    (tmp_path / "suite.toml").write_text("[code]\nseconds = 1\nmemory_mb = 96")
    server.script = lambda request: next(
        f"def add(a, b):\n    {body}\n    return a + b"
        for id, (body, _) in bodies.items()
        if f"# {id}!" in request.text
    )
    trials = grid.trials(suite=problems(bodies), architectures=["code_check@attempts=1"], allow_code=True)
    assert {trial.case_id: (trial.status, trial.scores["answer"].value) for trial in trials} == {
        id: ("ok", id == "fine") for id in bodies
    }
    for trial in trials:
        assert bodies[trial.case_id][1] in trial.scores["answer"].reason


def test_the_graph_feeds_errors_back_and_never_shows_the_hidden_tests(grid, server, problems, monkeypatch):
    replies = iter([f"import nowhere\n{RIGHT}", RIGHT.replace("+", "*"), f"Here:\n```python\n{RIGHT}\n```"])
    server.script, programs, real = lambda request: next(replies), [], Sandbox.run
    monkeypatch.setattr(
        Sandbox, "run", lambda self, p: programs.append((len(server.chats), p)) or real(self, p)
    )
    (trial,) = grid.trials(
        suite=problems(), architectures=["code_check"], models=["ollama:no-tools"], allow_code=True
    )
    assert values(trial) == (1, 1, 1)
    assert "No module named 'nowhere'" in server.chats[1].text
    assert "add(2, 3) == 5 failed: got 6" in server.chats[2].text
    assert not any("4001" in json.dumps(request.body) for request in server.chats)
    # The last two are the scorer's, after the agent has finished.
    assert ["4001" in repr(program) for _, program in programs] == [False, False, False, True, False]


@pytest.mark.parametrize(("tries", "trajectory"), [(1, 1), (3, 1), (4, 0)])
def test_testing_the_code_once_is_a_direct_path(grid, server, problems, tries, trajectory):
    server.script = lambda r: call("run_tests", code=RIGHT) if len(r.results) < tries else RIGHT
    (trial,) = grid.trials(suite=problems(), architectures=["react"], allow_code=True)
    assert values(trial) == (1, 1, trajectory)


def test_react_and_closed_book_are_scored_on_their_reply(grid, server, problems):
    calls = [call("check_imports", code=RIGHT), call("run_tests", code=RIGHT)]
    server.script = lambda r: calls[len(r.results)] if r.tools and len(r.results) < 2 else RIGHT
    closed, react = grid.trials(suite=problems(), architectures=["react", "closed_book"], allow_code=True)
    assert (values(closed), values(react)) == ((1, 1, 0), (1, 1, 1))


@pytest.mark.parametrize(
    ("code", "visible"),
    [
        ("def add(a, b):\n    return 5", 1),
        ("def abs(n):\n    return 0\ndef add(a, b):\n    return 2 if a == 1 else 5", 1),
        (
            "class Any:\n    def __eq__(self, other):\n        return True\ndef add(a, b):\n    return Any()",
            0,
        ),
        ("I don't know.", 0),
    ],
)
def test_code_that_only_looks_right_fails(grid, server, problems, code, visible):
    server.script = lambda request: code
    (trial,) = grid.trials(suite=problems(), architectures=["closed_book"], allow_code=True)
    assert values(trial)[:2] == (0, visible)


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        (f"```python\n{RIGHT}\ndef run_tests():\n    assert add(1, 1) == 2\nrun_tests()\n```", 1),
        (f"```python\n{RIGHT}\n```\nrun_tests()", 1),
        (f"run_tests() passed on this:\n```python\n{RIGHT}\n```", 1),
        (f'run_tests(code="""\n{RIGHT}\n""")', 0),
    ],
)
def test_a_tools_name_in_a_program_is_no_written_call(grid, server, problems, reply, score):
    server.script = lambda request: reply
    (trial,) = grid.trials(suite=problems(), architectures=["react"], allow_code=True)
    assert trial.scores["answer"].value == score


def test_nothing_runs_without_consent(grid, server, problems):
    with pytest.raises(InputError, match="--allow-code"):
        grid.create(suite=problems(), architectures=["closed_book"])
    assert not server.chats


def test_a_sandbox_that_cannot_start_leaves_scores_missing(grid, server, problems, monkeypatch, tmp_path):
    sandbox.why_no_bubblewrap()
    monkeypatch.setattr(sandbox, "_PYTHON", tmp_path / "gone")
    server.script = lambda request: RIGHT
    trials = grid.trials(suite=problems(), architectures=["closed_book", "code_check"], allow_code=True)
    assert [(t.status, t.scores["answer"].value) for t in trials] == [("ok", None), ("provider_error", None)]


def test_code_has_a_scratch_folder_and_no_keys_files_network_or_processes(server, tmp_path, protection):
    (mine := tmp_path / "mine.txt").write_text("mine")
    assert not run("import os; open('a', 'w').write('a'); assert 'secret' not in str(os.environ)")
    for code in (
        f"open({str(mine)!r})",
        f"import os; os.remove({str(mine)!r})",
        f"import socket; socket.socket().connect(('127.0.0.1', {server.url.rpartition(':')[2]}))",
        "import subprocess, sys; subprocess.run([sys.executable, '-V'])",
    ):
        assert "Code under test may" in run(code)
    assert mine.exists()
    assert bool(run(f"import os; os.stat({str(mine)!r})")) == (protection == "bubblewrap")
    assert ("NOT isolated" in Sandbox().protection()[1]) == (protection == "plain")


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is for Linux")
def test_a_bubblewrap_that_does_not_work_is_not_claimed(tmp_path, monkeypatch):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'No permissions to create a namespace' >&2\nexit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(sandbox, "why_no_bubblewrap", sandbox.why_no_bubblewrap.__wrapped__)
    said = Sandbox().protection()[1]
    assert "NOT isolated" in said and "No permissions" in said
    assert not run("1 + 1")


def test_memory_is_watched_where_it_cannot_be_capped(monkeypatch):
    monkeypatch.setattr(sandbox, "why_no_bubblewrap", lambda: "bubblewrap runs only on Linux")
    monkeypatch.setattr(sandbox, "CAPS_MEMORY", False)
    assert "64 MB of memory" in run("import time; kept = b'x' * 100 * 2**20; time.sleep(9)", memory_mb=64)


def test_cancelling_ends_the_process(protection):
    def children():
        return set(psutil.Process().children(recursive=True))

    def is_python(process):
        with suppress(psutil.NoSuchProcess):
            return "sandbox_child.py" in str(process.cmdline()) and "bwrap" not in process.name()

    async def cancelled():
        before = children()
        task = asyncio.create_task(Sandbox(seconds=60).run(Program("import time; time.sleep(60)")))
        # The last process to start is the one that runs the program.
        await asyncio.to_thread(wait_for, lambda: any(map(is_python, children() - before)))
        started = children() - before
        task.cancel()
        await asyncio.wait([task], timeout=20)
        return started, task.cancelled()

    started, ended = asyncio.run(cancelled())
    _, left = psutil.wait_procs(started, timeout=0.5)
    assert started and ended and all(process.status() == psutil.STATUS_ZOMBIE for process in left)


@pytest.mark.parametrize(
    "reply",
    [
        f"```py\n{RIGHT}\n```\nUse it so:\n```python\nprint(add(1, 2))\n```",
        f"```python\n{RIGHT}",
        f"~~~python\n{RIGHT}\n~~~",
        f"Here: ```python\n{RIGHT}```\nDone.",
        f"````python title='add.py'\n{RIGHT}\n````",
        "1. Write it:\n    ```python\n    def add(a, b):\n        return a + b\n    ```",
        "Write it:\n\n    ```python\n    def add(a, b):\n        return a + b\n    ```",
        f"```python\n{DOCUMENTED}\n```",
        DOCUMENTED,
        "```python\nimport operator\n```\nThen:\n```python\ndef add(a, b):\n    return operator.add(a, b)\n```",
        "```\ndef add(a, b):\n    return plus(a, b)\n```\n```\nZERO = 0\ndef plus(a, b):\n    return a + b + ZERO\n```",
        f"```\nimport nowhere\ndef add(a, b):\n    return nowhere.add(a, b)\n```\nBetter:\n```\n{RIGHT}\n```",
        f"```\na = add(1, 2)\n```\n```\n{RIGHT}\n```",
        "c = a + b\n    return c",
        "```\nc = a + b\nreturn c\n```",
        f"from __future__ import annotations\n{RIGHT}\nif __name__ == '__main__':\n    input()",
    ],
)
def test_code_is_found_in_a_reply(reply):
    problem = Problem(PROMPT.strip(), "add")
    code = problem.code_in(reply)
    assert not problem.flaw(code)
    assert not asyncio.run(Sandbox().run(problem.program(code, problem.examples())))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_in_humanevals_shape_is_recognised(problems, encoding):
    suite = load_suite(problems(encoding=encoding))
    assert (suite.kind, suite.cases[0].details["visible_test"]) == ("code", "assert add(2, 3) == 5")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"test": ""}, "row 1: test is missing"),
        ({"test": "assert add(1, 1) == 2"}, "no function check"),
        ({"test": "def check(candidate): pass"}, "tests nothing"),
        ({"test": "def check(:"}, "not valid Python"),
        ({"test": f"import numpy\n{TEST}"}, "imports numpy"),
        ({"entry_point": "add()"}, "just the function's name"),
        ({"ids": ["a", "a"]}, "row 2: the task_id 'a' is already used"),
    ],
)
def test_a_bad_problem_is_refused(problems, fields, message):
    with pytest.raises(InputError, match=message):
        load_suite(problems(**fields))


def test_every_bundled_problem_is_solved_by_its_own_solution(grid, server):
    rows = [json.loads(line) for line in (DATA / "code" / "questions.jsonl").read_text().splitlines()]
    server.script = lambda request: next(
        r["canonical_solution"] for r in rows if r["prompt"].strip() in request.text
    )
    trials = grid.trials(suite="code", architectures=["closed_book"], allow_code=True)
    assert len(trials) >= 30
    assert [trial.case_id for trial in trials if values(trial)[:2] != (1, 1)] == []


def test_the_graph_is_drawn_with_no_tools():
    assert '"run_tests" -> "write_code"' in to_dot(unconnected(ARCHITECTURES["code_check"]))
