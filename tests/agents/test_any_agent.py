"""Agents as people have them: frameworks, projects, chains and servers."""

import json
import socket
import threading
from pathlib import Path
from textwrap import dedent

import pytest

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.records.cell import OWN_MODEL
from support.island import write_files
from support.server import Raw, call

TWO = ["openai:good", "openai:poor"]
PROJECT = {
    "langgraph.json": '{"dependencies": ["."], "graphs": {"agent": "./src/helpdesk/graph.py:graph"}}',
    "src/helpdesk/__init__.py": "from helpdesk.graph import graph",
    "src/helpdesk/utils.py": """from langchain.chat_models import init_chat_model
def load_chat_model(name):
    provider, model = name.split("/", maxsplit=1)
    return init_chat_model(model, model_provider=provider)
""",
    "src/helpdesk/graph.py": """from dataclasses import dataclass
from langgraph.graph import MessagesState, StateGraph
from langgraph.runtime import Runtime
from helpdesk.utils import load_chat_model
@dataclass(kw_only=True)
class Context:
    model: str = "openai/usual"
async def call_model(state, runtime: Runtime[Context]):
    return {"messages": [await load_chat_model(runtime.context.model).ainvoke(state["messages"])]}
builder = StateGraph(MessagesState, context_schema=Context)
graph = builder.add_node(call_model).add_edge("__start__", "call_model").compile()
""",
}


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
    write_files(Path("p"), PROJECT)
    write("""
    from langchain.agents import create_agent
    def plain(llm, kit): return create_agent(llm, kit)
    def sync(messages, model, tools): return create_agent(model, tools).invoke({"messages": messages})
    def deep(model, tools): return __import__("deepagents").create_deep_agent(model, tools)
    """)
    trials = grid.trials(architectures=[arch], models=TWO, limit=1)
    assert [trial.error for trial in trials] == ["", ""]
    sent = [sum(chat.model == name for chat in server.chats) for name in ("good", "poor")]
    assert [trial.usage.input_tokens for trial in trials] == [100 * count for count in sent]
    assert all(sent)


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


def test_a_real_a2a_server(grid):
    import uvicorn
    from a2a.helpers import new_text_message
    from a2a.server.agent_execution import AgentExecutor
    from a2a.server.request_handlers import DefaultRequestHandler
    from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
    from a2a.server.tasks import InMemoryTaskStore
    from a2a.types import AgentCard, AgentInterface
    from starlette.applications import Starlette

    class Echo(AgentExecutor):
        async def execute(self, context, queue):
            await queue.enqueue_event(new_text_message(context.get_user_input()))

        async def cancel(self, context, queue):
            pass

    listening = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listening.getsockname()[1]}"
    interface = AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")
    card = AgentCard(name="echo", supported_interfaces=[interface])
    handler = DefaultRequestHandler(Echo(), InMemoryTaskStore(), card)
    app = Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])
    serving = uvicorn.Server(uvicorn.Config(app, log_config=None))
    threading.Thread(target=serving.run, args=[[listening]], daemon=True).start()
    try:
        trial = grid.trials(architectures=[f"a2a+{url}"])[1]
    finally:
        serving.should_exit = True
    assert (trial.error, trial.answer) == ("", "How many ride the island ferry?")


def test_doctor_shows_what_it_understood(bakeoff, island):
    write("def answer(question): return {'answer': '140', 'documents': ['The island ferry carries 140.']}")
    done = bakeoff("doctor", "--arch", "mine.py:answer", "--suite", island, "--json")
    found = {each["subject"]: each["message"] for each in json.loads(done.stdout)}
    assert (found["answer"], found["documents"], found["row"]) == ("140", "ferry.md", OWN_MODEL)
