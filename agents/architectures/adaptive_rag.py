"""Self-RAG with a router at the door. One cheap call decides whether the question belongs to the index
or to the web, which saves retrieving and grading documents that cannot help.
"""

from typing import Any, Literal

from langchain_core.language_models import BaseChatModel
from langgraph.graph import START

from bakeoff.agents.architectures import Graph, self_rag
from bakeoff.agents.architectures.self_rag import State
from bakeoff.agents.models.replies import ask_choice
from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.events import Routed
from bakeoff.agents.runtime.prompts import Prompt
from bakeoff.agents.tools.rag.toolbox import RagTools

ROUTE = Prompt(
    "route",
    "The index covers $subject. The web covers everything else.\n\nQuestion: $question\n\n"
    'Where should the answer be looked for? Reply in JSON: {"choice": "index"} or {"choice": "web"}.',
)
PROMPTS = (ROUTE, *self_rag.PROMPTS)


def build(model: BaseChatModel, tools: RagTools) -> Graph:
    async def route_question(state: State) -> dict[str, Any]:
        prompt = ROUTE(subject=tools.subject, question=state["question"])
        route = await ask_choice(model, prompt, ["index", "web"])
        current().record(Routed(route))
        # An unreadable reply goes to the index, from where grading can still reach the web.
        return {"needs_web": route == "web"}

    async def after_routing(state: State) -> Literal["web_search", "retrieve_documents"]:
        return "web_search" if state["needs_web"] else "retrieve_documents"

    graph = self_rag.wire(model, tools)
    graph.add_node(route_question)
    graph.add_edge(START, "route_question")
    graph.add_conditional_edges("route_question", after_routing)
    return graph.compile()
