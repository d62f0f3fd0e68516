"""Corrective RAG that also doubts its own answer. Is it supported by the documents? If not, write it
again. Does it address the question? If not, rewrite the query and start over. When the retries or the
budget run out, the last answer stands.
"""

from typing import Any, Literal, NotRequired, TypedDict

from langchain_core.language_models import BaseChatModel
from langgraph.graph import START, StateGraph

from bakeoff.agents.architectures import Graph
from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.events import Passage
from bakeoff.agents.tools.rag import checks
from bakeoff.agents.tools.rag.contextual import SITUATE
from bakeoff.agents.tools.rag.toolbox import GENERATE, GRADE, HYDE, RagTools

MAX_DRAFTS = 3
PROMPTS = (HYDE, SITUATE, GRADE, GENERATE, checks.GROUNDED, checks.USEFUL, checks.REWRITE)


class State(TypedDict):
    question: str
    query: NotRequired[str]
    documents: NotRequired[list[Passage]]
    needs_web: bool
    answer: str
    drafts: NotRequired[int]
    passed: bool


def build(model: BaseChatModel, tools: RagTools) -> Graph:
    return wire(model, tools).add_edge(START, "retrieve_documents").compile()


def wire(model: BaseChatModel, tools: RagTools) -> StateGraph[State]:
    """Everything but the way in, which adaptive_rag chooses differently."""

    async def retrieve_documents(state: State) -> dict[str, Any]:
        return {"documents": await tools.retrieve(state.get("query", state["question"]))}

    async def grade_documents(state: State) -> dict[str, Any]:
        relevant, needs_web = await tools.grade(state["question"], state["documents"])
        return {"documents": relevant, "needs_web": needs_web}

    async def web_search(state: State) -> dict[str, Any]:
        found = await tools.search_web(state.get("query", state["question"]))
        return {"documents": state.get("documents", []) + found}

    async def generate_answer(state: State) -> dict[str, Any]:
        answer = await tools.generate(state["question"], state["documents"])
        return {"answer": answer, "drafts": state.get("drafts", 0) + 1}

    async def check_grounding(state: State) -> dict[str, Any]:
        return {"passed": await checks.is_grounded(model, state["answer"], state["documents"])}

    async def check_answer(state: State) -> dict[str, Any]:
        return {"passed": await checks.is_useful(model, state["answer"], state["question"])}

    async def rewrite_query(state: State) -> dict[str, Any]:
        return {"query": await checks.rewrite(model, state.get("query", state["question"]))}

    def can_retry(state: State, calls: int) -> bool:
        return state["drafts"] < MAX_DRAFTS and current().can_afford(calls)

    async def after_grading(state: State) -> Literal["web_search", "generate_answer"]:
        return "web_search" if state["needs_web"] else "generate_answer"

    async def after_grounding(state: State) -> Literal["check_answer", "generate_answer", "__end__"]:
        if state["passed"]:
            return "check_answer"
        return "generate_answer" if can_retry(state, 1) else "__end__"

    async def after_checking(state: State) -> Literal["rewrite_query", "__end__"]:
        retry = not state["passed"] and can_retry(state, 1 + tools.calls_per_round)
        return "rewrite_query" if retry else "__end__"

    graph = StateGraph(State)
    graph.add_sequence([rewrite_query, retrieve_documents, grade_documents])
    graph.add_sequence([web_search, generate_answer, check_grounding])
    graph.add_node(check_answer)
    graph.add_conditional_edges("grade_documents", after_grading)
    graph.add_conditional_edges("check_grounding", after_grounding)
    graph.add_conditional_edges("check_answer", after_checking)
    return graph
