"""Identify the customer, look things up, confirm, and only then act. The model may propose a change, but
cannot make one: the graph reads the proposal out, and runs exactly that once the customer says yes.
ReAct is only told to work in this order. Here the wiring enforces it, at the price of a further turn.
"""

import json
import re
from typing import Any, Literal
from uuid import uuid4

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, SystemMessage, ToolMessage
from langgraph.graph import END, START, MessagesState, StateGraph

from bakeoff.agents.architectures import Graph
from bakeoff.agents.models.replies import YES_OR_NO, ask_yes_no
from bakeoff.agents.runtime.prompts import Prompt
from bakeoff.agents.runtime.values import parsed
from bakeoff.agents.tools.calling import bind, run_calls
from bakeoff.agents.tools.desk import DeskTools
from bakeoff.agents.tools.replying import instructed

IDENTIFY = Prompt(
    "identify", "$task First identify the user with the tool. If you lack what it needs, ask them."
)
LOOK_UP = Prompt(
    "look_up", "$task $procedure To make a change, call its tool: the user is then asked to confirm."
)
AGREES = Prompt(
    "agrees",
    f'A user was asked "Shall I go ahead?" and replied: "$reply"\n\nDid the user say yes? {YES_OR_NO}',
)
PROMPTS = (IDENTIFY, LOOK_UP, AGREES)

PROPOSAL = "Shall I go ahead with this?"


def proposed(text: str) -> list[dict[str, Any]]:
    """The calls that a reply read out. A model may copy the wording of a proposal, with prose for its calls."""
    lines = re.findall(r"^- (\S+) (\{.*)", text, re.MULTILINE) if text.startswith(PROPOSAL) else []
    calls = [{"name": name, "args": parsed(args), "id": uuid4().hex} for name, args in lines]
    return [call for call in calls if isinstance(call["args"], dict)]


def build(model: BaseChatModel, tools: DeskTools) -> Graph:
    finder = [tool for tool in tools if tool.name == tools.identifies]

    def is_identified(state: MessagesState) -> bool:
        calls = [
            call for each in state["messages"] if isinstance(each, AIMessage) for call in each.tool_calls
        ]
        results = [each for each in state["messages"] if isinstance(each, ToolMessage)]
        worked = {each.tool_call_id for each in results if each.status != "error"}
        return not finder or any(call["name"] == tools.identifies and call["id"] in worked for call in calls)

    async def identify(state: MessagesState) -> dict[str, Any]:
        system = SystemMessage(IDENTIFY(task=tools.task))
        return {"messages": [await bind(model, finder).ainvoke(instructed([system, *state["messages"]]))]}

    async def look_up(state: MessagesState) -> dict[str, Any]:
        system = SystemMessage(LOOK_UP(task=tools.task, procedure=tools.procedure))
        return {"messages": [await bind(model, tools).ainvoke(instructed([system, *state["messages"]]))]}

    async def call_tools(state: MessagesState) -> dict[str, Any]:
        return {"messages": await run_calls(state["messages"][-1], tools if is_identified(state) else finder)}

    async def confirm(state: MessagesState) -> dict[str, Any]:
        reply: Any = state["messages"][-1]
        changes = [call for call in reply.tool_calls if call["name"] in tools.changing]
        lines = [f"- {call['name']} {json.dumps(call['args'])}" for call in changes]
        # With the same id, it takes the place of the reply that made the calls.
        return {"messages": [AIMessage("\n".join([PROPOSAL, *lines]), id=reply.id)]}

    async def act(state: MessagesState) -> dict[str, Any]:
        agreed = AIMessage("", tool_calls=proposed(state["messages"][-2].text))
        return {"messages": [agreed, *await run_calls(agreed, tools)]}

    async def resume(state: MessagesState) -> Literal["identify", "look_up", "act"]:
        *earlier, reply = state["messages"]
        waiting = earlier and proposed(earlier[-1].text) and is_identified(state)
        if waiting and (await ask_yes_no(model, AGREES(reply=reply.text))).yes:
            return "act"
        return await after_tools(state)

    async def after_tools(state: MessagesState) -> Literal["identify", "look_up"]:
        return "look_up" if is_identified(state) else "identify"

    async def after_identify(state: MessagesState) -> Literal["tools", "__end__"]:
        reply: Any = state["messages"][-1]
        return "tools" if reply.tool_calls or reply.invalid_tool_calls else "__end__"

    async def after_look_up(state: MessagesState) -> Literal["tools", "confirm", "__end__"]:
        reply: Any = state["messages"][-1]
        changes = any(call["name"] in tools.changing for call in reply.tool_calls)
        return "confirm" if changes else await after_identify(state)

    graph = StateGraph(MessagesState)
    graph.add_node(identify)
    graph.add_node(look_up)
    graph.add_node("tools", call_tools)
    graph.add_node(confirm)
    graph.add_node(act)
    graph.add_conditional_edges(START, resume)
    graph.add_conditional_edges("identify", after_identify)
    graph.add_conditional_edges("look_up", after_look_up)
    graph.add_conditional_edges("tools", after_tools)
    graph.add_edge("confirm", END)
    graph.add_edge("act", "look_up")
    return graph.compile()
