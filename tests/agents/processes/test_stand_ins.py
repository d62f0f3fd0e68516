"""The model and the tools that a child is given work as the parent's own do."""

from pathlib import Path

import pytest

from support.server import Reply

AGENT = """
from pydantic import BaseModel

from bakeoff.agents.architectures import corrective_rag, react

class Count(BaseModel):
    riders: int

def structured(question, model):
    return model.with_structured_output(Count).invoke(question).riders

def formatted(question, model):
    return Count.model_validate_json(model.invoke(question, response_format=Count).text).riders

def graph(model, tools): return corrective_rag.build(model, tools)
def loop(model, tools): return react.build(model, tools)
"""


@pytest.fixture(autouse=True)
def agent(server):
    Path("mine.py").write_text(AGENT)


@pytest.mark.parametrize("model", ["openai:good", "ollama:good", "fireworks:good", "anthropic:a", "google:b"])
def test_structured_output_works_with_a_class_of_the_users(grid, server, model):
    server.script = lambda request: Reply(calls=[("Count", {"riders": 140})])
    (trial,) = grid.trials(architectures=["mine.py:structured"], models=[model], limit=1)
    assert (trial.answer or trial.error) == "140"
    assert "ls_structured" not in str(server.chats[0].body)


def test_a_class_can_be_the_format_of_a_reply(grid, server):
    server.script = lambda request: '{"riders": 140}'
    (trial,) = grid.trials(architectures=["mine.py:formatted"], limit=1)
    assert (trial.answer or trial.error) == "140"
    assert server.chats[0].fields == ["riders"]


@pytest.mark.parametrize(("bundled", "own"), [("corrective_rag", "mine.py:graph"), ("react", "mine.py:loop")])
def test_a_bundled_graph_leaves_the_same_trace_from_a_child(grid, bundled, own):
    def trace(architecture):
        return [
            (
                trial.answer,
                trial.usage,
                [(span.parent_id, span.kind, span.name, span.output) for span in trial.spans],
            )
            for trial in grid.trials(architectures=[architecture], limit=2)
        ]

    assert trace(own) == trace(bundled)
