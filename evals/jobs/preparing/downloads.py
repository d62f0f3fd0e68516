"""Fetch models and build indexes ahead of time."""

from collections.abc import Sequence

from bakeoff.agents.models.embedded import DEFAULT_MODEL
from bakeoff.agents.tools.rag.embedders import open_embedder
from bakeoff.agents.tools.rag.retrieval import Retriever
from bakeoff.evals.jobs.job import Job
from bakeoff.evals.jobs.preflight import require_models
from bakeoff.evals.records.locations import bundled_suites
from bakeoff.evals.suites.loading import load_suite
from bakeoff.evals.tasks import find_task_type


async def prepare(job: Job, suites: Sequence[str], models: Sequence[str]) -> list[str]:
    models = models or [f"embedded:{DEFAULT_MODEL}"]
    suites = suites or list(bundled_suites())
    loaded = [load_suite(name) for name in suites]
    await require_models(models, job.resources.credentials)
    await open_embedder("local", job.resources)
    for suite in loaded:
        if suite.corpus:
            # Hybrid needs every index that dense or BM25 does.
            settings = find_task_type(suite.kind).options(suite, {"retriever": "hybrid"}, suite.name)
            await Retriever.open(suite.corpus, settings, job.resources)
    for name in models:
        await job.resources.model(name)
    return [*models, *suites]
