"""How a needles suite is run: each case's text is handed over whole, or indexed."""

from collections.abc import Callable

from bakeoff.agents.models.providers import PROVIDERS
from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.events import Passage
from bakeoff.agents.tools.rag.passages import CHARACTERS_A_TOKEN, Retrieval
from bakeoff.agents.tools.rag.retrieval import Retriever
from bakeoff.agents.tools.rag.toolbox import RagTools
from bakeoff.agents.tools.rag.web import offline_search
from bakeoff.agents.tools.toolbox import Toolbox
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.tasks.harness import CellSetup
from bakeoff.evals.tasks.needles.haystack import SOURCE, haystack
from bakeoff.evals.tasks.rag.harness import RagHarness


class NeedlesHarness(RagHarness):
    def check(self, suite: Suite, plan: Plan, options: Retrieval) -> list[str]:
        if options.parent:
            raise InputError(
                "The option parent would pass on the whole text. To read it all, use closed_book."
            )
        return super().check(suite, plan, options)

    def conditions(self, suite: Suite, plan: Plan) -> list[str]:
        said = [
            "closed_book, like any agent that takes no tools, is handed the whole text. The others search it.",
            f"A length counts {CHARACTERS_A_TOKEN} characters as a token.",
        ]
        for model in plan.models:
            provider = PROVIDERS.get(model.provider)
            context = plan.settings_of(model).context_tokens
            beyond = [length for length in suite.details["lengths"] if length >= context]
            if beyond and provider and "context_tokens" in provider.takes and not model.endswith("cloud"):
                said.append(
                    f"Texts from {beyond[0]:,} tokens are beyond the context of {model}, which is set to "
                    f"{context:,}, and reading them whole scores 0. Its setting context_tokens raises that."
                )
        return said

    def handed(self, suite: Suite, case: Case) -> list[Passage]:
        return [Passage(SOURCE, _text(suite, case))]

    async def make_tools(self, setup: CellSetup) -> Callable[[Case], Toolbox]:
        suite = setup.suite
        no_web = await offline_search({}, setup.resources)
        tools = {}
        for case in suite.cases:
            texts = {SOURCE: _text(suite, case)} if setup.uses_tools else {}
            retriever = await Retriever.open(texts, setup.options, setup.resources)
            tools[case.id] = RagTools(setup.model, retriever, no_web, setup.plan.web_rule, suite.subject)
        return lambda case: tools[case.id]


def _text(suite: Suite, case: Case) -> str:
    """A case's long text. The usual filler is kept apart from the documents, which are the user's to change."""
    return haystack(suite.corpus or suite.details["filler"], case)
