"""A function agent in another interpreter, which has nothing of Bakeoff installed."""

import os
import re
import venv
from pathlib import Path

import pytest

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.records.locations import ROOT
from support.meter import Meter
from support.server import Raw

AGENT = """
import importlib.util, inspect, json, os, urllib.request

def post(base_url, api_key, content):
    body = json.dumps({"model": "good", "messages": [{"role": "user", "content": content}]}).encode()
    headers = {"Authorization": f"Bearer {api_key}", "Content-Type": "application/json"}
    with urllib.request.urlopen(urllib.request.Request(f"{base_url}/chat/completions", body, headers)) as reply:
        return json.load(reply)["choices"][0]["message"]["content"]

def answer(question, base_url, api_key, tools, times: int = 1):
    assert not importlib.util.find_spec("pydantic")
    retrieve = next(tool for tool in tools if tool.name == "retrieve_documents")
    assert list(inspect.signature(retrieve).parameters) == ["query"]
    return post(base_url, api_key, retrieve(question) + question) * times

def own(question): return post(os.environ["OPENAI_BASE_URL"], "key", question)
async def streams(messages):
    for piece in ("1", "40"): yield piece
def reports(question): return {"answer": 140, "documents": ["The ferry takes 140."], "cost_usd": 0.5}
def fails(question): raise KeyError("lost")
def build(model, tools): pass
def wants_model(question, model): pass
"""


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bare")
    venv.create(folder, symlinks=os.name != "nt")
    return folder


@pytest.fixture
def run(grid, bare):
    Path("mine.py").write_text(AGENT)
    return lambda name, more="", **settings: grid.trials(
        architectures=[f"mine.py:{name}@python={bare}{more}"], limit=1, **settings
    )


def test_it_reaches_each_rows_model_and_the_suites_tools(run, server):
    server.script = lambda request: request.model
    trials = run("answer", ",times=2", models=["openai:good", "openai:poor"])
    assert [trial.answer for trial in trials] == ["goodgood", "poorpoor"]
    assert {(trial.trajectory[:1], trial.usage.input_tokens) for trial in trials} == {
        (("retrieve_documents",), 100)
    }


def test_a_stream_is_joined(run):
    assert run("streams")[0].answer == "140"


def test_what_it_reports_beside_its_answer_is_read(run):
    (trial,) = run("reports")
    assert (trial.output, trial.cost_usd) == (140, 0.5)


def test_its_error_shows_its_own_traceback(run):
    (trial,) = run("fails")
    assert trial.status == "agent_error"
    assert "in fails" in trial.error and "functions.py" not in trial.error


@pytest.mark.parametrize("name", ["answer", "own"])
def test_an_outage_is_missing_and_not_held_against_it(run, server, name):
    server.script = lambda request: Raw(503)
    assert run(name)[0].status == "provider_error"


@pytest.mark.parametrize("name", ["build", "wants_model"])
def test_what_needs_a_model_object_is_refused(run, name):
    with pytest.raises(InputError, match="base_url"):
        run(name)


def test_an_interpreter_that_is_not_there_is_named(grid):
    Path("mine.py").write_text(AGENT)
    with pytest.raises(InputError, match="nowhere"):
        grid.create(architectures=["mine.py:own@python=nowhere"])


@pytest.mark.slow
def test_the_guides_crew_runs_on_two_rows_with_the_servers_tokens(grid, server):
    python = os.environ.get("BAKEOFF_TEST_CREWAI") or pytest.skip(
        "needs BAKEOFF_TEST_CREWAI, a Python with crewai"
    )
    guide = (ROOT / "docs" / "your-agent.md").read_text("utf-8")
    Path("crew.py").write_text(re.search(r"```python\n(# crew\.py.*?)```", guide, re.S)[1])
    meter = server.script = Meter(lambda request: f"It is 140, says {request.model}.")
    trials = grid.trials(
        architectures=[f"crew.py:answer@python={python}"], models=["openai:good", "openai:poor"], limit=2
    )
    assert [trial.answer for trial in trials] == ["It is 140, says good."] * 2 + ["It is 140, says poor."] * 2
    assert sum(trial.model_calls for trial in trials) == len(meter.calls)
    billed = sum(2.5 * trial.usage.input_tokens + 10 * trial.usage.output_tokens for trial in trials) / 1e6
    assert billed == pytest.approx(meter.usd)
