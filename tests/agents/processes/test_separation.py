"""Each agent on each model row has its own modules, variables and working folder."""

import json
import os
from pathlib import Path

import pytest

from bakeoff.agents.processes import keeper, pool
from bakeoff.agents.runtime.errors import InputError
from support.in_memory import in_memory

GRAPH = """
import os
from langgraph.graph import START, MessagesState, StateGraph

def node(state):
    {}

graph = StateGraph(MessagesState).add_node(node).add_edge(START, "node").compile()
"""


def write(path, text):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(text)


def project(name, env, body):
    write(f"{name}/langgraph.json", json.dumps({"graphs": {"agent": "./graph.py:graph"}, "env": ".env"}))
    write(f"{name}/.env", env)
    write(f"{name}/graph.py", GRAPH.format(body))
    return f"{name}/langgraph.json:agent"


@pytest.mark.parametrize("forks", [keeper.FORKS, False], ids=["as here", "as on macOS and Windows"])
def test_two_checkouts_each_import_their_own_module(grid, monkeypatch, forks):
    monkeypatch.setattr(keeper, "FORKS", forks)
    for version in ("v1", "v2"):
        write(f"{version}/prompts.py", f"SAYS = '{version}'")
        write(f"{version}/agent.py", "import prompts\ndef answer(question): return prompts.SAYS")
    trials = grid.trials(architectures=["v1/agent.py:answer", "v2/agent.py:answer"], limit=1)
    assert [trial.answer for trial in trials] == ["v1", "v2"]


def test_two_projects_each_get_their_own_variables(grid):
    says = "return {'messages': [('ai', os.environ['REGION'])]}"
    agents = [project(name, f"REGION={name}", says) for name in ("north", "south")]
    assert [trial.answer for trial in grid.trials(architectures=agents, limit=1)] == ["north", "south"]
    assert "REGION" not in os.environ


def test_a_file_gets_the_env_beside_it_and_what_is_set_already_wins(grid, monkeypatch):
    monkeypatch.setenv("TIER", "gold")
    write("v1/.env", "REGION=north\nTIER=tin")
    write(
        "v1/agent.py",
        "from os import environ\ndef answer(question): return environ['REGION'] + environ['TIER']",
    )
    assert grid.trials(architectures=["v1/agent.py:answer"], limit=1)[0].answer == "northgold"


def test_no_secret_that_an_agent_is_given_reaches_the_store(grid, store, monkeypatch):
    monkeypatch.setenv("CRM_TOKEN", "inherited-12345")
    env = "PINECONE_API_KEY=loaded-12345\nDATABASE_URL=postgres://ann:in-a-url-12345@db/shop"
    body = (
        "raise ValueError([os.environ[name] for name in ('PINECONE_API_KEY', 'CRM_TOKEN', 'DATABASE_URL')])"
    )
    (trial,) = grid.trials(architectures=[project("p", env, body)], limit=1)
    assert "['[key]', '[key]', 'postgres://[key]@db/shop']" in trial.error
    assert "-12345" not in repr(trial)


def test_a_secret_is_left_out_of_an_error_while_loading(grid):
    write("v1/.env", "SERVICE_KEY=loaded-12345")
    write("v1/agent.py", "import os\nraise ValueError(os.environ['SERVICE_KEY'])")
    with pytest.raises(InputError, match=r"ValueError: \[key\]"):
        grid.create(architectures=["v1/agent.py:answer"])


def test_an_agent_that_changes_folder_leaves_its_neighbour_alone(grid):
    write("notes.txt", "140")
    write(
        "mine.py",
        "import os, time\ndef moves(question): os.chdir('..'); return 'moved'\n"
        "def reads(question): time.sleep(0.1); return open('notes.txt').read()",
    )
    trials = grid.trials(architectures=["mine.py:moves", "mine.py:reads"])
    assert [trial.answer for trial in trials] == ["moved"] * 4 + ["140"] * 4


CACHING = """
seen = {}
def answer(question, model):
    if question not in seen:
        seen[question] = model.invoke(question).text
    return seen[question]
"""


def test_two_rows_share_no_cache(grid, server):
    server.script = lambda request: request.model
    write("mine.py", CACHING)
    trials = grid.trials(
        architectures=["mine.py:answer"], models=["openai:good", "openai:poor"], concurrency=1
    )
    assert [trial.answer for trial in trials] == ["good"] * 4 + ["poor"] * 4


def test_a_run_says_how_many_trials_never_called_the_rows_model(grid, server):
    server.script = lambda request: "140"
    write("mine.py", CACHING)
    results = grid.run(architectures=["mine.py:answer"], replicates=2, concurrency=1)
    (warning,) = results.experiment.provenance.warnings.values()
    assert "4 trials" in warning and "openai:good" in warning


def test_more_cells_than_processes_take_turns(grid, monkeypatch):
    monkeypatch.setattr(pool, "MAX_PROCESSES", 2)
    write(
        "mine.py",
        "import os, psutil\ndef answer(question, n):\n"
        "    open(f'{os.getpid()}.pid', 'w').close()\n"
        "    return sum(psutil.pid_exists(int(name[:-4])) for name in os.listdir() if name.endswith('.pid'))",
    )
    trials = grid.trials(architectures=[f"mine.py:answer@n={n}" for n in range(4)], limit=2)
    assert len(trials) == 8 and {trial.answer for trial in trials} <= {"1", "2"}


def test_a_function_given_as_an_object_keeps_its_state_in_this_process(grid):
    asked = []
    with in_memory(answer=lambda question: asked.append(question) or os.getpid()):
        trials = grid.trials(architectures=["python:answer"])
    assert len(asked) == 4
    assert {trial.answer for trial in trials} == {str(os.getpid())}


def test_code_that_is_edited_during_a_run_is_not_mixed_in(grid):
    write(
        "mine.py", "import os\ndef answer(question):\n    open(__file__, 'a').write('#')\n    os._exit(1)\n"
    )
    results = grid.run(architectures=["mine.py:answer"], concurrency=1)
    assert isinstance(grid.ending, InputError)
    assert results.experiment.done == 1
