"""The questions that share a tag, a route or a value in a further column."""

from collections import Counter
from collections.abc import Collection
from typing import Any, NamedTuple

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.records.suite import Case

TAG = "tag"
ROUTE = "route"
# Before a further column's name in a file, so that it is never read back as an answer, an option or a score.
FURTHER = "meta."
# A column with more values, or longer ones, holds notes or ids. It is offered only when asked for by name.
MAX_VALUES = 50
LONGEST_VALUE = 80
_NAMED = 12


class LoggedAnswer(NamedTuple):
    """A logged answer, to slice by. It has further columns of its own, since a question may be asked on many days."""

    # These four are its question's.
    id: str
    tags: frozenset[str]
    route: str | None
    inputs: dict[str, Any]
    metadata: dict[str, str]


Sliceable = Case | LoggedAnswer


class Slice(NamedTuple):
    column: str
    value: str

    def __str__(self) -> str:
        return f"{self.column}={self.value}"

    def holds(self, case: Sliceable) -> bool:
        if self.column == TAG:
            return self.value in case.tags
        return self in _slices_with(case, with_tags=False)


def _slices_with(case: Sliceable, with_tags: bool) -> list[Slice]:
    found = [Slice(TAG, tag) for tag in case.tags] if with_tags else []
    if case.route:
        found.append(Slice(ROUTE, case.route))
    for name, value in case.metadata.items():
        found.append(Slice(FURTHER + name if name in (TAG, ROUTE) else name, value))
    for name, value in case.inputs.items():
        if isinstance(value, str | int | float) and value != "":
            found.append(Slice(f"input.{name}", str(value)))
    return found


def every_slice(cases: Collection[Sliceable]) -> dict[Slice, list[str]]:
    """The question ids of every slice. Tags come first, then routes, then the further columns."""
    found: dict[Slice, dict[str, None]] = {}
    seen: set[str] = set()
    for case in cases:
        # A question's tags are listed once, however many answers it has.
        for part in _slices_with(case, with_tags=case.id not in seen):
            found.setdefault(part, {})[case.id] = None
        seen.add(case.id)
    order = sorted(found, key=lambda part: (part.column != TAG, part.column != ROUTE, part))
    return {part: list(found[part]) for part in order}


def slices_of(cases: Collection[Sliceable]) -> dict[Slice, list[str]]:
    """The slices worth offering: they leave some question out, and their column sorts questions into groups."""
    found = every_slice(cases)
    values = Counter(part.column for part in found)
    grouping = {
        part.column for part, ids in found.items() if len(ids) > 1 and values[part.column] <= MAX_VALUES
    }
    grouping -= {part.column for part in found if len(part.value) > LONGEST_VALUE}
    commonest = sorted((part for part in found if part.column == TAG), key=lambda part: -len(found[part]))
    tags = set(commonest[:MAX_VALUES])
    return {
        part: ids
        for part, ids in found.items()
        if (part in tags or part.column == ROUTE or part.column in grouping)
        and not all(map(part.holds, cases))
    }


def find_column(name: str, cases: Collection[Sliceable]) -> str:
    columns = list(dict.fromkeys(part.column for part in every_slice(cases)))
    typed = "_".join(name.lower().replace("-", " ").split())
    for spelling in (name, typed, typed.removeprefix(FURTHER), TAG if typed == "tags" else name):
        if spelling in columns:
            return spelling
    if not columns:
        raise InputError(
            f"No question has a {name or TAG}. Add a tags column, or one of your own, to the questions file."
        )
    raise InputError(f"No question has a {name or TAG}. They have: {_some(columns)}.")


def find_slice(text: str, cases: Collection[Sliceable]) -> Slice:
    """Find the slice that a user typed, as COLUMN=VALUE or as a tag alone."""
    found = every_slice(cases)
    if (tag := Slice(TAG, text.strip().lower())) in found:
        return tag
    name, equals, value = text.partition("=")
    column = find_column(name.strip() if equals else TAG, cases)
    value = (value if equals else text).strip()
    values = [part.value for part in found if part.column == column]
    alike = [value] if value in values else [each for each in values if each.casefold() == value.casefold()]
    if len(alike) != 1:
        raise InputError(f"No question has the {column} '{value}'. They have: {_some(values)}.")
    return Slice(column, alike[0])


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(name[:LONGEST_VALUE] for name in names[:_NAMED]) + more
