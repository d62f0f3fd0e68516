"""Each agent on each model row has its own modules, variables and working folder."""

import json
import os
import sys
from pathlib import Path

import pytest

from bakeoff.agents.processes import keeper, pool
from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.reporting.verdict import decide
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


def test_an_answer_repeated_from_memory_has_no_latency(grid, server):
    server.script = lambda request: "140"
    write("mine.py", CACHING)
    results = grid.run(architectures=["mine.py:answer"], replicates=2, concurrency=1)
    assert results.trials.groupby("replicate")["latency_s"].count().tolist() == [4, 0]
    assert not decide(results).doubts


ON_DISK = """
from pathlib import Path
def answer(question, model):
    kept = Path(question.replace("?", ""))
    if not kept.exists():
        kept.write_text(model.invoke(question).text)
    return kept.read_text()
"""


def test_a_row_that_is_answered_from_another_rows_cache_is_in_doubt(grid, server, bakeoff):
    server.script = lambda request: "140"
    write("mine.py", ON_DISK)
    assert not decide(grid.run(architectures=["mine.py:answer"])).doubts
    verdict = decide(grid.run(architectures=["mine.py:answer"], models=["openai:poor"]))
    assert verdict.doubts_of(("openai:poor", "mine.py:answer")) and verdict.pick is None
    bakeoff("export", verdict.results.experiment.name, "-o", "trials.csv")
    bakeoff("import", "trials.csv", "--name", "copy")
    copy = decide(Results(grid.store, grid.store.named("copy")))
    assert copy.doubts and copy.pick is None


@pytest.mark.parametrize(("by_rule_on", "doubted"), [("good poor", []), ("poor", ["openai:poor"])])
def test_a_few_answers_by_rule_are_in_doubt_only_if_the_rows_differ(grid, server, by_rule_on, doubted):
    server.script = lambda request: "140"
    write(
        "mine.py",
        "def answer(question, model):\n"
        f"    by_rule = 'lighthouse' in question and model.label[7:] in {by_rule_on!r}\n"
        "    return '38' if by_rule else model.invoke(question)",
    )
    verdict = decide(grid.run(architectures=["mine.py:answer"], models=["openai:good", "openai:poor"]))
    assert [model for doubt in verdict.doubts for model, _ in doubt.cells] == doubted


def test_an_agent_that_ignores_the_rows_model_for_its_own_is_in_doubt(grid, server):
    server.script = lambda request: "140"
    write(
        "mine.py",
        "from langchain_openai import ChatOpenAI\n"
        "def answer(question, model): return ChatOpenAI(model='good').invoke(question)",
    )
    verdict = decide(grid.run(architectures=["mine.py:answer"], models=["openai:poor"]))
    assert verdict.doubts_of(("openai:poor", "mine.py:answer"))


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


def test_a_users_own_kind_of_message_reaches_the_model(grid, server):
    server.script = lambda request: request.messages[0]["role"]
    write(
        "mine.py",
        "from langchain_core.messages import SystemMessage\n"
        "class Policy(SystemMessage):\n    version: int = 2\n"
        "def answer(question, model): return model.invoke([Policy('Be brief.'), question])",
    )
    assert grid.trials(architectures=["mine.py:answer"], limit=1)[0].answer == "system"


def test_a_right_answer_is_not_hidden_for_being_the_value_of_a_variable(grid):
    write(".env", "SORT_KEY=38 metres\nSERVICE_KEY=loaded-12345")
    write(
        "mine.py", "import os\ndef answer(question): return '{SORT_KEY} {SERVICE_KEY}'.format(**os.environ)"
    )
    trials = grid.trials(architectures=["mine.py:answer"])
    assert sorted(trial.answer for trial in trials) == ["38 metres [key]", *["[key] [key]"] * 3]


def test_a_path_object_on_the_module_path_does_no_harm(grid, monkeypatch):
    monkeypatch.setattr("sys.path", [Path.cwd(), *sys.path])
    write("mine.py", "def answer(question): return '140'")
    assert grid.trials(architectures=["mine.py:answer"], limit=1)[0].answer == "140"


def test_a_scorer_can_ask_the_judge_from_its_own_threads(grid):
    write(
        "mine.py",
        "from concurrent.futures import ThreadPoolExecutor\n"
        "def both(judge): return all(ThreadPoolExecutor().map(judge, ['Is it short?', 'Is it kind?']))",
    )
    (trial,) = grid.trials(architectures=["chain"], scores=["mine.py:both"], judge="openai:judge", limit=1)
    assert trial.scores["both"].value == 1
