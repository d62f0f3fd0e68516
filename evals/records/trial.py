"""The record of one question or conversation. Every table, chart and file is derived from these."""

from dataclasses import dataclass, field
from typing import TypeVar

from bakeoff.agents.runtime.events import Event
from bakeoff.agents.runtime.spans import Span, Usage
from bakeoff.agents.runtime.values import Json, Message

MAIN_SCORES = ("answer", "trajectory")
STATUSES = ("ok", "limit", "timeout", "agent_error", "provider_error")
AGENT_FAILURES = ("limit", "timeout", "agent_error")
# The scorer's name on a verdict that a person gave.
PERSON = "person"

# Between the steps of a path, as it is stored and shown.
SEPARATOR = " > "

E = TypeVar("E")
# Model, architecture, case and replicate.
TrialKey = tuple[str, str, str, int]


@dataclass(frozen=True)
class Score:
    """One score of one trial. `value` runs from 0 to 1. None is missing, which is never the same as 0."""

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
    evidence: tuple[Event, ...] = ()
    # The conversation, with the agent's tool calls and their results. Empty where it was not recorded.
    messages: tuple[Message, ...] = ()
    # The answer as a value, if it was more than text.
    structured: Json = None
    # The environment's state when the trial ended, if it has any.
    state: Json = None
    turn_latencies_s: tuple[float, ...] = ()
    # An upper bound, when `cost_usd` is unknown because a call gave no count of its tokens.
    cost_estimate_usd: float | None = None
    # Only for a logged answer: its further columns, its file's place among the experiment's logs, and its trace.
    metadata: dict[str, str] | None = None
    log_file: int | None = None
    log_key: str = ""

    @property
    def output(self) -> Json:
        """What the agent returned in its last turn."""
        return self.answer if self.structured is None else self.structured

    @property
    def calls(self) -> list[Span]:
        """Every tool call, in order, with its `name`, `arguments`, `result`, `error` and `turn`."""
        return [span for span in self.spans if span.kind == "tool"]

    @property
    def key(self) -> TrialKey:
        return self.model, self.architecture, self.case_id, self.replicate

    def events(self, *kinds: type[E]) -> list[E]:
        return [event for event in self.evidence if isinstance(event, kinds)]


@dataclass(frozen=True)
class StoredTrial:
    id: int
    experiment_id: str
    trial: Trial
    # Every score it has had, oldest first.
    history: list[tuple[str, Score]]
