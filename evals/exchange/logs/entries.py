"""What every reader of a log gives."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from bakeoff.agents.runtime.events import Retrieved
from bakeoff.agents.runtime.spans import Span, Usage
from bakeoff.evals.datasets.questions.messages import Turn

# A long conversation's every answer would otherwise repeat all that came before it.
MAX_HISTORY = 40


@dataclass(frozen=True)
class Entry:
    """One logged answer."""

    # Where it is in its file, for an error.
    place: str
    question: str
    answer: str
    history: tuple[Turn, ...] = ()
    error: str = ""
    # If empty, it follows from the answer and the error.
    status: str = ""
    model: str = ""
    architecture: str = ""
    case_id: str = ""
    references: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    rubric: tuple[str, ...] = ()
    metadata: dict[str, str] = field(default_factory=dict)
    retrieved: tuple[Retrieved, ...] = ()
    steps: tuple[str, ...] = ()
    spans: tuple[Span, ...] = ()
    started_at: float | None = None
    latency_s: float | None = None
    usage: Usage = field(default_factory=Usage)
    cost_usd: float | None = None


@dataclass
class Log:
    entries: list[Entry] = field(default_factory=list)
    # How many of each sort were left out, by a phrase that follows the number.
    left_out: Counter[str] = field(default_factory=Counter)
    # How the file was read.
    notes: list[str] = field(default_factory=list)


def moment(value: Any) -> float | None:
    """Seconds since 1970, from ISO 8601 or a count of seconds or any thousandth of them. No zone means UTC."""
    if (count := amount(value)) is not None:
        while count > 1e11:
            count /= 1000
        # A smaller one is a spreadsheet's count of days, or no time at all.
        return count if count > 1e8 else None
    with suppress(ValueError, OverflowError):
        found = datetime.fromisoformat(str(value))
        return found.replace(tzinfo=found.tzinfo or UTC).timestamp()
    return None


def amount(value: Any) -> float | None:
    """None for what is not a number of zero or more."""
    with suppress(ValueError, TypeError):
        return number if 0 <= (number := float(value)) < 1e20 else None
    return None


def tokens(given: Any, made: Any) -> Usage:
    """Tools write zeros where they counted nothing, and no call has an empty prompt."""
    inputs = amount(given)
    outputs = amount(made)
    if not inputs or outputs is None or max(inputs, outputs) > 1e12:
        return Usage()
    return Usage(int(inputs), int(outputs))
