"""A LangGraph graph as an Agent."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphRecursionError

from bakeoff.agents.adapters.answers import output_of
from bakeoff.agents.architectures import Graph
from bakeoff.agents.runtime.agent import Agent, Reply
from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.errors import Interrupted, LimitReached

# Bounds a loop that never calls a model, and so never runs out of budget.
STEPS_PER_CALL = 5


@dataclass(frozen=True)
class GraphAgent:
    graph: Graph

    async def reply(self, messages: list[BaseMessage]) -> Reply:
        """A graph answers in its state's `answer`, or else with its last message, which may be a tool's."""
        steps = STEPS_PER_CALL * (current().max_calls or 100) + 10
        config: RunnableConfig = {
            "recursion_limit": steps,
            "configurable": {"thread_id": current().thread_id},
        }
        try:
            state = await self.graph.ainvoke({"question": current().asked, "messages": messages}, config)
        except GraphRecursionError:
            raise LimitReached(f"The graph was still looping after {steps} steps.") from None
        last = (state.get("messages") or [None])[-1]
        text = _text(state.get("answer"))
        if not text and isinstance(last, AIMessage | ToolMessage):
            text = last.text
        unfinished = not text or getattr(last, "tool_calls", None)
        if unfinished and (state.get("__interrupt__") or self.graph.interrupt_before_nodes):
            raise Interrupted("The graph stopped at an interrupt, to wait for a person, before it answered.")
        output = output_of(state.get("answer"))
        return Reply(text, isinstance(last, ToolMessage), output=output, messages=added_messages(state))


def added_messages(state: Mapping[str, Any]) -> tuple[BaseMessage, ...]:
    """Those of a graph's messages that follow the user's latest."""
    messages = state.get("messages")
    for place, message in reversed(list(enumerate(messages if isinstance(messages, list) else ()))):
        if isinstance(message, HumanMessage) and message.text == current().question:
            return tuple(each for each in state["messages"][place + 1 :] if isinstance(each, BaseMessage))
    return ()


def _text(answer: object) -> str:
    """0 and False are answers."""
    if isinstance(answer, BaseMessage):
        return answer.text
    return "" if answer is None or (isinstance(answer, list | dict) and not answer) else str(answer)


def as_agent(built: Graph | Agent) -> Agent:
    return built if isinstance(built, Agent) else GraphAgent(built)
