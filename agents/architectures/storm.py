"""Plan a report before writing it. Outline it, let several kinds of reader each ask about every section,
search for all their questions at once, then write each section from what was found, with citations.
Different readers ask different things, so it finds documents that one search would miss.
"""

from itertools import chain
from typing import Any, TypedDict

from langchain_core.language_models import BaseChatModel
from langgraph.graph import END, START, StateGraph

from bakeoff.agents.architectures import Graph
from bakeoff.agents.models.replies import ask_list
from bakeoff.agents.runtime.context import current, together
from bakeoff.agents.runtime.events import Passage
from bakeoff.agents.runtime.prompts import Prompt
from bakeoff.agents.tools.rag.contextual import SITUATE
from bakeoff.agents.tools.rag.reports import WRITE, ReportTools
from bakeoff.agents.tools.rag.toolbox import HYDE

MAX_SIZE = 3
OUTLINE = Prompt(
    "outline", '$topic\n\nFirst give at most $most short section headings, in JSON: {"headings": ["..."]}.'
)
VIEWPOINTS = Prompt(
    "viewpoints",
    '$topic\n\nName $most kinds of reader who would want different things of it, in JSON: {"readers": ["..."]}.',
)
ASK = Prompt(
    "ask",
    "$topic\n\nSections: $headings\n\nYou are this reader: $reader. "
    'Ask one short question for each section, in order, in JSON: {"questions": ["..."]}.',
)
SECTION = Prompt("section", "$topic Write only one paragraph of it, on: $heading")
PROMPTS = (OUTLINE, VIEWPOINTS, ASK, HYDE, SITUATE, SECTION, WRITE)


class State(TypedDict):
    question: str
    # The most sections, and the most readers.
    size: int
    headings: list[str]
    readers: list[str]
    # Each of these has one entry for each section.
    questions: list[list[str]]
    documents: list[list[Passage]]
    answer: str


def build(model: BaseChatModel, tools: ReportTools) -> Graph:
    def fits_the_budget(size: int) -> bool:
        return current().can_afford(2 + 2 * size + size * size * tools.calls_per_search)

    async def write_outline(state: State) -> dict[str, Any]:
        size = next(filter(fits_the_budget, range(MAX_SIZE, 1, -1)), 1)
        headings = await ask_list(model, OUTLINE(topic=state["question"], most=size), "headings", size)
        return {"size": size, "headings": headings or ["Overview"]}

    async def choose_viewpoints(state: State) -> dict[str, Any]:
        prompt = VIEWPOINTS(topic=state["question"], most=state["size"])
        return {"readers": await ask_list(model, prompt, "readers", state["size"]) or ["a newcomer"]}

    async def ask_questions(state: State) -> dict[str, Any]:
        topic = state["question"]
        headings = state["headings"]

        async def ask_as(reader: str) -> list[str]:
            prompt = ASK(topic=topic, headings="; ".join(headings), reader=reader)
            asked = await ask_list(model, prompt, "questions", len(headings))
            return asked + [f"{topic} {heading}" for heading in headings[len(asked) :]]

        by_reader = await together(map(ask_as, state["readers"]))
        return {"questions": [list(dict.fromkeys(asked)) for asked in zip(*by_reader, strict=True)]}

    async def retrieve_documents(state: State) -> dict[str, Any]:
        async def research(questions: list[str]) -> list[Passage]:
            found = await together(map(tools.retrieve, questions))
            return list(dict.fromkeys(chain(*found)))

        return {"documents": await together(map(research, state["questions"]))}

    async def write_sections(state: State) -> dict[str, Any]:
        async def write(heading: str, documents: list[Passage]) -> str:
            text = await tools.generate(SECTION(topic=state["question"], heading=heading), documents)
            return text and f"## {heading}\n\n{text}"

        sections = await together(map(write, state["headings"], state["documents"]))
        return {"answer": "\n\n".join(filter(None, sections))}

    graph = StateGraph(State)
    graph.add_sequence([write_outline, choose_viewpoints, ask_questions, retrieve_documents, write_sections])
    graph.add_edge(START, "write_outline")
    graph.add_edge("write_sections", END)
    return graph.compile()
