"""The table that opens docs/your-agent.md: each row is typed as it stands, for an agent of that sort."""

import json
import re
import socket
import threading
from pathlib import Path

import pytest

from bakeoff.evals.records.cell import OWN_MODEL
from bakeoff.evals.records.locations import ROOT
from support.island import write_files
from support.react_project import PROJECT

TABLE = (ROOT / "docs/your-agent.md").read_text("utf-8").split("\n\n")[1]
ROWS = [
    (line.split("|")[1].strip(), re.search("`(.*?)`", line.split("|")[2])[1])
    for line in TABLE.splitlines()[2:]
]
MODEL = "openai:good"
GRAPH = """
from typing import TypedDict
from langgraph.graph import StateGraph
from langgraph.types import interrupt
def one_node(keys, node):
    return StateGraph(TypedDict("State", dict.fromkeys(keys, str))).add_node("n", node).set_entry_point("n").compile()
"""
SDK = """
from openai import OpenAI
def answer(messages, base_url, api_key):
    return OpenAI(base_url=base_url, api_key=api_key).chat.completions.create(model="any", messages=messages)
"""
# By words of its row: the agent's file, and the row of the grid that it runs in.
AGENTS = {
    "function of `question`": ("async def answer(question): return '140'", OWN_MODEL),
    "any framework": (SDK, MODEL),
    "a method": ("class Bot:\n  def ask(self, question): return '140'\nbot = Bot()", OWN_MODEL),
    "`(model, tools)`": ("def build(model, tools): return model | (lambda reply: reply.text)", MODEL),
    "LangGraph graph": ("graph = one_node(['input', 'output'], lambda s: {'output': '140'})", OWN_MODEL),
    "not plain": (
        "graph = one_node(['topic', 'plan', 'draft'], lambda s: {'draft': s['topic'] and '140'})",
        OWN_MODEL,
    ),
    "waits for a person": (
        "graph = one_node(['question', 'answer'], lambda s: {'answer': '140' if interrupt('May I?') else 'No.'})",
        OWN_MODEL,
    ),
    "makes its model": (
        "def get_llm(): raise KeyError\n"
        "graph = one_node(['question', 'answer'], lambda s: {'answer': get_llm().invoke(s['question']).text})",
        MODEL,
    ),
    "LangGraph project": ("", MODEL),
    "chat server": ("", OWN_MODEL),
    "JSON service": ("", OWN_MODEL),
    "A2A server": ("", OWN_MODEL),
}


@pytest.fixture(scope="module")
def a2a_url():
    """A real A2A server, on the SDK's own routes."""
    import uvicorn
    from a2a.helpers import new_text_message
    from a2a.server.agent_execution import AgentExecutor
    from a2a.server.request_handlers import DefaultRequestHandler
    from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
    from a2a.server.tasks import InMemoryTaskStore
    from a2a.types import AgentCard, AgentInterface
    from starlette.applications import Starlette

    class Guide(AgentExecutor):
        async def execute(self, context, queue):
            await queue.enqueue_event(
                new_text_message("140" if "island" in context.get_user_input() else "?")
            )

        async def cancel(self, context, queue):
            pass

    listening = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listening.getsockname()[1]}"
    interface = AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")
    card = AgentCard(name="guide", supported_interfaces=[interface])
    handler = DefaultRequestHandler(Guide(), InMemoryTaskStore(), card)
    app = Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])
    serving = uvicorn.Server(uvicorn.Config(app, log_config=None))
    threading.Thread(target=serving.run, args=[[listening]], daemon=True).start()
    yield url
    serving.should_exit = True


def test_every_sort_of_agent_is_in_the_table():
    assert len(ROWS) == len(AGENTS)


@pytest.mark.parametrize(("have", "typed"), ROWS)
def test_what_to_type_works(bakeoff, island, server, a2a_url, monkeypatch, have, typed):
    ((source, row),) = (agent for words, agent in AGENTS.items() if words in have)
    Path("agent.py").write_text(GRAPH + source)
    write_files(Path("path"), PROJECT)
    monkeypatch.setenv("VARIABLE", "the-agents-key")
    server.script = lambda request: {"data": {"text": "140"}} if "query" in request.body else "140"
    arch = re.sub(r"http://localhost:\d+", a2a_url if "a2a" in typed else server.url, typed)
    done = bakeoff("doctor", "--arch", arch, "--suite", island, "--model", MODEL, "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    found = {each["subject"]: each["message"] for each in json.loads(done.stdout)}
    assert found["answer"] == "140"
    assert found["row"] == row
