import pytest

AGENT = """
from typing import TypedDict

from langgraph.graph import StateGraph


class State(TypedDict):
    question: str
    answer: str


def build(model, tools):
    async def respond(state):
        return {{"answer": {}}}

    return StateGraph(State).add_node(respond).set_entry_point("respond").compile()
"""


@pytest.fixture
def own_agent(tmp_path):
    """Writes a one-node agent whose answer is the given expression, and returns its name."""

    def write(expression):
        (tmp_path / "one_node.py").write_text(AGENT.format(expression))
        return "one_node.py:build"

    return write
