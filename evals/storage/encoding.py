"""The names under which records are stored. Classes and fields may be renamed, and these may not."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from bakeoff.agents.runtime import events
from bakeoff.agents.runtime.spans import Span, Usage
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.trial import Score, Trial

# Each class's fields, in the order in which it declares them.
NAMES: dict[type, tuple[str, ...]] = {
    Trial: (
        "model", "architecture", "case_id", "replicate", "status", "answer", "error", "trajectory", "scores",
        "started_at", "latency_s", "wait_s", "scoring_s", "model_calls", "usage", "cost_usd", "judge_cost_usd",
        "repeats", "failed_calls", "unreadable", "cause", "expected", "chosen", "spans", "evidence",
        "messages", "structured", "state", "turn_latencies_s", "cost_estimate_usd", "metadata", "log_file", "log_key",
    ),
    Experiment: (
        "id", "name", "created", "owner", "suite", "suite_hash", "plan", "provenance", "state", "message",
        "total", "done", "spent_usd", "activity", "revision", "estimated_usd", "user_usd",
    ),
    Span: (
        "id", "parent_id", "kind", "name", "start_s", "duration_s", "wait_s", "given", "returned", "error", "usage",
        "turn", "replayed",
    ),
    Usage: ("input_tokens", "output_tokens", "cached_tokens", "reasoning_tokens"),
    Score: ("value", "reason", "scorer", "parts"),
    events.Passage: ("source", "text"),
}  # fmt: skip
_EVENTS: dict[str, tuple[type, tuple[str, ...]]] = {
    "retrieved": (events.Retrieved, ("query", "passages")),
    "searched": (events.SearchedWeb, ("query", "passages")),
    "context": (events.WroteFrom, ("passages",)),
    "handed": (events.Handed, ("sources",)),
    "graded": (events.Graded, ("source", "relevant")),
    "checked": (events.SelfChecked, ("passed",)),
    "routed": (events.Routed, ("route", "tools")),
    "selected": (events.SelectedTools, ("tools",)),
    "query_checked": (events.CheckedQuery, ("query", "error")),
    "queried": (events.RanQuery, ("query", "error", "empty", "result")),
    "imports_checked": (events.CheckedCode, ("error",)),
    "cut_off": (events.CutOff, ("replies", "last")),
    "own_agent": (events.OwnAgent, ("tools", "steps")),
    "tested": (events.CheckedCode, ("error",)),
}
NAMES |= {event: (*names, "kind") for event, names in _EVENTS.values()}
# How to read what JSON holds as a list or an object.
_NESTED: dict[str, Callable[[Any], Any]] = {
    "usage": lambda usage: decode(Usage, usage),
    "passages": lambda passages: tuple(decode(events.Passage, passage) for passage in passages),
    "evidence": lambda found: tuple(decode(_EVENTS[e["kind"]][0], e) for e in found if e["kind"] in _EVENTS),
    "scores": lambda scores: {name: decode(Score, score) for name, score in scores.items()},
    "parts": lambda parts: tuple(map(tuple, parts)),
    "trajectory": tuple,
    "turn_latencies_s": tuple,
    "sources": tuple,
    "steps": tuple,
    "tools": lambda tools: None if tools is None else tuple(tools),
}

T = TypeVar("T")


def encode(record: Any) -> dict[str, Any]:
    """A record's fields under their stored names. It goes one level deep, to serve as `json.dumps`'s default."""
    return dict(zip(NAMES[type(record)], vars(record).values(), strict=True))


def decode(record: type[T], stored: Mapping[str, Any]) -> T:
    """Make a record from stored values. A field that an earlier release did not store takes its default."""
    values = {}
    for field, name in zip(record.__annotations__, NAMES[record], strict=True):
        if name in stored:
            values[field] = _NESTED[name](stored[name]) if name in _NESTED else stored[name]
    return record(**values)
