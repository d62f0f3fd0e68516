"""Requests for work. The app sends them to its worker; the command line and the API do them in their own process."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.models.resources import Shared
from bakeoff.evals.analysis.side_by_side import SideBySide
from bakeoff.evals.jobs.experiment_job import ExperimentJob
from bakeoff.evals.jobs.grid import run_trials
from bakeoff.evals.jobs.improving.job import ImproveJob
from bakeoff.evals.jobs.job import Job
from bakeoff.evals.jobs.judging import judge_side_by_side, preview_rubric
from bakeoff.evals.jobs.rescoring import Rescoring, rescore
from bakeoff.evals.records.rubric import Rubric
from bakeoff.evals.storage.spending import Allowance
from bakeoff.evals.storage.store import Store

Work = Callable[[Any], Awaitable[Any]]


@dataclass(frozen=True)
class JobRequest(ABC):
    credentials: Credentials = field(repr=False)

    @property
    def job_id(self) -> str | None:
        """The id of work that must not run twice at once. Other work is given a new one."""
        return None

    @abstractmethod
    def open(self, store: Store, shared: Shared) -> tuple[Job, Work]:
        """Make the job and the work to run it with. It may take a lease, so the job must then be run."""


@dataclass(frozen=True)
class RunTrials(JobRequest):
    experiment_id: str
    retry_errors: bool = False
    allowance: Allowance | None = None

    def open(self, store: Store, shared: Shared) -> tuple[Job, Work]:
        job = ExperimentJob(store, self.experiment_id, self.credentials, shared)
        return job, partial(run_trials, retry_errors=self.retry_errors, allowance=self.allowance)


@dataclass(frozen=True)
class Rescore(JobRequest):
    experiment_id: str
    changes: Rescoring

    def open(self, store: Store, shared: Shared) -> tuple[Job, Work]:
        job = ExperimentJob(store, self.experiment_id, self.credentials, shared)
        job.only_scores = True
        return job, partial(rescore, rescoring=self.changes)


@dataclass(frozen=True)
class Improve(JobRequest):
    improvement_id: str

    @property
    def job_id(self) -> str:
        return self.improvement_id

    def open(self, store: Store, shared: Shared) -> tuple[Job, Work]:
        return ImproveJob(store, self.improvement_id, self.credentials, shared), ImproveJob.improve


@dataclass(frozen=True)
class TryRubric(JobRequest):
    experiment_id: str
    judge: str
    rubric: Rubric

    def open(self, store: Store, shared: Shared) -> tuple[Job, Work]:
        return Job(shared, self.credentials), lambda job: preview_rubric(
            job, store, self.experiment_id, self.judge, self.rubric
        )


@dataclass(frozen=True)
class JudgeSideBySide(JobRequest):
    asked: SideBySide

    @property
    def job_id(self) -> str:
        return self.asked.job_id

    def open(self, store: Store, shared: Shared) -> tuple[Job, Work]:
        return Job(shared, self.credentials), lambda job: judge_side_by_side(job, store, self.asked)


@dataclass(frozen=True)
class Standalone(JobRequest):
    """Work that belongs to no experiment. To cross the pipe, it must be a `partial` of a module's function."""

    work: Work

    def open(self, store: Store, shared: Shared) -> tuple[Job, Work]:
        return Job(shared, self.credentials), self.work
