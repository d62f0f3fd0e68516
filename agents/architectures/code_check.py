"""The model writes code and the graph tries it: first the imports, then the example tests. Any error goes
back to the model for another attempt. The feedback comes from running the code, not from a model's opinion
of it. It needs no tool calling.
"""

from typing import Any, Literal, TypedDict

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage
from langgraph.graph import END, START, StateGraph

from bakeoff.agents.architectures import Graph
from bakeoff.agents.models.replies import after_thinking
from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.prompts import Prompt
from bakeoff.agents.tools.code.toolbox import TASK, CodeTools
from bakeoff.agents.tools.replying import with_files, write_reply

RETRY = Prompt("code_retry", "That code failed:\n$error\n\nReply with the whole corrected function.")
PROMPTS = (TASK, RETRY)


class State(TypedDict):
    question: str
    code: str
    error: str
    attempts: int
    answer: str


def build(model: BaseChatModel, tools: CodeTools) -> Graph:
    async def write_code(state: State) -> dict[str, Any]:
        messages: list[AnyMessage] = [SystemMessage(tools.task), with_files(state["question"])]
        if state.get("error"):
            messages += [AIMessage(fenced(state["code"])), HumanMessage(RETRY(error=state["error"]))]
        reply = after_thinking((await write_reply(model, messages)).text)
        return {"code": tools.problem.code_in(reply), "attempts": state.get("attempts", 0) + 1}

    async def check_imports(state: State) -> dict[str, Any]:
        return {"error": await tools.check_imports(state["code"])}

    async def run_tests(state: State) -> dict[str, Any]:
        return {"error": await tools.run_tests(state["code"])}

    async def generate_answer(state: State) -> dict[str, Any]:
        return {"answer": fenced(state["code"])}

    def should_retry(state: State) -> bool:
        return bool(state["error"]) and state["attempts"] < tools.attempts and current().can_afford(1)

    async def after_imports(state: State) -> Literal["run_tests", "write_code", "generate_answer"]:
        if not state["error"]:
            return "run_tests"
        return "write_code" if should_retry(state) else "generate_answer"

    async def after_tests(state: State) -> Literal["write_code", "generate_answer"]:
        return "write_code" if should_retry(state) else "generate_answer"

    graph = StateGraph(State)
    for node in (write_code, check_imports, run_tests, generate_answer):
        graph.add_node(node)
    graph.add_edge(START, "write_code")
    graph.add_edge("write_code", "check_imports")
    graph.add_conditional_edges("check_imports", after_imports)
    graph.add_conditional_edges("run_tests", after_tests)
    graph.add_edge("generate_answer", END)
    return graph.compile()


def fenced(code: str) -> str:
    return f"```python\n{code}\n```" if code else ""
