"""No tools at all: what the model knew already. It is the floor that the other architectures must beat.
A high score here means the suite does not need them. Where a question comes with its text, it reads all of it.
"""

from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import SystemMessage
from langgraph.graph import END, START, MessagesState, StateGraph

from bakeoff.agents.architectures import Graph
from bakeoff.agents.runtime.prompts import Prompt
from bakeoff.agents.tools.replying import write_reply
from bakeoff.agents.tools.toolbox import Toolbox

SYSTEM = Prompt("closed_book", "$task")
PROMPTS = (SYSTEM,)


def build(model: BaseChatModel, tools: Toolbox) -> Graph:
    async def generate_answer(state: MessagesState) -> dict[str, Any]:
        system = SystemMessage(SYSTEM.final(task=tools.task))
        return {"messages": [await write_reply(model, [system, *state["messages"]])]}

    graph = StateGraph(MessagesState)
    graph.add_node(generate_answer)
    graph.add_edge(START, "generate_answer")
    graph.add_edge("generate_answer", END)
    return graph.compile()
