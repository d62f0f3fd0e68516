"""Invented facts hidden in a long text, which an agent either reads whole or retrieves from."""

from pathlib import Path
from typing import Any

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.events import Handed, Retrieved
from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.agents.tools.rag.passages import CHARACTERS_A_TOKEN, Retrieval
from bakeoff.evals.datasets.formats.documents import read_documents
from bakeoff.evals.records.locations import DATA
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.records.trial import Trial
from bakeoff.evals.records.validation import validated
from bakeoff.evals.tasks.needles.haystack import haystack, trimmed
from bakeoff.evals.tasks.needles.pictures import pictures
from bakeoff.evals.tasks.needles.recipe import Recipe, make_cases, needles_of
from bakeoff.evals.tasks.needles.scorers import NeedlesFound, NeedlesRetrieved, was_retrieved
from bakeoff.evals.tasks.rag.task import Rag
from bakeoff.evals.tasks.task_type import Lesson, Picture, Source, TracePanel

USUAL_FILLER = DATA / "workshop" / "corpus"
# Filler is kept up to this many times the longest text, which is enough for the texts to differ.
FILLER_KEPT = 4
MISSED = "retrieval missed a needle"
IDEA = """Do you still need RAG when a model can take the whole text? Invented facts, the needles, are hidden in
texts of several lengths. closed_book is handed each text whole, and chain retrieves from it.

Reading it all misses no passage, but costs more as the text grows, and a model may overlook what it was given.
Retrieval costs the same at any length, but finds only what resembles the question.

Results shows the share found by length and number of needles, and which positions were lost."""


class Needles(Rag):
    name = table = "needles"
    recipe = Recipe
    harness_class = "bakeoff.evals.tasks.needles.harness:NeedlesHarness"
    default_architectures = ("closed_book", "chain")
    scorers = (NeedlesFound, NeedlesRetrieved)
    second_score = NeedlesRetrieved.name
    last_cause = "it had the needles, and missed some"
    causes_if_wrong = (MISSED,)
    blamed_steps = {MISSED: ("retrieve_documents",)}
    searches_web = False

    def read(self, source: Source) -> Suite:
        where = f"{source.toml} [needles]"
        given = {name: value for name, value in source.table.items() if name in Retrieval.model_fields}
        recipe = validated(
            Recipe, {name: it for name, it in source.table.items() if name not in given}, where
        )
        options = _usual_options(recipe.needles[-1]) | given
        validated(Retrieval, options, where)
        documents, warnings = read_documents(source.corpus)
        if warnings and not documents:
            raise InputError(f"No document in {source.corpus} can be the filler. {warnings[0]}")
        longest = recipe.lengths[-1] * CHARACTERS_A_TOKEN
        filler = trimmed(documents or read_documents(USUAL_FILLER)[0], FILLER_KEPT * longest)
        size = sum(map(len, filler.values()))
        if not size:
            raise InputError(f"The documents in {source.corpus} have no text. Add others, or remove them.")
        if longest >= 2 * size:
            warnings.append(
                f"The longest text repeats the filler {longest // size:,} times, which makes its needles easier "
                "to spot. Add documents of your own."
            )
        return Suite(
            name=source.name,
            kind=self.name,
            subject="a long text",
            cases=tuple(make_cases(recipe, fingerprint(filler))),
            options=options,
            details=recipe.model_dump(mode="json") | ({} if documents else {"filler": filler}),
            corpus=filler if documents else {},
            warnings=tuple(warnings),
        )

    def write(self, suite: Suite, folder: Path) -> dict[str, Any]:
        # Left out, k follows the number of needles.
        usual = _usual_options(suite.details["needles"][-1])
        return {name: value for name, value in suite.options.items() if usual.get(name) != value}

    def fits_a_table(self, suite: Suite) -> bool:
        return False

    def takes_free_questions(self, suite: Suite) -> bool:
        return False

    def trace_panels(self, case: Case, trial: Trial) -> list[TracePanel]:
        hidden = "\n".join(f"At {needle.depth}%: {needle.sentence}" for needle in needles_of(case))
        title = f"Hidden in about {case.details['length']:,} tokens"
        return [*super().trace_panels(case, trial), TracePanel(title, hidden)]

    def cause(self, suite: Suite, case: Case, trial: Trial) -> str:
        if trial.events(Handed):
            return ""
        if not trial.events(Retrieved):
            return "it never searched the text"
        return "" if all(was_retrieved(needle, trial) for needle in needles_of(case)) else MISSED

    def pictures(self, suite: Suite) -> list[Picture]:
        return pictures(Recipe(**{name: suite.details[name] for name in Recipe.model_fields}))

    def lesson(self) -> Lesson:
        filler = read_documents(USUAL_FILLER)[0]
        (case,) = make_cases(Recipe(lengths=(400,), needles=(3,), tasks=("list",), texts=1), "")
        example = f"{haystack(filler, case)}\n\nQuestion: {case.question}"
        command = "bakeoff run --suite needles --arch closed_book --arch chain --limit 12"
        return Lesson(IDEA, example, command=command)


def _usual_options(most_needles: int) -> dict[str, Any]:
    """Default retrieval settings. The overlap holds a whole needle, which may fill two passages, so k has spares."""
    return {"retriever": "bm25", "k": max(5, most_needles + 2), "chunk_size": 300, "chunk_overlap": 90}
