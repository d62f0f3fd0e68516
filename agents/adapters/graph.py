"""A LangGraph graph as an Agent."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphRecursionError

from bakeoff.agents.adapters.answers import output_of, text_of
from bakeoff.agents.architectures import Graph
from bakeoff.agents.runtime.agent import Agent, Reply
from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.errors import Interrupted, LimitReached

# Bounds a loop that never calls a model, and so never runs out of budget.
STEPS_PER_CALL = 5
INTERRUPTED = "The graph stopped at an interrupt, to wait for a person, before it answered."


@dataclass(frozen=True)
class GraphAgent:
    graph: Graph

    async def reply(self, messages: list[BaseMessage]) -> Reply:
        steps = STEPS_PER_CALL * (current().max_calls or 100) + 10
        config: RunnableConfig = {
            "recursion_limit": steps,
            "configurable": {"thread_id": current().thread_id},
        }
        try:
            return await self._answer(messages, config)
        except GraphRecursionError:
            raise LimitReached(f"The graph was still looping after {steps} steps.") from None

    async def _answer(self, messages: list[BaseMessage], config: RunnableConfig) -> Reply:
        """Run the graph. It answers in its state's `answer`, or else with its last message, which may be a tool's."""
        state = await self.graph.ainvoke({"question": current().asked, "messages": messages}, config)
        last = (state.get("messages") or [None])[-1]
        text = text_of(state.get("answer"))
        if not text and isinstance(last, AIMessage | ToolMessage):
            text = last.text
        unfinished = not text or getattr(last, "tool_calls", None)
        if unfinished and (state.get("__interrupt__") or self.graph.interrupt_before_nodes):
            raise Interrupted(INTERRUPTED)
        output = output_of(state.get("answer"))
        return Reply(text, isinstance(last, ToolMessage), output=output, messages=added_messages(state))


def added_messages(state: Mapping[str, Any]) -> tuple[BaseMessage, ...]:
    """Those of a graph's messages that follow the user's latest."""
    messages = state.get("messages")
    for place, message in reversed(list(enumerate(messages if isinstance(messages, list) else ()))):
        if isinstance(message, HumanMessage) and message.text == current().question:
            return tuple(each for each in state["messages"][place + 1 :] if isinstance(each, BaseMessage))
    return ()


def as_agent(built: Graph | Agent) -> Agent:
    return built if isinstance(built, Agent) else GraphAgent(built)
