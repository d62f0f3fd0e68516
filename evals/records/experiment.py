"""A stored run: its plan, its suite and how far it has got."""

from dataclasses import dataclass
from typing import Any

from bakeoff.evals.records.plan import Plan

# The id of the recorded experiment that ships with Bakeoff.
SAMPLE_ID = "sample"


@dataclass(frozen=True)
class Experiment:
    id: str
    name: str
    created: str
    owner: str
    suite: str
    suite_hash: str
    # None for an imported experiment, which cannot be run.
    plan: Plan | None
    provenance: dict[str, Any]
    # running, done, stopped, failed, or interrupted when its process died.
    state: str
    message: str
    total: int
    done: int
    spent_usd: float
    # What a running experiment is doing now.
    activity: dict[str, Any]
    # Goes up whenever a trial or a score changes, so that pages can poll it.
    revision: int

    @property
    def running(self) -> bool:
        return self.state == "running"
