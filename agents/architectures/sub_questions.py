"""Split the question into simpler ones, answer them all at once with corrective RAG, then combine the
answers. It helps when no single search finds everything that the question needs.
"""

from functools import partial
from typing import Any, Literal, TypedDict

from langchain_core.language_models import BaseChatModel
from langgraph.graph import END, START, StateGraph

from bakeoff.agents.architectures import Graph
from bakeoff.agents.models.replies import ask_list
from bakeoff.agents.runtime.context import current, together
from bakeoff.agents.runtime.events import Passage
from bakeoff.agents.runtime.prompts import Prompt
from bakeoff.agents.tools.rag.contextual import SITUATE
from bakeoff.agents.tools.rag.toolbox import GENERATE, GRADE, HYDE, RagTools
from bakeoff.agents.tools.replying import with_files, write_reply

MAX_PARTS = 3
SPLIT = Prompt(
    "split",
    "Split the question into at most $most simple questions that each stand alone. Leave a simple question "
    'as it is. Reply in JSON: {"questions": ["..."]}.\n\nQuestion: $question',
)
COMBINE = Prompt("combine", "Findings:\n$findings\n\nUse the findings. $task\n\nQuestion: $question")
PROMPTS = (SPLIT, HYDE, SITUATE, GRADE, GENERATE, COMBINE)


class State(TypedDict):
    question: str
    parts: list[str]
    # Each of these has one entry for each part.
    documents: list[list[Passage]]
    needs_web: list[bool]
    findings: list[str]
    answer: str


def build(model: BaseChatModel, tools: RagTools) -> Graph:
    async def split_question(state: State) -> dict[str, Any]:
        affordable = (
            n for n in range(MAX_PARTS, 1, -1) if current().can_afford(n * tools.calls_per_round + 2)
        )
        most = next(affordable, 1)
        parts = await ask_list(model, SPLIT(most=most, question=state["question"]), "questions", most)
        return {"parts": parts or [state["question"]]}

    async def retrieve_documents(state: State) -> dict[str, Any]:
        return {"documents": await together(map(tools.retrieve, state["parts"]))}

    async def grade_documents(state: State) -> dict[str, Any]:
        graded = await together(map(tools.grade, state["parts"], state["documents"]))
        return {"documents": [kept for kept, _ in graded], "needs_web": [needed for _, needed in graded]}

    async def web_search(state: State) -> dict[str, Any]:
        async def top_up(part: str, documents: list[Passage], needed: bool) -> list[Passage]:
            return documents + await tools.search_web(part) if needed else documents

        return {
            "documents": await together(map(top_up, state["parts"], state["documents"], state["needs_web"]))
        }

    async def generate_answer(state: State) -> dict[str, Any]:
        find = partial(tools.generate, final=False)
        return {"findings": await together(map(find, state["parts"], state["documents"]))}

    async def combine_answers(state: State) -> dict[str, Any]:
        findings = "\n".join(map("{} {}".format, state["parts"], state["findings"]))
        prompt = COMBINE.final(findings=findings, task=tools.task, question=state["question"])
        return {"answer": (await write_reply(model, [with_files(prompt)])).text}

    async def after_grading(state: State) -> Literal["web_search", "generate_answer"]:
        return "web_search" if any(state["needs_web"]) else "generate_answer"

    graph = StateGraph(State)
    graph.add_sequence([split_question, retrieve_documents, grade_documents])
    graph.add_sequence([web_search, generate_answer, combine_answers])
    graph.add_edge(START, "split_question")
    graph.add_conditional_edges("grade_documents", after_grading)
    graph.add_edge("combine_answers", END)
    return graph.compile()
