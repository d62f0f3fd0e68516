"""The model decides everything. It sees the tools, calls one, reads the result, and goes round again
until it replies without a call. Nothing but the prompt keeps it on the right path.
"""

from typing import Any, Literal

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, SystemMessage
from langgraph.graph import START, MessagesState, StateGraph

from bakeoff.agents.architectures import Graph
from bakeoff.agents.runtime.prompts import Prompt
from bakeoff.agents.tools.calling import bind, ends_the_turn, run_calls
from bakeoff.agents.tools.replying import held_to_schema, instructed
from bakeoff.agents.tools.toolbox import Toolbox

SYSTEM = Prompt("react", "$task $procedure")
PROMPTS = (SYSTEM,)


def build(model: BaseChatModel, tools: Toolbox, final: bool = True) -> Graph:
    """`final` says that its reply is the one that the user gets, and not a report to another agent."""
    model_with_tools = bind(model, tools)

    async def agent(state: MessagesState) -> dict[str, Any]:
        system = SystemMessage(SYSTEM.final(task=tools.task, procedure=tools.procedure))
        reply = await model_with_tools.ainvoke(instructed([system, *state["messages"]], final=final))
        return {"messages": [await held_to_schema(model, reply) if final else reply]}

    async def call_tools(state: MessagesState) -> dict[str, Any]:
        # A wrong name, bad arguments or a failing tool comes back as a message the model can correct from.
        return {"messages": await run_calls(state["messages"][-1], tools)}

    async def after_agent(state: MessagesState) -> Literal["tools", "__end__"]:
        reply = state["messages"][-1]
        wants_tools = isinstance(reply, AIMessage) and (reply.tool_calls or reply.invalid_tool_calls)
        return "tools" if wants_tools else "__end__"

    async def after_tools(state: MessagesState) -> Literal["agent", "__end__"]:
        return "__end__" if ends_the_turn(state["messages"][-1], tools) else "agent"

    graph = StateGraph(MessagesState)
    graph.add_node("agent", agent)
    graph.add_node("tools", call_tools)
    graph.add_edge(START, "agent")
    graph.add_conditional_edges("agent", after_agent)
    graph.add_conditional_edges("tools", after_tools)
    return graph.compile()
