"""Measure a retriever on a suite's questions, with no chat model answering them."""

import asyncio
import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

from bakeoff.agents.models.access import Access
from bakeoff.agents.models.resources import Resources, Shared
from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.tools.rag.retrieval import Retriever
from bakeoff.evals.analysis.stats import mean_interval
from bakeoff.evals.kinds import find_kind
from bakeoff.evals.kinds.rag.scorers import rank_measures
from bakeoff.evals.records.suite import Suite
from bakeoff.evals.suites.loading import load_suite

DOCUMENTS = 10


def measurable(suite: Suite) -> list[tuple[str, set[str]]]:
    """Each question that has sources in the corpus, with them."""
    questions = [
        (case.question, known) for case in suite.cases if (known := suite.corpus.keys() & case.sources)
    ]
    if suite.kind != "rag" or not questions:
        raise InputError(
            f"No question in {suite.name} has `sources` in its corpus, so there is nothing to measure."
        )
    return questions


async def measure_retriever(suite: Suite, options: Mapping[str, Any], resources: Resources) -> dict[str, Any]:
    """Scores over source documents, each ranked by its best chunk. MRR looks at the first ten."""
    questions = measurable(suite)
    settings = find_kind("rag").options(suite, options, "The retrieval settings")
    if settings.hyde:
        raise InputError("HyDE needs a chat model. Measure it in a run, with --arch chain@hyde=true.")
    retriever = await Retriever.open(suite.corpus, settings.model_copy(update={"parent": True}), resources)
    values: dict[str, list[float]] = {}
    seconds = []
    for done, (question, relevant) in enumerate(questions):
        resources.progress("Searching", done / len(questions))
        # BM25 never waits, and would hold up everything else in the worker.
        await asyncio.sleep(0)
        began = perf_counter()
        ranked = [passage.source for passage in await retriever.search(question, max(DOCUMENTS, settings.k))]
        seconds.append(perf_counter() - began)
        deep = rank_measures(ranked, relevant, DOCUMENTS)
        found = {f"ndcg@{DOCUMENTS}": deep["ndcg"], "mrr": deep["mrr"]}
        for k in dict.fromkeys([3, settings.k]):
            top = rank_measures(ranked, relevant, k)
            found |= {f"recall@{k}": top["recall"], f"precision@{k}": top["precision"]}
        for name, value in found.items():
            values.setdefault(name, []).append(min(1.0, value))
    intervals = {name: mean_interval([[value] for value in scores]) for name, scores in values.items()}
    return {
        **{name: interval.mean for name, interval in intervals.items()},
        "intervals": {name: [interval.low, interval.high] for name, interval in intervals.items()},
        "questions": len(questions),
        "chunks": len(retriever.chunks),
        "ms_per_query": 1000 * statistics.median(seconds),
        "settings": settings.model_dump(),
    }


@dataclass
class Measuring:
    """Several retrievers being measured in the worker, for a page that polls."""

    doing: str = "Starting"
    share: float | None = None
    rows: dict[str, dict[str, Any]] = field(default_factory=dict)
    error: str = ""
    finished: bool = False

    async def run(
        self, suite_name: str, variants: list[dict[str, Any]], shared: Shared, access: Access
    ) -> None:
        resources = Resources(shared, access, progress=self._report)
        try:
            suite = await asyncio.to_thread(load_suite, suite_name)
            for options in variants:
                label = ", ".join(
                    str(value) if name == "retriever" else f"{name} {value}"
                    for name, value in options.items()
                )
                self.rows[label] = await measure_retriever(suite, options, resources)
        except Exception as error:
            self.error = access.clean(str(error))
        finally:
            self.finished = True
            await resources.close()

    def _report(self, doing: str, share: float | None) -> None:
        self.doing = doing
        self.share = share
