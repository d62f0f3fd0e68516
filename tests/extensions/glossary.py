"""A kind whose one file of `term: meaning` lines is both its questions and its documents."""

from bakeoff.agents.tools.rag.passages import Retrieval
from bakeoff.agents.tools.rag.retrieval import Retriever
from bakeoff.agents.tools.rag.toolbox import RagTools
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.tasks.harness import Harness
from bakeoff.evals.tasks.task_type import Picture, TaskType


class GlossaryHarness(Harness):
    toolbox = RagTools

    async def make_tools(self, setup):
        retriever = await Retriever.open(setup.suite.corpus, setup.options, setup.resources)
        tools = RagTools(setup.model, retriever, retriever.search, setup.plan.web_rule, "terms")
        return lambda case: tools


class Glossary(TaskType):
    name = table = "glossary"
    options_model = Retrieval
    harness_class = f"{__name__}:GlossaryHarness"
    default_architectures = ("corrective_rag",)

    def recognises(self, questions):
        return questions.suffix == ".terms"

    def read(self, source):
        terms = dict(line.split(": ") for line in source.questions.read_text().splitlines())
        return Suite(
            name=source.name,
            kind=self.name,
            cases=[Case(id=term, question=f"What of the {term}?", answers=[terms[term]]) for term in terms],
            corpus={term: f"The {term}: {meaning}" for term, meaning in terms.items()},
            options={"retriever": "bm25"},
        )

    def pictures(self, suite):
        def points(case, score):
            return [("Terms", case.id[0], score.value)]

        initials = tuple(sorted({case.id[0] for case in suite.cases}))
        return [Picture("By initial", "Right answers.", "answer", ("Terms",), initials, points)]
