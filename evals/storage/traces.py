"""A trial's trace as it is stored: its spans, events, messages, output and final state.

Each prompt of an agent repeats the one before it, and each node repeats the state. So spans and messages refer to a
pool that holds every distinct value once, and a trace grows in line with its transcript.
"""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bakeoff.agents.runtime.spans import Span
from bakeoff.agents.runtime.values import Attachment, Json, Message, ToolCall
from bakeoff.evals.records.trial import Trial
from bakeoff.evals.storage.encoding import decode, encode

# The fields of a trial that are stored as its trace.
TRACE = ("spans", "evidence", "messages", "structured", "state", "turn_latencies_s")


class Pool:
    """Distinct values, each known by its place in `entries`.

    A text, a number or null is its own entry. An object's entry holds the places of its values. A list's entry is
    [the list without its last item, that item], so lists that start alike share their start. A message's entry is
    ["message", the list of its fields].
    """

    def __init__(self, entries: list[Any] | None = None) -> None:
        self.entries = entries or [[]]
        self._places: dict[Any, int] = {}
        self._messages: dict[int, tuple[Message, int]] = {}
        self._read: dict[int, Json] = {}

    def add(self, value: Json) -> int:
        if isinstance(value, Message):
            if id(value) not in self._messages:
                calls = [[call.id, call.name, call.arguments] for call in value.calls]
                files = [
                    [file.media_type, file.name, file.sha256, file.preview] for file in value.attachments
                ]
                facts = [value.call_id, value.failed, value.refusal, value.cut_off]
                parts = self.add([value.role, value.text, calls, files, *facts])
                self._messages[id(value)] = value, self._place((Message, parts), ["message", parts])
            return self._messages[id(value)][1]
        if isinstance(value, dict):
            entry = {name: self.add(item) for name, item in value.items()}
            return self._place((dict, *entry.items()), entry)
        if isinstance(value, list):
            place = 0
            for item in map(self.add, value):
                place = self._place((list, place, item), [place, item])
            return place
        # To Python, 1, 1.0 and True are one key.
        return self._place((type(value), value), value)

    def _place(self, key: Any, entry: Any) -> int:
        place = self._places.setdefault(key, len(self.entries))
        if place == len(self.entries):
            self.entries.append(entry)
        return place

    def get(self, place: int) -> Json:
        if place not in self._read:
            self._read[place] = self._value_of(self.entries[place])
        return self._read[place]

    def _value_of(self, entry: Any) -> Json:
        if isinstance(entry, dict):
            return {name: self.get(place) for name, place in entry.items()}
        if not isinstance(entry, list):
            return entry
        if entry[:1] == ["message"]:
            role, text, calls, files, call_id, failed, refusal, cut_off = self.get(entry[1])
            calls = tuple(ToolCall(*call) for call in calls)
            files = tuple(Attachment(*file) for file in files)
            return Message(role, text, calls, call_id, failed, refusal, cut_off, files)
        items = []
        while entry:
            items.append(self.get(entry[1]))
            entry = self.entries[entry[0]]
        return items[::-1]


def encode_trace(trial: Trial) -> dict[str, Any]:
    """A trial's trace with its values pooled, for `json.dumps` with `encode` as its default."""
    pool = Pool()
    return {name: getattr(trial, name) for name in TRACE} | {
        "spans": [
            replace(span, given=pool.add(span.given), returned=pool.add(span.returned))
            for span in trial.spans
        ],
        "messages": pool.add(list(trial.messages)),
        "pool": pool.entries,
    }


def encode_trial(trial: Trial) -> dict[str, Any]:
    """A whole trial as plain JSON."""
    return dict(json.loads(json.dumps(encode(trial) | encode_trace(trial), default=encode)))


def decode_trial(stored: Mapping[str, Any]) -> Trial:
    """Make a trial from its stored fields, with those of its trace if it has one."""
    pool = Pool(stored.get("pool"))
    spans = tuple(
        decode(Span, span | {part: pool.get(span[part]) for part in ("given", "returned")})
        for span in stored.get("spans", ())
    )
    return decode(Trial, {**stored, "spans": spans, "messages": tuple(pool.get(stored.get("messages", 0)))})
