"""Divide the tools among specialists. A supervisor, who has none, hands the request to one small ReAct
agent at a time, reads its report, and then hands over again or answers. No agent sees many tools, but every
handover costs model calls, and whatever a report leaves out is lost.
"""

from typing import Any, Literal

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import ToolMessage
from langgraph.graph import END, START, MessagesState, StateGraph

from bakeoff.agents.architectures import Graph, react
from bakeoff.agents.models.replies import after_thinking, ask_choice
from bakeoff.agents.runtime.attachments import files_in, user_message
from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.events import Routed
from bakeoff.agents.runtime.prompts import Prompt
from bakeoff.agents.tools.catalogue.toolbox import CatalogueTools
from bakeoff.agents.tools.replying import with_files, write_reply

MAX_HANDOVERS = 4

HAND_OVER = Prompt(
    "hand_over",
    "Specialists and their tools:\n$teams\n\nRequest: $question\n\nReports so far:\n$reports\n\n"
    "Which specialist should work next? Choose finish if the reports settle the request, or if none can help. "
    'Reply in JSON: {"choice": "name"}.',
)
BRIEF = Prompt(
    "specialist",
    "$question\n\nDo the part of this that your tools can, and report the facts. Reports so far:\n$reports",
)
CONCLUDE = Prompt("conclude", "Reports from your specialists:\n$reports\n\n$task\n\nRequest: $question")
PROMPTS = (HAND_OVER, BRIEF, CONCLUDE, react.SYSTEM)


class State(MessagesState):
    question: str
    team: str | None
    reports: list[str]


def reports(state: State) -> str:
    return "\n".join(state.get("reports", [])) or "(none)"


def build(model: BaseChatModel, tools: CatalogueTools) -> Graph:
    async def hand_over(state: State) -> dict[str, Any]:
        teams = "\n".join(f"{team}: {', '.join(names)}" for team, names in tools.teams().items())
        prompt = HAND_OVER(teams=teams, question=state["question"], reports=reports(state))
        team = await ask_choice(model, prompt, [*tools.teams(), "finish"])
        current().record(Routed(team, tuple(tools.teams().get(team or "", ()))))
        return {"team": team}

    async def specialist(state: State) -> dict[str, Any]:
        agent = react.build(model, tools.only(tools.teams()[str(state["team"])]), final=False)
        *earlier, request = state["messages"]
        brief = user_message(BRIEF(question=request.text, reports=reports(state)), files_in([request]))
        last = (await agent.ainvoke({"messages": [*earlier, brief]}))["messages"][-1]
        if isinstance(last, ToolMessage):
            # In a single-step case, the call itself is the reply.
            return {"messages": [last]}
        return {"reports": [*state.get("reports", []), f"{state['team']}: {after_thinking(last.text)}"]}

    async def generate_answer(state: State) -> dict[str, Any]:
        prompt = CONCLUDE.final(reports=reports(state), task=tools.task, question=state["question"])
        return {"messages": [await write_reply(model, [with_files(prompt)])]}

    async def after_hand_over(state: State) -> Literal["specialist", "generate_answer"]:
        return "generate_answer" if state["team"] in ("finish", None) else "specialist"

    async def after_specialist(state: State) -> Literal["hand_over", "generate_answer", "__end__"]:
        if isinstance(state["messages"][-1], ToolMessage):
            return "__end__"
        return "hand_over" if len(state["reports"]) < MAX_HANDOVERS else "generate_answer"

    graph = StateGraph(State)
    for node in (hand_over, specialist, generate_answer):
        graph.add_node(node)
    graph.add_edge(START, "hand_over")
    graph.add_conditional_edges("hand_over", after_hand_over)
    graph.add_conditional_edges("specialist", after_specialist)
    graph.add_edge("generate_answer", END)
    return graph.compile()
