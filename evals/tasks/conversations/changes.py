"""A state as its changes from the start, which stay small however large the state is."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, is_dataclass
from decimal import Decimal
from difflib import SequenceMatcher
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.agents.runtime.values import Json, shorten

# By JSON Pointer, the value that `was` there and the value `now`. One that is absent has no key.
Changes = dict[str, dict[str, Json]]

_ABSENT: Any = object()
# Sums of money differ in their last digits with the order of adding.
_PLACES, _DIGITS = 9, 14
_SHOWN = 200


class Watch:
    """Keeps a copy of the starting state, to compare later ones with."""

    def __init__(self, start: object) -> None:
        self._start = json.loads(_as_json(start))
        self.start_id = fingerprint(json.dumps(self._start, sort_keys=True))

    def changes(self, state: object) -> Changes:
        return dict(_changes("", self._start, state))


def _as_json(value: object) -> str:
    return json.dumps(value, default=_plain, ensure_ascii=False)


def _plain(item: Any) -> Any:
    """Equal values must be written alike, whatever a set's order or a decimal's trailing zeros."""
    if isinstance(item, BaseModel):
        item = item.model_dump()
    elif is_dataclass(item) and not isinstance(item, type):
        item = asdict(item)
    if isinstance(item, Mapping):
        return {str(key): _plain(value) for key, value in item.items()}
    if isinstance(item, set | frozenset):
        return sorted(map(_plain, item), key=_as_json)
    if isinstance(item, list | tuple):
        return list(map(_plain, item))
    return float(item) if isinstance(item, Decimal) else to_jsonable_python(item)


def _aligned(was: list[Json], now: list[Any]) -> tuple[dict[Any, Json], dict[Any, Any]]:
    """Both lists by the places in the first, so that adding or removing an item does not change all that follow."""
    if len(was) == len(now) or was == now[: len(was)]:
        return dict(enumerate(was)), dict(enumerate(now))
    before, after = ([json.dumps(item, sort_keys=True) for item in _rounded(each)] for each in (was, now))
    new: dict[Any, Any] = {}
    for _, start, end, first, last in SequenceMatcher(None, before, after).get_opcodes():
        for place, item in enumerate(now[first:last], start):
            new[place if place < end or end == len(was) else f"new {place - end + 1} before {end}"] = item
    return dict(enumerate(was)), new


def _changes(path: str, was: Json, now: Any) -> Iterator[tuple[str, dict[str, Json]]]:
    """`now` may be a live object. Only the parts that differ are turned into JSON."""
    both_lists = isinstance(was, list) and isinstance(now, list)
    if both_lists or (isinstance(was, dict) and isinstance(now, dict) and {*map(type, now)} <= {str}):
        old, new = _aligned(was, now) if both_lists else (was, now)
        for key in old | new:
            if (before := old.get(key, _ABSENT)) != (after := new.get(key, _ABSENT)):
                yield from _changes(f"{path}/{str(key).replace('~', '~0').replace('/', '~1')}", before, after)
        return
    if now is not _ABSENT:
        now = json.loads(_as_json(now))
    if isinstance(now, dict | list) and type(now) is type(was):
        yield from _changes(path, was, now)
        return
    change = {name: _rounded(value) for name, value in (("was", was), ("now", now)) if value is not _ABSENT}
    if change.get("was", _ABSENT) != change.get("now", _ABSENT):
        yield path, change


def _rounded(value: object) -> Json:
    """NaN becomes null, since it would differ from itself."""
    return json.loads(
        _as_json(value),
        parse_float=_number,
        parse_constant=lambda name: None if name == "NaN" else name,
    )


def _number(text: str) -> float:
    if not (number := float(text)).is_integer():
        number = round(float(f"{number:.{_DIGITS}g}"), _PLACES)
    return int(number) if number.is_integer() else number


def differing(first: Changes, second: Changes) -> list[str]:
    """The paths at which two states with one start differ."""
    return [path for path in first | second if first.get(path) != second.get(path)]


def differences(made: Changes, expected: Changes) -> list[str]:
    """A sentence for each place where the state is not the expected one."""
    return [
        f"{path or 'The state'} is {_shown(made, expected, path)}, and should be {_shown(expected, made, path)}."
        for path in differing(made, expected)
    ]


def _shown(changes: Changes, others: Changes, path: str) -> str:
    change: Mapping[str, Json] = changes.get(path) or others[path]
    if path not in changes and any(
        each.startswith(f"{path}/") or path.startswith(f"{each}/") for each in changes
    ):
        return "changed in another way"
    side = "now" if path in changes else "was"
    return shorten(json.dumps(change[side], ensure_ascii=False), _SHOWN) if side in change else "absent"
