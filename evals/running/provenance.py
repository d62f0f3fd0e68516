"""Record what each sitting of an experiment ran with, and warn where two of them differ."""

from collections.abc import Iterable

from bakeoff.evals.running.experiment_job import ExperimentJob
from bakeoff.evals.running.experiments import code_versions
from bakeoff.evals.running.runner import Runner
from bakeoff.evals.running.scorecard import Scorecard


def record_setup(job: ExperimentJob, runners: Iterable[Runner], scorecard: Scorecard) -> None:
    """Call it once the runners are prepared, before their first trial."""
    if job.experiment.done and code_versions(job.plan) != job.experiment.provenance["code"]:
        job.warn("code", "An architecture's code changed part-way through, so its trials mix two versions.")
    for runner in runners:
        job.record_sent(runner.model)
