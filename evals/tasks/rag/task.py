"""Questions answered from documents, or from the web when the documents cannot."""

import unicodedata
from pathlib import PurePosixPath

from bakeoff.agents.runtime.events import Graded, Retrieved, SearchedWeb
from bakeoff.agents.tools.rag.passages import Retrieval
from bakeoff.evals.datasets.formats.documents import SHEET_SUFFIXES, read_documents
from bakeoff.evals.datasets.questions.reading import read_questions
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.records.trial import Trial
from bakeoff.evals.records.validation import validated
from bakeoff.evals.scoring.evidence import used_own_tools
from bakeoff.evals.scoring.objects import reference_objects
from bakeoff.evals.scoring.scorer import Scorer
from bakeoff.evals.tasks.rag.paths import RULE, Procedure
from bakeoff.evals.tasks.rag.scorers import SCORERS
from bakeoff.evals.tasks.task_type import Source, TaskType

WRONG_LABEL = "wrong label"
WRONG_FIELDS = "wrong fields"
NO_SEARCH_SEEN = "no search was seen"


class Rag(TaskType):
    name = "rag"
    table = "retrieval"
    options_model = Retrieval
    default_architectures: tuple[str, ...] = ("react", "corrective_rag")
    rule = RULE
    steps: tuple[str, ...] = ("retrieve_documents", "grade_documents", "web_search", "generate_answer")
    harness_class = "bakeoff.evals.tasks.rag.harness:RagHarness"
    scorers: tuple[type[Scorer], ...] = (Procedure, *SCORERS)
    last_cause = "right context, wrong answer"
    causes_if_wrong: tuple[str, ...] = (WRONG_LABEL, WRONG_FIELDS, NO_SEARCH_SEEN)
    blamed_steps = {
        "retrieval missed the source": ("retrieve_documents", "web_search"),
        "the grader dropped the source": ("grade_documents",),
        "wrong route": ("grade_documents",),
    }
    has_documents = True
    searches_web = True

    def read(self, source: Source) -> Suite:
        validated(Retrieval, source.table, f"{source.toml} [retrieval]")
        questions = read_questions(source.questions, source.columns, self.columns)
        corpus, skipped = read_documents(source.corpus)
        web, skipped_web = read_documents(source.web)
        keys = _answer_keys(corpus, questions.cases)
        corpus = {name: text for name, text in ({**corpus, **questions.passages}).items() if name not in keys}
        cases, unknown = _resolve_sources(questions.cases, [*web, *corpus])
        warnings = [*questions.warnings, *skipped, *skipped_web]
        warnings += [
            f"{name} holds the suite's own questions, and is not indexed. Save it as text if it should be."
            for name in keys
        ]
        if unknown:
            shown = ", ".join(unknown[:5])
            warnings.append(f"{len(unknown)} sources match no one document and are not measured: {shown}.")
        return Suite(
            name=source.name,
            subject="the user's own documents",
            cases=cases,
            trajectory=RULE,
            options=source.table,
            corpus=corpus,
            web=web,
            warnings=tuple(warnings),
        )

    def cause(self, suite: Suite, case: Case, trial: Trial) -> str:
        retrievals = trial.events(Retrieved)
        searches = trial.events(SearchedWeb)
        wanted = set(case.sources)
        if not (suite.corpus or case.route or case.paths) and (suite.labels or reference_objects(case)):
            return WRONG_LABEL if suite.labels else WRONG_FIELDS
        if wanted and not (retrievals or searches) and used_own_tools(trial):
            # It may have searched by its own means, or not at all, so nothing shows that it had the right context.
            return NO_SEARCH_SEEN
        if case.route == "web" and retrievals and not searches:
            return "wrong route"
        if case.route == "index" and searches and not retrievals:
            return "wrong route"
        if retrievals and wanted & suite.corpus.keys():
            if not wanted & {passage.source for event in retrievals for passage in event.passages}:
                return "retrieval missed the source"
            grades = trial.events(Graded)
            if grades and not wanted & {grade.source for grade in grades if grade.decision}:
                return "the grader dropped the source"
        offline_hits = {passage.source for event in searches for passage in event.passages} & suite.web.keys()
        if offline_hits and wanted & suite.web.keys() and not wanted & offline_hits:
            return "retrieval missed the source"
        return "wrong route" if case.route == "index" and searches else ""


def _answer_keys(documents: dict[str, str], cases: tuple[Case, ...]) -> list[str]:
    """Tables with most of the questions in them, as when the questions file lies among the documents."""
    asked = [" ".join(case.question.partition("\n")[0].split()) for case in cases[:50]]
    return [
        name
        for name, text in documents.items()
        if name.lower().endswith(SHEET_SUFFIXES) and sum(each in text for each in asked) > len(asked) / 2
    ]


def _resolve_sources(cases: tuple[Case, ...], documents: list[str]) -> tuple[tuple[Case, ...], list[str]]:
    """Match each source to a document, though its folder, extension or case may differ. Also list the unknown."""
    spellings: dict[str, set[str]] = {}
    for name in documents:
        for spelling in (name, PurePosixPath(name).name, PurePosixPath(name).stem):
            spellings.setdefault(spelling.casefold(), set()).add(name)
    exact = set(documents)
    unknown = set()

    def resolve(source: str) -> str:
        typed = (
            unicodedata.normalize("NFC", source)
            .replace("\\", "/")
            .removeprefix("corpus/")
            .removeprefix("web/")
        )
        found = {typed} if typed in exact else spellings.get(typed.casefold(), set())
        if len(found) == 1:
            return next(iter(found))
        unknown.add(source)
        return source

    resolved = tuple(case.model_copy(update={"sources": tuple(map(resolve, case.sources))}) for case in cases)
    return resolved, sorted(unknown)
