"""Answers and paths that come in pieces."""

import pytest
from a2a.types import Artifact, Message, Part, Role, Task, TaskState, TaskStatus
from langchain_core.tools import tool

from support.a2a_server import a2a_server
from support.in_memory import in_memory


@pytest.mark.parametrize(
    ("parts", "answer"),
    [([Part(text="140"), Part(text="0")], "1400"), ([Part(raw=b"%PDF", filename="a.pdf")], "It is 140.")],
)
def test_an_a2a_answer_is_its_artifact_s_whole_text_or_else_its_message(grid, parts, answer):
    def finished(context):
        said = Message(message_id="m", role=Role.ROLE_AGENT, parts=[Part(text="It is 140.")])
        status = TaskStatus(state=TaskState.TASK_STATE_COMPLETED, message=said)
        artifacts = [Artifact(artifact_id="a", parts=parts)]
        return Task(id=context.task_id, context_id=context.context_id, status=status, artifacts=artifacts)

    with a2a_server(finished) as url:
        assert grid.trials(architectures=[f"a2a+{url}"], limit=1)[0].answer == answer


def test_a_tool_that_calls_another_inside_is_one_step(grid):
    @tool
    def engine(query: str) -> str:
        """Search."""
        return "140"

    @tool
    def search(query: str) -> str:
        """Search."""
        return engine.invoke(query)

    with in_memory(answer=lambda question: search.invoke(question)):
        (trial,) = grid.trials(architectures=["python:answer"], limit=1)
    assert trial.trajectory == ("search", "generate_answer")
