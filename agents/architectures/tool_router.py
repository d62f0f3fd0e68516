"""Choose the tools before using them. A first step picks the few that suit the request, by the meaning of
their descriptions or by asking the model, and a ReAct agent sees only those. The prompt stays short however
many tools there are, but a tool that the first step drops is out of reach.
"""

from typing import Any

from langchain_core.language_models import BaseChatModel
from langgraph.graph import END, START, MessagesState, StateGraph

from bakeoff.agents.architectures import Graph, react
from bakeoff.agents.models.replies import ask_list
from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.events import SelectedTools
from bakeoff.agents.runtime.prompts import Prompt
from bakeoff.agents.tools.catalogue.toolbox import CatalogueTools

SELECT = Prompt(
    "select_tools",
    "Tools:\n$tools\n\nRequest: $question\n\n"
    'Name up to $k tools that the request may need, for all of its steps. Reply in JSON: {"tools": ["name"]}.',
)
PROMPTS = (SELECT, react.SYSTEM)


class State(MessagesState):
    question: str
    selected: list[str]


def build(model: BaseChatModel, tools: CatalogueTools) -> Graph:
    async def select_tools(state: State) -> dict[str, Any]:
        if tools.settings.select == "embedding":
            selected = await tools.nearest(state["question"])
        else:
            menu = "\n".join(tool.summary for tool in tools.definitions)
            k = tools.settings.k
            selected = await ask_list(model, SELECT(tools=menu, question=state["question"], k=k), "tools", k)
        current().record(SelectedTools(tuple(selected)))
        return {"selected": selected}

    async def use_tools(state: State) -> dict[str, Any]:
        agent = react.build(model, tools.only(state["selected"]))
        return {"messages": (await agent.ainvoke({"messages": state["messages"]}))["messages"]}

    graph = StateGraph(State)
    graph.add_node(select_tools)
    graph.add_node(use_tools)
    graph.add_edge(START, "select_tools")
    graph.add_edge("select_tools", "use_tools")
    graph.add_edge("use_tools", END)
    return graph.compile()
