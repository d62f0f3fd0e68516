"""A LangGraph graph as an Agent."""

from dataclasses import dataclass
from uuid import uuid4

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphRecursionError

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
        config: RunnableConfig = {"recursion_limit": steps, "configurable": {"thread_id": uuid4().hex}}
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
        return Reply(text, from_tool=isinstance(last, ToolMessage))


def _text(answer: object) -> str:
    """0 and False are answers."""
    if isinstance(answer, BaseMessage):
        return answer.text
    return "" if answer is None or (isinstance(answer, list | dict) and not answer) else str(answer)


def as_agent(built: Graph | Agent) -> Agent:
    return built if isinstance(built, Agent) else GraphAgent(built)
