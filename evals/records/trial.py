"""What is stored about a run. Every table, chart and file is derived from these."""

from dataclasses import dataclass, field
from typing import Any

from bakeoff.agents.runtime.spans import Span, Usage
from bakeoff.evals.records.plan import Plan

STATUSES = ("ok", "limit", "timeout", "agent_error", "provider_error")
AGENT_FAILURES = ("limit", "timeout", "agent_error")
# The scorer's name on a verdict that a person gave.
PERSON = "person"
# The id of the recorded experiment that ships with Bakeoff.
SAMPLE_ID = "sample"

# Model, architecture, case and replicate.
TrialKey = tuple[str, str, str, int]


@dataclass(frozen=True)
class Score:
    """`value` runs from 0 to 1. None is missing, which is never the same as 0."""

    value: float | None
    reason: str = ""
    scorer: str = ""
    # The sentences, passages or calls that were judged one by one, with each one's verdict.
    parts: tuple[tuple[str, bool | None], ...] = ()


@dataclass(frozen=True)
class Trial:
    model: str
    architecture: str
    case_id: str
    replicate: int
    status: str = "ok"
    answer: str = ""
    error: str = ""
    trajectory: tuple[str, ...] = ()
    scores: dict[str, Score] = field(default_factory=dict)
    # Seconds since 1970.
    started_at: float | None = None
    latency_s: float | None = None
    wait_s: float | None = None
    scoring_s: float | None = None
    model_calls: int | None = None
    usage: Usage = field(default_factory=Usage)
    cost_usd: float | None = None
    judge_cost_usd: float | None = None
    repeats: int | None = None
    failed_calls: int | None = None
    unreadable: int | None = None
    # The first thing that went wrong on the way, whatever the answer's score.
    cause: str = ""
    # For a confusion matrix, where the suite's kind has one.
    expected: str = ""
    chosen: str = ""
    spans: tuple[Span, ...] = ()
    evidence: list[dict[str, Any]] = field(default_factory=list)

    @property
    def key(self) -> TrialKey:
        return self.model, self.architecture, self.case_id, self.replicate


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
