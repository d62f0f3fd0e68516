"""The path is fixed and the model makes one kind of decision: is this document relevant? If the index
has nothing useful, the graph corrects itself by searching the web. It needs no tool calling.
"""

from typing import Any, Literal, TypedDict

from langchain_core.language_models import BaseChatModel
from langgraph.graph import END, START, StateGraph

from bakeoff.agents.architectures import Graph
from bakeoff.agents.runtime.events import Passage
from bakeoff.agents.tools.rag.contextual import SITUATE
from bakeoff.agents.tools.rag.toolbox import GENERATE, GRADE, HYDE, RagTools

PROMPTS = (HYDE, SITUATE, GRADE, GENERATE)


class State(TypedDict):
    question: str
    documents: list[Passage]
    needs_web: bool
    answer: str


def build(model: BaseChatModel, tools: RagTools) -> Graph:
    async def retrieve_documents(state: State) -> dict[str, Any]:
        return {"documents": await tools.retrieve(state["question"])}

    async def grade_documents(state: State) -> dict[str, Any]:
        relevant, needs_web = await tools.grade(state["question"], state["documents"])
        return {"documents": relevant, "needs_web": needs_web}

    async def web_search(state: State) -> dict[str, Any]:
        return {"documents": state["documents"] + await tools.search_web(state["question"])}

    async def generate_answer(state: State) -> dict[str, Any]:
        return {"answer": await tools.generate(state["question"], state["documents"])}

    async def after_grading(state: State) -> Literal["web_search", "generate_answer"]:
        return "web_search" if state["needs_web"] else "generate_answer"

    graph = StateGraph(State)
    for node in (retrieve_documents, grade_documents, web_search, generate_answer):
        graph.add_node(node)
    graph.add_edge(START, "retrieve_documents")
    graph.add_edge("retrieve_documents", "grade_documents")
    graph.add_conditional_edges("grade_documents", after_grading)
    graph.add_edge("web_search", "generate_answer")
    graph.add_edge("generate_answer", END)
    return graph.compile()
