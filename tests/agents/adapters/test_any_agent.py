"""Agents as people have them: frameworks, projects, chains and servers."""

import json
from pathlib import Path
from textwrap import dedent

import pytest

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals import api
from bakeoff.evals.records.cell import OWN_MODEL
from support.island import write_files
from support.react_project import PROJECT
from support.server import Raw, call

TWO = ["openai:good", "openai:poor"]


def write(source):
    Path("mine.py").write_text(dedent(source))


@pytest.mark.parametrize(
    "arch",
    [
        "mine.py:plain",
        "mine.py:deep",
        "mine.py:sync",
        "p/langgraph.json:agent",
        "p/langgraph.json:agent@model_loader=load_chat_model",
    ],
)
def test_two_rows_reach_two_models_and_the_tokens_are_the_servers(grid, server, arch):
    def searches_first(request):
        if request.results:
            return f"{request.model} says 140."
        return call("search" if "search" in request.tools else "retrieve_documents", query="ferry")

    server.script = searches_first
    write_files(Path("p"), PROJECT)
    write("""
    from langchain.agents import create_agent
    def plain(llm, kit): return create_agent(llm, kit)
    def sync(messages, model, tools): return create_agent(model, tools).invoke({"messages": messages})
    def deep(model, tools): return __import__("deepagents").create_deep_agent(model, tools)
    """)
    trials = grid.trials(architectures=[arch], models=TWO, limit=1)
    assert [trial.answer or trial.error for trial in trials] == ["good says 140.", "poor says 140."]
    sent = [sum(chat.model == name for chat in server.chats) for name in ("good", "poor")]
    assert [trial.usage.input_tokens for trial in trials] == [100 * count for count in sent]
    assert [trial.usage.output_tokens for trial in trials] == [10 * count for count in sent]
    assert sent == [2, 2]


def test_a_chain_runs_once_and_its_retriever_counts(grid):
    write("""
    from langchain_core.documents import Document
    from langchain_core.retrievers import BaseRetriever
    class Mine(BaseRetriever):
        def _get_relevant_documents(self, query): return [Document("140", metadata={"source": "/srv/ferry.md"})]
    chain = Mine() | (lambda found: found[0].page_content)
    """)
    trials = grid.trials(architectures=["mine.py:chain"], models=TWO)
    assert [(trial.model, trial.cost_usd) for trial in trials] == [(OWN_MODEL, None)] * 4
    assert [trial.scores["recall"].value for trial in trials[:3]] == [0, 1, 0]


SHAPES = """
from contextlib import asynccontextmanager
from dataclasses import dataclass
from langchain.agents import create_agent
from langchain.chat_models import init_chat_model
from langchain_core.output_parsers import StrOutputParser
from langchain_core.runnables import ConfigurableField, RunnableLambda, RunnableParallel, RunnablePassthrough
from langgraph.func import entrypoint
from langgraph.graph import MessagesState, StateGraph
llm = init_chat_model("openai:own")
asked = RunnableLambda(lambda given: given["question"])
parsed = RunnableParallel(question=RunnablePassthrough()).assign(answer=asked | llm | StrOutputParser())
wrapped = create_agent(llm).with_retry()
configurable = llm.configurable_fields(model_name=ConfigurableField(id="name"))
session = RunnableLambda(lambda text, config: config["configurable"]["session_id"] and text) | llm
@entrypoint()
def functional(question: str): return llm.invoke(question)
def responds(question): return llm.root_client.responses.create(model="own", input=question)
@dataclass
class Context:
    model: str = "openai:own"
def reply(state, runtime): return {"messages": [init_chat_model(runtime.context.model).invoke(state["messages"])]}
def factory(config): return StateGraph(MessagesState, context_schema=Context).add_node(reply).set_entry_point("reply")
@asynccontextmanager
async def opened(config): yield factory(config)
"""


@pytest.mark.parametrize(
    ("name", "row", "reached"),
    [
        *(
            (name, OWN_MODEL, "own")
            for name in ("parsed", "wrapped", "session", "functional", "responds", "factory", "opened")
        ),
        ("configurable@configurable.name=other", OWN_MODEL, "other"),
        ("factory@model_key=model", "openai:good", "good"),
        ("opened@model_key=model", "openai:good", "good"),
    ],
)
def test_the_row_says_whose_model_answered(grid, server, name, row, reached):
    server.script = lambda request: request.model
    write(SHAPES)
    results = grid.run(architectures=[f"mine.py:{name}"], limit=1)
    (trial,) = grid.stored(results)
    assert (trial.answer or trial.error) == reached
    assert trial.model == row
    assert "model of its own" not in str(results.experiment.warnings)


def test_one_that_is_given_the_rows_model_and_calls_another_is_warned_of(grid):
    write("""
    from openai import OpenAI
    def answer(messages, model): return OpenAI().chat.completions.create(model="own", messages=messages)
    """)
    assert "model of its own" in str(grid.run(architectures=["mine.py:answer"], limit=1).experiment.warnings)


def test_an_object_with_no_text_is_no_answer(grid):
    write("def answer(question): return object()")
    assert "@answer_key" in grid.trials(architectures=["mine.py:answer"], limit=1)[0].error


def test_a_mapped_step_that_was_skipped_scores_0(grid, server):
    server.script = lambda request: (
        call("search", query="ferry") if "ferry?" in request.text and not request.results else "140"
    )
    write_files(Path("p"), PROJECT)
    rule = {"step_map": {"search": "retrieve_documents"}}
    trials = grid.trials(architectures=["p/langgraph.json:agent"], trajectory=rule)
    assert [trial.scores["trajectory"].value for trial in trials] == [0, 1, 0, 0]


def test_a_run_with_an_own_row_resumes_and_exports(island, server):
    server.script = lambda request: Raw(503) if request.model == "default" else "140"

    def styled(question, model, style):
        return style

    agents = [("styled@style=140", styled), f"{server.url}/v1"]
    with pytest.warns(UserWarning, match="missing"):
        api.run(island, TWO, agents, name="mixed", limit=1, replicates=1, retries=0)
    server.script = lambda request: "140"
    trials = api.resume("mixed", retry_errors=True).trials
    assert sorted(trials["model"]) == [OWN_MODEL, *TWO]
    assert trials["answer"].tolist() == ["140"] * 3
    assert trials["cost_usd"].isna().all()


@pytest.mark.parametrize(
    "settings",
    [
        {"architectures": ["URL/ask?api-key=hunter2"]},
        {"architectures": ["URL/ask?a=1&signature=hunter2"]},
        {"architectures": ["http://me:hunter2@127.0.0.1/ask@answer_key=text"]},
        {"architectures": ["URL/ask@header.X-Key=hunter2"]},
        {"architectures": ["URL/ask@body.auth.api_key=hunter2"]},
        {"architectures": ["mine.py:answer@api_key=hunter2"]},
        {"architectures": ["mine.py:answer@database=postgres://me:hunter2@127.0.0.1/shop"]},
        {"variants": {"spare": {"architecture": "mine.py:answer", "options": {"password": "hunter2"}}}},
    ],
)
def test_a_secret_in_a_column_is_refused_and_not_repeated(grid, server, store, settings):
    with pytest.raises(InputError, match=r"variable|environment") as refusal:
        grid.create(**json.loads(json.dumps(settings).replace("URL", server.url)))
    assert "hunter2" not in str(refusal.value)
    assert store.all() == []


def test_a_graph_with_input_and_output_keys(grid):
    write("""
    from typing import TypedDict
    from langgraph.graph import StateGraph
    State = TypedDict("State", {"input": str, "output": str})
    graph = StateGraph(State).add_node("n", lambda s: {"output": s["input"][-1]}).set_entry_point("n")
    """)
    assert grid.trials(architectures=["mine.py:graph"], limit=1)[0].answer == "?"


@pytest.mark.parametrize(("setting", "ran"), [("approve", True), ("refuse", False)])
def test_interrupts_are_answered(grid, server, setting, ran):
    server.script = lambda request: "Done." if request.results else call("retrieve_documents", query="ferry")
    write("""
    from langchain.agents import create_agent
    from langchain.agents.middleware import HumanInTheLoopMiddleware as Person
    def build(model, tools): return create_agent(model, tools, middleware=[Person({"retrieve_documents": True})])
    """)
    (trial,) = grid.trials(architectures=[f"mine.py:build@interrupts={setting}"], limit=1)
    assert trial.answer == "Done."
    assert ("retrieve_documents" in trial.trajectory) is ran


def test_no_option_passes_unread(grid):
    write("def named(question, style=''): return style\ndef opened(question, options): return 'x'")
    assert grid.trials(architectures=["mine.py:named@style=a, b"], limit=1)[0].answer == "a, b"
    with pytest.raises(InputError, match="reads the option 'stile'"):
        grid.create(architectures=["mine.py:named@stile=a"])
    assert "'stile'" in str(grid.run(architectures=["mine.py:opened@stile=a"], limit=1).experiment.warnings)


def test_a_url_gets_its_secret_which_is_not_stored(grid, server, store, monkeypatch):
    monkeypatch.setenv("AGENT_KEY", "secret-of-agent")
    server.script = lambda request: {"data": {"text": request.headers["authorization"]}}
    arch = f"{server.url}/ask@answer_key=data.text,api_key_env=AGENT_KEY"
    assert grid.trials(architectures=[arch], models=[], limit=1)[0].answer == "Bearer [key]"
    assert not any(b"secret-of" in file.read_bytes() for file in store.home.glob("bakeoff.sqlite*"))


def test_an_outage_behind_a_url_is_missing(grid, server):
    server.script = lambda request: Raw(503)
    (trial,) = grid.trials(architectures=[f"{server.url}/v1"], limit=1)
    assert (trial.status, trial.scores["answer"].value) == ("provider_error", None)


def test_doctor_shows_what_it_understood(bakeoff, island):
    write("def answer(question): return {'answer': '140', 'documents': ['The island ferry carries 140.']}")
    done = bakeoff("doctor", "--arch", "mine.py:answer", "--suite", island, "--json")
    found = {each["subject"]: each["message"] for each in json.loads(done.stdout)}
    assert (found["answer"], found["documents"], found["row"]) == ("140", "ferry.md", OWN_MODEL)
