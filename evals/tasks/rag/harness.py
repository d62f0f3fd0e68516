"""How a suite of documents is run: its retriever and its web search."""

from collections.abc import Callable

from bakeoff.agents.models.spec import ModelRef
from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.tools.rag.passages import Retrieval
from bakeoff.agents.tools.rag.reranking import require_reranking
from bakeoff.agents.tools.rag.retrieval import Retriever
from bakeoff.agents.tools.rag.toolbox import RagTools
from bakeoff.agents.tools.rag.web import offline_search, tavily_search
from bakeoff.agents.tools.toolbox import Toolbox
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.scoring.objects import reference_objects
from bakeoff.evals.tasks.harness import CellSetup, Harness


class RagHarness(Harness):
    toolbox: type[RagTools] = RagTools

    def check(self, suite: Suite, plan: Plan, options: Retrieval) -> list[str]:
        if options.reranker:
            require_reranking()
        embeds = options.embedder != "local" and options.retriever != "bm25"
        if embeds and ModelRef.stored(options.embedder).provider in ("embedded", "fireworks"):
            raise InputError(f"'{options.embedder}' cannot embed. Use local, ollama:NAME or openai:NAME.")
        if embeds and ModelRef.parse(options.embedder).own:
            raise InputError(f"An embedder takes no settings. Leave them out of '{options.embedder}'.")
        return [name for name in (options.context_model, options.embedder if embeds else "") if name]

    def unread_options(self, architecture: str, options: Retrieval) -> dict[str, str]:
        unread = {"embedder": "bm25 embeds nothing"} if options.retriever == "bm25" else {}
        return unread | super().unread_options(architecture, options)

    def unsent_prompts(self, options: Retrieval) -> dict[str, str]:
        switches = {"hyde": "hyde", "situate": "context_model"}
        return {
            prompt: f"the option {option} is not set"
            for prompt, option in switches.items()
            if not getattr(options, option)
        }

    def conditions(self, suite: Suite, plan: Plan) -> list[str]:
        said = [] if plan.judge_prompt else _how_scored(suite)
        bundled = any(not plan.variant(label).architecture.is_custom for label in plan.architectures)
        if bundled and (inputs := sorted({name for case in suite.cases for name in case.inputs})):
            said.append(f"Bundled architectures do not see the questions' inputs: {', '.join(inputs[:5])}.")
        said += [] if suite.corpus else ["The suite has no documents, so retrieval finds nothing."]
        if plan.web == "tavily":
            return [*said, "Web search is live, through Tavily."]
        return [
            *said,
            f"Web search is offline: it looks through the suite's own web pages ({len(suite.web)}).",
        ]

    async def make_tools(self, setup: CellSetup) -> Callable[[Case], Toolbox]:
        suite = setup.suite
        resources = setup.resources
        if setup.plan.web == "tavily":
            web = await resources.once("web", lambda: tavily_search(setup.searches, resources))
        else:
            web = await resources.once("web", lambda: offline_search(suite.web, resources))
        retriever = await Retriever.open(suite.corpus, setup.options, resources)
        tools = self.toolbox(setup.model, retriever, web, setup.plan.web_rule, suite.subject)
        return lambda case: tools


def _how_scored(suite: Suite) -> list[str]:
    labels = f"The references are {len(suite.labels)} labels. A reply must name the right one, and no other."
    objects = "References that are JSON objects are compared field by field."
    return [
        *([labels] if suite.labels else []),
        *([objects] if any(map(reference_objects, suite.cases)) else []),
    ]
