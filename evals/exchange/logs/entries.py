"""A log as it has been read, and the parsing of its times and counts."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from bakeoff.agents.runtime.spans import Usage
from bakeoff.evals.datasets.questions.messages import Turn
from bakeoff.evals.records.trial import Trial
from bakeoff.evals.storage.logs import KeptTrace

NO_MODEL = "unknown"
NO_ANSWER = "The log has no answer, or says that it failed."


class Unread(Exception):
    """Leaves one answer out. Its message follows a number, as in "3 with no question"."""


@dataclass(frozen=True)
class Entry:
    """One request and its answer. The trial has no case or replicate until it is stored."""

    # Where it is in its file, such as "row 3".
    place: str
    question: str
    trial: Trial
    history: tuple[Turn, ...] = ()
    references: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    rubric: tuple[str, ...] = ()


@dataclass
class Log:
    entries: list[Entry] = field(default_factory=list)
    # The places of what was left out, by its cause.
    left_out: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    # How the file was read.
    notes: list[str] = field(default_factory=list)
    # The columns or keys that can be named, and the one that each field was read from.
    columns: tuple[str, ...] = ()
    chosen: dict[str, str] = field(default_factory=dict)
    # The traces that were read, kept for a later file to complete. Their entries replace any stored from them.
    kept: list[KeptTrace] = field(default_factory=list)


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
    """The value as a number, or None if it is not one or is negative."""
    with suppress(ValueError, TypeError, OverflowError):
        return number if 0 <= (number := float(value)) < 1e20 else None
    return None


def tokens(given: Any, made: Any) -> Usage:
    """A call's usage. Zero input tokens means unknown, since no call has an empty prompt."""
    inputs = amount(given)
    outputs = amount(made)
    if not inputs or outputs is None or max(inputs, outputs) > 1e12:
        return Usage()
    return Usage(int(inputs), int(outputs))
