"""Do two queries give the same answer? Names and order of columns never matter; rows and values do."""

import math
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress
from threading import Event
from typing import Any

from bakeoff.agents.tools.sql.database import QueryFailed, ReadOnlyDatabase, masked
from bakeoff.evals.records.text import counted

Rows = Sequence[tuple[Any, ...]]
_Column = tuple[Any, ...]
_LIMIT = re.compile(r"limit\s+(?:(\d+)\s*,\s*)?\d+(?:\s+offset\s+(\d+))?[\s;]*", re.IGNORECASE)


@dataclass(frozen=True)
class Expected:
    rows: Rows
    # Each row's place. Rows that share one may come in any order.
    ranks: Sequence[int]
    # A LIMIT or OFFSET cuts through rows that tie, so other rows would be as right.
    arbitrary: bool = False
    # Then, all the rows that it could have given, with their places. None if they could not be listed.
    choices: "Expected | None" = None
    any_order: bool = False

    @property
    def empty(self) -> bool:
        """Whether it found nothing, as many wrong queries would."""
        return len(self.rows) <= 1 and not any(value for row in self.rows for value in row)


def expect(
    database: ReadOnlyDatabase, sql: str, ordered: bool | None = None, stop: Event | None = None
) -> Expected:
    """Run a reference query. Order counts when it ends in ORDER BY, unless `ordered` says otherwise."""
    result = database.run(sql, stop=stop)
    outer = _outer(sql)
    size = len(result.rows)
    clause = re.search(r"\border\s+by\b.*?(?=\blimit\b|;|\Z)", outer, re.IGNORECASE | re.DOTALL)
    if not clause:
        return Expected(result.rows, range(size) if ordered else [0] * size)

    def ranked(limit: str) -> tuple[Rows, list[int], bool]:
        up, down = (
            database.run(f"{sql[: clause.end()]}\n{keys} {limit}", stop=stop).rows
            for way in ("ASC", "DESC")
            for keys in ["".join(f", {number + 1} {way}" for number in range(len(result.columns)))]
        )
        return up, *_ranks(up, down)

    _, ranks, cut = ranked(sql[clause.end() :])
    choices = None
    if cut and (limit := _LIMIT.fullmatch(outer[clause.end() :])):
        start = int(limit[1] or limit[2] or 0)
        with suppress(QueryFailed):
            rows, places, unfinished = ranked(f"LIMIT {database.max_rows}")
            given = places[start : start + size]
            if given and not (unfinished and given[-1] == places[-1]):
                first, end = bisect_left(places, given[0]), bisect_right(places, given[-1])
                ranks, choices = given, Expected(rows[first:end], places[first:end])
    return Expected(result.rows, ranks, arbitrary=cut, choices=choices, any_order=ordered is False)


def _ranks(rising: Rows, falling: Rows) -> tuple[list[int], bool]:
    """From rows whose ties are sorted both ways: each one's place, and whether they end within a tie."""
    # A run of tied rows ends wherever both orders have given the same rows.
    ranks = []
    rank = 0
    apart = Counter[tuple[Any, ...]]()
    for up, down in zip(rising, falling, strict=False):
        ranks.append(rank)
        for row, change in ((up, 1), (down, -1)):
            apart[row] += change
            if not apart[row]:
                del apart[row]
        rank += not apart
    return ranks, bool(apart)


def _outer(sql: str) -> str:
    """The query with all that is in brackets hidden: a subquery's or a window's order is not the result's."""
    text = masked(sql)
    changed = 1
    while changed:
        text, changed = re.subn(r"\([^()]*\)", lambda found: "#" * len(found[0]), text)
    return text


def difference(expected: Expected, rows: Rows, extra_columns: int) -> str:
    """Why the rows are not the expected ones, or "" if they are."""
    if len(rows) != len(expected.rows):
        return f"It gave {counted(len(rows), 'row')}, where the reference gives {len(expected.rows):,}."
    if not rows:
        return ""
    allowed = expected.choices or expected
    wanted, given = _comparable(allowed.rows, rows)
    if not len(wanted) <= len(given) <= len(wanted) + extra_columns:
        return f"It gave {counted(len(given), 'column')}, where the reference gives {len(wanted)}."
    # Rows that tie at a cut may stand in for each other, but not for a row that is in every right result.
    cut = Counter(allowed.ranks) - Counter(expected.ranks)
    needed = [rank not in cut for rank in allowed.ranks]
    if not _fits(wanted, given, [0] * len(needed), [0] * len(rows), needed):
        shown = (repr(list(each[:3]))[:200] for each in (rows, expected.rows))
        return "The values differ. Its rows begin {}, and the reference's {}.".format(*shown)
    if not expected.any_order and not _fits(wanted, given, allowed.ranks, expected.ranks, needed):
        return "It gave the right rows in the wrong order."
    if len(rows) == len(wanted) == 1:
        # SELECT min(x), max(x), avg(x) must not pass whichever of them was asked for.
        alike = {value for (value,) in given if isinstance(value, str) == isinstance(wanted[0][0], str)}
        if len(alike) > 1:
            return "It gave the right value among others of its kind, so which one it meant is not known."
    return ""


def _comparable(*results: Rows) -> list[list[_Column]]:
    """Each result's columns, in which numbers that differ only by float noise have been made equal."""
    tables = [[tuple(map(_plain, column)) for column in zip(*rows, strict=True)] for rows in results]
    numbers = {v for table in tables for column in table for v in column if isinstance(v, int | float)}
    same = {}
    first = math.nan
    for number in sorted(numbers):
        both_whole = number % 1 == 0 and first % 1 == 0
        if both_whole or not math.isclose(number, first, rel_tol=1e-11, abs_tol=1e-9):
            first = number
        same[number] = first
    return [[tuple(same.get(value, value) for value in column) for column in table] for table in tables]


def _plain(value: Any) -> Any:
    # strftime gives the year as '2024', which is the same answer as 2024. '007' is not 7.
    return int(value) if isinstance(value, str) and re.fullmatch(r"0|-?[1-9][0-9]{0,17}", value) else value


def _fits(
    wanted: Sequence[_Column],
    given: Sequence[_Column],
    ranks: Sequence[int],
    given_ranks: Sequence[int],
    needed: Sequence[bool],
) -> bool:
    """Whether each wanted column can be given its own column, so that whole rows agree within each rank.

    A wanted row that is not `needed` may be left out.
    """

    def extend(chosen: list[_Column], free: Counter[_Column]) -> bool:
        ours = list(zip(ranks, *wanted[: len(chosen)], strict=False))
        if (
            not Counter(compress(ours, needed))
            <= Counter(zip(given_ranks, *chosen, strict=False))
            <= Counter(ours)
        ):
            return False
        return len(chosen) == len(wanted) or any(
            extend([*chosen, column], free - Counter([column])) for column in free
        )

    return extend([], Counter(given))
