"""The app's handle on improvements, which run in the worker."""

from dataclasses import dataclass

from bakeoff.agents.models.credentials import Credentials
from bakeoff.evals.jobs.experiments import runnable
from bakeoff.evals.jobs.improving.findings import new_column
from bakeoff.evals.jobs.improving.starting import prepare
from bakeoff.evals.jobs.improving.texts import Text, texts_of
from bakeoff.evals.jobs.job import JobStatus
from bakeoff.evals.jobs.preparing.variants import Variants
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.improvement import Improvement, Request
from bakeoff.evals.service.worker.client import Worker, status_of
from bakeoff.evals.storage.choices import Choices
from bakeoff.evals.storage.improvements import Improvements
from bakeoff.evals.storage.store import Store


@dataclass(frozen=True)
class Improver:
    """For the cells of one experiment."""

    _store: Store
    _worker: Worker
    _access: Credentials
    _choices: Choices
    experiment: Experiment

    def all(self) -> list[Improvement]:
        everyones = Improvements(self._store).all()
        return [each for each in everyones if each.request.experiment_id == self.experiment.id]

    def texts(self, label: str) -> dict[str, Text]:
        return texts_of(runnable(self.experiment), self._store.suite(self.experiment), label)

    def start(self, request: Request, max_cost_usd: float | None) -> Improvement:
        """Or resume."""
        improvement = prepare(self._store, request, self._access, max_cost_usd)
        if not improvement.finished:
            self._worker.send("improve", self._access, id=improvement.id)
        return improvement

    def status(self, id: str) -> JobStatus | None:
        """None unless it is running."""
        if not Improvements(self._store).is_running(id):
            return None
        status = status_of(self._worker, id)
        return JobStatus("Running on the command line", finished=True) if status.finished else status

    def stop(self, id: str) -> None:
        self._worker.send("stop", Credentials(), id=id)

    def save(self, improvement: Improvement) -> str:
        """Offers it as a column on the Run page, and returns its label."""
        label, variant = new_column(improvement)
        Variants(self._choices, self._store.suite(self.experiment)).keep(label, variant)
        return label
