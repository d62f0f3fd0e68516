"""The app's handle on improvements, which run in the worker."""

from dataclasses import dataclass

from bakeoff.agents.models.credentials import Credentials
from bakeoff.evals.jobs.experiments import runnable
from bakeoff.evals.jobs.improving.teacher import ASK
from bakeoff.evals.jobs.improving.texts import Text, texts_of
from bakeoff.evals.jobs.job import JobStatus
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.improvement import Improvement, Request
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.service import runs
from bakeoff.evals.service.findings import new_column
from bakeoff.evals.service.variants import Variants
from bakeoff.evals.service.worker.client import Worker, status_of
from bakeoff.evals.service.worker.commands import Commands
from bakeoff.evals.storage.choices import Choices
from bakeoff.evals.storage.improvements import Improvements
from bakeoff.evals.storage.store import Store
from bakeoff.evals.tasks.task_type import Lesson
from bakeoff.evals.trial.planned import planned_scorers

# Its place on Learn, beside what the teacher is really asked.
_IDEA = """One sentence can decide whether a small model does a step well. A teacher model reads the trials
that failed, and writes new texts for that step's prompt. Beside this is what it is asked.

The texts are raced on some of the questions. The winner's score there runs high: of eight equal texts, one
always wins by luck.

So the winner meets the original once more, on questions that neither the teacher nor the race saw. Only that
comparison counts, and "no gain confirmed" is a result.

To try it, click a cell on Results and choose Improve a prompt."""
LESSON = Lesson(
    _IDEA, ASK, command="bakeoff improve NAME --cell corrective_rag --prompt grade --teacher MODEL"
)


@dataclass(frozen=True)
class Improver:
    """Starts, follows and saves the improvements of one experiment's cells."""

    _store: Store
    _worker: Worker
    _credentials: Credentials
    _choices: Choices
    experiment: Experiment

    @property
    def plan(self) -> Plan:
        return runnable(self.experiment)

    def all(self) -> list[Improvement]:
        everyones = Improvements(self._store).all()
        return [each for each in everyones if each.request.experiment_id == self.experiment.id]

    def scores(self) -> list[str]:
        """The scores that new trials would get. One that another judge gave afterwards is not among them."""
        return list(planned_scorers(self.plan, self._store.suite(self.experiment, whole=True)))

    def texts(self, label: str) -> dict[str, Text]:
        return texts_of(self.plan, self._store.suite(self.experiment), label)

    def start(self, request: Request, max_cost_usd: float | None) -> Improvement:
        """Begin an improvement, or resume the one that the same request began."""
        work = runs.improve(self._store, request, self._credentials, max_cost_usd)
        improvement = Improvements(self._store).get(work.improvement_id)
        if not improvement.finished:
            self._worker.send(Commands.start, work)
        return improvement

    def status(self, id: str) -> JobStatus | None:
        """An improvement's progress, or None unless it is running."""
        if not Improvements(self._store).is_running(id):
            return None
        status = status_of(self._worker, id)
        return JobStatus("Running on the command line", finished=True) if status.finished else status

    def stop(self, id: str) -> None:
        self._worker.send(Commands.stop, id)

    def save(self, improvement: Improvement) -> str:
        """Offers it as a column on the Run page, and returns its label."""
        label, variant = new_column(improvement)
        Variants(self._choices, self._store.suite(self.experiment)).keep(label, variant)
        return label
