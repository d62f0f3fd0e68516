"""A function that takes the question is an agent."""

from pathlib import Path
from textwrap import dedent

import pytest

from bakeoff.agents.runtime.errors import InputError


def write(source):
    Path("mine.py").write_text(dedent(source))


@pytest.mark.parametrize(
    "source",
    [
        "def agent(question, model): return model.invoke(question).text",
        "async def agent(model, messages): return await model.ainvoke(messages)",
        "def agent(query, model): return {'answer': model.invoke(query).text}",
        "def agent(question, model): yield from model.invoke(question).text",
        "class A:\n  async def __call__(self, question, model): return await model.ainvoke(question)\nagent = A()",
    ],
)
def test_a_function_answers_with_the_rows_model(grid, server, source):
    server.script = lambda request: "It is 140."
    write(source)
    (trial,) = grid.trials(architectures=["mine.py:agent"], limit=1)
    assert trial.answer == "It is 140."
    assert trial.model_calls == 1


def test_the_rows_model_answers_whatever_model_is_bound(grid, server):
    server.script = lambda request: request.model
    write("def agent(question, model): return model.bind(model='other').invoke(question)")
    assert grid.trials(architectures=["mine.py:agent"], limit=1)[0].answer == "good"


def test_a_parameter_that_cannot_be_filled_is_refused(grid):
    write("def agent(question, user_id): return ''")
    with pytest.raises(InputError, match="needs 'user_id'"):
        grid.create(architectures=["mine.py:agent"])


RETURNS = """
from openai import AsyncOpenAI, OpenAI
def chunks(messages, base_url, api_key):
    client = OpenAI(base_url=base_url, api_key=api_key)
    return client.chat.completions.create(model="any", messages=messages, stream=True)
async def events(question, base_url, api_key):
    return await AsyncOpenAI(base_url=base_url, api_key=api_key).responses.create(input=question, stream=True)
def so_far(question): yield from ("It", "It is", "It is 140.")
def blocks(question):
    content = [{"type": "thinking", "thinking": "38?"}, {"type": "text", "text": "It is 140."}]
    return {"role": "assistant", "content": content}
def pair(question): return "It is 140.", 0.38
def raw(question): return b"It is 140."
def states(question): yield {"draft": "38 metres", "final": "It is 140."}
def cites(question): return {"answer": "38 metres", "sources": ["lighthouse.md"]}
"""


def test_only_the_text_of_what_is_returned_is_scored(grid, server):
    server.script = lambda request: "It is 140."
    write(RETURNS)
    names = [f"mine.py:{name}" for name in ("chunks", "events", "so_far", "blocks", "pair", "raw")]
    trials = grid.trials(architectures=names, limit=1)
    assert {trial.architecture: trial.answer or trial.error for trial in trials} == dict.fromkeys(
        names, "It is 140."
    )


def test_a_stream_of_states_is_no_answer(grid):
    write(RETURNS)
    (trial,) = grid.trials(architectures=["mine.py:states"], limit=1)
    assert "Yield only text" in trial.error
    assert trial.scores["answer"].value == 0


def test_documents_may_be_given_by_name_alone(grid):
    write(RETURNS)
    (trial,) = grid.trials(architectures=["mine.py:cites"], limit=1)
    assert trial.scores["recall"].value == 1
