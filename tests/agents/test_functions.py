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


def test_a_parameter_that_cannot_be_filled_is_refused(grid):
    write("def agent(question, user_id): return ''")
    with pytest.raises(InputError, match="needs 'user_id'"):
        grid.create(architectures=["mine.py:agent"])
