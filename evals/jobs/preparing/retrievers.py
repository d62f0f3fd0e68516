"""Measure a retriever on a suite's questions, with no chat model answering them."""

import asyncio
import statistics
from collections.abc import Mapping
from time import perf_counter
from typing import Any

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.tools.rag.retrieval import Retriever
from bakeoff.evals.analysis.stats import mean_interval
from bakeoff.evals.jobs.job import Job
from bakeoff.evals.records.suite import Suite
from bakeoff.evals.suites.loading import load_suite
from bakeoff.evals.tasks import find_task_type
from bakeoff.evals.tasks.rag.scorers import rank_measures

DEPTH = 10


def measurable(suite: Suite) -> list[tuple[str, set[str]]]:
    """Each question that has sources in the corpus, with them."""
    questions = [
        (case.question, known) for case in suite.cases if (known := suite.corpus.keys() & case.sources)
    ]
    if not questions:
        raise InputError(
            f"No question in {suite.name} names one of its documents as a source, so there is nothing to measure."
        )
    return questions


async def measure_retriever(job: Job, suite: Suite, options: Mapping[str, Any]) -> dict[str, Any]:
    """Measure one retriever. Each measure at k is what a run retrieving k passages gets. MRR looks at ten."""
    questions = measurable(suite)
    settings = find_task_type(suite.kind).options(suite, options, "The retrieval settings")
    if settings.hyde:
        raise InputError("HyDE needs a chat model. Measure it in a run of the architecture chain@hyde=true.")
    retriever = await Retriever.open(suite.corpus, settings, job.resources)
    values: dict[str, list[float]] = {}
    seconds = []
    for done, (question, relevant) in enumerate(questions):
        job.report("Searching", done / len(questions))
        # BM25 never waits, and would hold up everything else in the worker.
        await asyncio.sleep(0)
        began = perf_counter()
        ranked = [passage.source for passage in await retriever.search(question, max(DEPTH, settings.k))]
        seconds.append(perf_counter() - began)
        deep = rank_measures(ranked[:DEPTH], relevant, DEPTH)
        found = {f"ndcg@{DEPTH}": deep["ndcg"], "mrr": deep["mrr"]}
        for k in dict.fromkeys([3, settings.k]):
            top = rank_measures(ranked[:k], relevant, k)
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


async def measure_retrievers(job: Job, suite: str, variants: list[dict[str, Any]]) -> dict[str, Any]:
    """Measure each variant, by label. Those measured before a failure stay in the job's result."""
    found = await asyncio.to_thread(load_suite, suite)
    rows: dict[str, Any] = {}
    job.result = rows
    for options in variants:
        label = ", ".join(
            str(value) if name == "retriever" else f"{name} {value}" for name, value in options.items()
        )
        rows[label] = await measure_retriever(job, found, options)
    return rows
