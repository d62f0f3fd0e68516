"""The table that opens docs/your-agent.md: each row is typed as it stands, for an agent of that sort."""

import json
import re
import sys
from pathlib import Path

import pytest

from bakeoff.evals.records.cell import OWN_MODEL
from bakeoff.evals.records.locations import ROOT
from support.a2a_server import a2a_server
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
    "own state keys": (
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
    "virtual environment": ("def answer(question): return '140'", OWN_MODEL),
    "LangGraph project": ("", MODEL),
    "chat server": ("", OWN_MODEL),
    "JSON service": ("", OWN_MODEL),
    "A2A server": ("", OWN_MODEL),
}


@pytest.fixture(scope="module")
def a2a_url():
    with a2a_server(lambda context: "140" if "island" in context.get_user_input() else "?") as url:
        yield url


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
    arch = arch.replace("=.venv", f"={sys.executable}")
    done = bakeoff("doctor", "--arch", arch, "--suite", island, "--model", MODEL, "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    found = {each["subject"]: each["message"] for each in json.loads(done.stdout)}
    assert found["answer"] == "140"
    assert found["row"] == row
