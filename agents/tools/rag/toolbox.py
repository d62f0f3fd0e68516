"""The four steps of retrieval-augmented answering. Every architecture uses these same ones."""

from collections.abc import Sequence
from typing import ClassVar, Literal

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool, tool

from bakeoff.agents.models.replies import YES_OR_NO, after_thinking, ask_yes_no
from bakeoff.agents.runtime.context import current, together
from bakeoff.agents.runtime.events import Graded, Passage, Retrieved, SearchedWeb, WroteFrom
from bakeoff.agents.runtime.prompts import USUAL_TASK, Prompt
from bakeoff.agents.tools.rag.contextual import SITUATE
from bakeoff.agents.tools.rag.passages import numbered
from bakeoff.agents.tools.rag.retrieval import Index
from bakeoff.agents.tools.rag.web import QueryRefused, Search
from bakeoff.agents.tools.replying import with_files, write_reply
from bakeoff.agents.tools.toolbox import Toolbox

WebRule = Literal["none_relevant", "any_irrelevant"]

TASK = USUAL_TASK
# A small model turns on this wording. Measure any change with tests/benchmarks/grader.py.
GRADE = Prompt(
    "grade",
    "Document:\n$document\n\nQuestion: $question\n\n"
    f"Does the document discuss what the question asks? {YES_OR_NO}",
)
GENERATE = Prompt("generate", f"Documents:\n$documents\n\nUse the documents. {TASK}\n\nQuestion: $question")
HYDE = Prompt(
    "hyde", "Write two sentences of a document that would answer this question.\n\nQuestion: $question"
)
PROCEDURE = Prompt(
    "procedure",
    "First call retrieve_documents. Then call grade_documents. If $condition, call web_search. "
    "Then call generate_answer and reply with its answer.",
)
_CONDITIONS = {"none_relevant": "no document is relevant", "any_irrelevant": "any document is irrelevant"}


class RagTools(Toolbox):
    task = TASK
    generate_prompt = GENERATE
    prompts: ClassVar[tuple[Prompt, ...]] = (PROCEDURE, HYDE, SITUATE, GRADE, GENERATE)
    pausable = {"retrieve": ("retrieve_documents", list), "search_web": ("web_search", list)}

    def __init__(
        self, model: BaseChatModel, retriever: Index, web: Search, web_rule: WebRule, subject: str
    ) -> None:
        super().__init__(_as_tools(self, subject))
        self._model = model
        self._retriever = retriever
        self._web = web
        self._web_rule = web_rule
        self.subject = subject
        self.procedure = PROCEDURE(condition=_CONDITIONS[web_rule])
        # The most model calls that retrieving, grading and generating can take.
        self.calls_per_round = retriever.settings.hyde + retriever.settings.k + 1

    async def retrieve(self, query: str) -> list[Passage]:
        probe = query
        if self._retriever.settings.hyde:
            probe += "\n" + after_thinking((await self._model.ainvoke(HYDE(question=query))).text)
        found = await self._retriever.search(probe)
        current().record(Retrieved(query, tuple(found)))
        return found

    async def grade(self, question: str, documents: Sequence[Passage]) -> tuple[list[Passage], bool]:
        """The relevant documents, and whether the web is needed. An unreadable grade is not a yes."""
        if question == current().asked:
            # Shown the earlier turns too, a small grader refuses every document.
            question = current().question
        verdicts = await together(
            ask_yes_no(self._model, GRADE(document=document.text, question=question))
            for document in documents
        )
        relevant = []
        for document, verdict in zip(documents, verdicts, strict=True):
            current().record(Graded(document.source, verdict.yes))
            if verdict.yes:
                relevant.append(document)
        some_failed = self._web_rule == "any_irrelevant" and len(relevant) < len(documents)
        return relevant, not relevant or some_failed

    async def search_web(self, query: str, *, may_rephrase: bool = False) -> list[Passage]:
        """Search the web. A query that the service refuses finds nothing, or raises if the caller `may_rephrase` it."""
        try:
            found = await self._web(query)
        except QueryRefused:
            if may_rephrase:
                raise
            found = []
        current().record(SearchedWeb(query, tuple(found)))
        return found

    async def generate(self, question: str, documents: Sequence[Passage], *, final: bool = True) -> str:
        """Write an answer from the documents. The suite's instructions and schema bind only a `final` one."""
        current().record(WroteFrom(tuple(documents)))
        prompt = self.generate_prompt.final if final else self.generate_prompt
        asked = [with_files(prompt(documents=self.listed(documents), question=question))]
        reply = await (write_reply(self._model, asked) if final else self._model.ainvoke(asked))
        return after_thinking(reply.text)

    def listed(self, passages: Sequence[Passage]) -> str:
        """The passages as a model is shown them."""
        return numbered(passages)


def _as_tools(steps: RagTools, subject: str) -> list[BaseTool]:
    """The steps as tools. Documents pass between them in the trial's scratch space, so a model need not retype them."""

    def in_hand() -> list[Passage]:
        documents: list[Passage] = current().scratch.setdefault("documents", [])
        return documents

    def add(found: list[Passage]) -> str:
        new = [passage for passage in found if passage not in in_hand()]
        in_hand().extend(new)
        # Sending them again would only fill the context.
        return "Nothing new: you already have these documents." if found and not new else steps.listed(new)

    @tool(description=f"Search the document index, which covers {subject}.")
    async def retrieve_documents(query: str) -> str:
        return add(await steps.retrieve(_required(query)))

    @tool
    async def grade_documents() -> str:
        """Check the retrieved documents, and keep only those relevant to the question."""
        if "documents" not in current().scratch:
            raise ValueError("There is nothing to grade. Call retrieve_documents first.")
        graded = len(in_hand())
        in_hand()[:], _ = await steps.grade(current().asked, in_hand())
        return f"{len(in_hand())} of {graded} documents are relevant."

    @tool
    async def web_search(query: str) -> str:
        """Search the web."""
        return add(await steps.search_web(_required(query), may_rephrase=True))

    @tool
    async def generate_answer() -> str:
        """Write the answer to the question from the documents found so far."""
        return await steps.generate(current().asked, in_hand())

    return [retrieve_documents, grade_documents, web_search, generate_answer]


def _required(query: str) -> str:
    if not query.strip():
        raise ValueError("The query is empty.")
    return query
