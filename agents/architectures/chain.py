"""Retrieve, then generate, with no decision anywhere. It is the fastest way to use documents, and it
has no way to notice when they are the wrong ones.
"""

from typing import Any, TypedDict

from langchain_core.language_models import BaseChatModel
from langgraph.graph import END, START, StateGraph

from bakeoff.agents.architectures import Graph
from bakeoff.agents.runtime.events import Passage
from bakeoff.agents.tools.rag.contextual import SITUATE
from bakeoff.agents.tools.rag.toolbox import GENERATE, HYDE, RagTools

PROMPTS = (HYDE, SITUATE, GENERATE)


class State(TypedDict):
    question: str
    documents: list[Passage]
    answer: str


def build(model: BaseChatModel, tools: RagTools) -> Graph:
    async def retrieve_documents(state: State) -> dict[str, Any]:
        return {"documents": await tools.retrieve(state["question"])}

    async def generate_answer(state: State) -> dict[str, Any]:
        return {"answer": await tools.generate(state["question"], state["documents"])}

    graph = StateGraph(State)
    graph.add_sequence([retrieve_documents, generate_answer])
    graph.add_edge(START, "retrieve_documents")
    graph.add_edge("generate_answer", END)
    return graph.compile()
