"""A table of text, and how one is found in a grid of cells whose header may lie under a title."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from bakeoff.agents.runtime.errors import InputError

# How many filled rows are searched for the header.
HEAD_ROWS = 50
MAX_COLUMNS = 500
EMPTY = "is empty. It needs column names, and rows under them."

# A row's number in its file, and its cells.
Line = tuple[int, list[str]]


@dataclass(frozen=True, slots=True)
class Row:
    number: int
    cells: dict[str, str]
    # In JSON and YAML, the objects that were spread over several cells, by their key.
    nested: dict[str, Any] = field(default_factory=dict, compare=False)

    def with_cell(self, column: str, text: str) -> "Row":
        return Row(self.number, self.cells | {column: text}, self.nested)


@dataclass(frozen=True, slots=True)
class Table:
    columns: tuple[str, ...]
    rows: list[Row]

    def filled(self, columns: Iterable[str]) -> list[str]:
        """Those of the columns that have a value in some row."""
        return [column for column in columns if any(row.cells[column] for row in self.rows)]


class Header(NamedTuple):
    known: int
    filled: int
    position: int


def column_name(text: str) -> str:
    """Normalise a column's name: `Case ID` and `caseId` are both `case_id`."""
    # Two small letters before the capital, so that nDCG stays one word.
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", unicodedata.normalize("NFKC", text))
    return re.sub(r"(?:_|[^\w.@])+", "_", text.lower()).strip("_")


def find_header(head: Sequence[Line], headers: Collection[str]) -> Header:
    """Find the row with the most known names. Of equals, take the fullest, since a title is short, then the first."""
    found = []
    for position, (_, cells) in enumerate(head):
        filled = [cell for cell in cells[:MAX_COLUMNS] if cell.strip()]
        names = {column_name(cell) for cell in filled if len(cell) < 200}
        known = sum(name in headers for name in names)
        # With no name to go by, a full row of data must not beat a header that has a gap.
        found.append(Header(known, len(filled) if known else min(len(filled), 2), position))
    return max(found, key=lambda header: (header.known, header.filled), default=Header(0, 0, 0))


def check_length(path: Path, length: int, max_rows: int) -> None:
    if length > max_rows:
        raise InputError(f"{path} has more than the limit of {max_rows:,} rows. Split it into smaller files.")


def check_width(path: Path, width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"{path} has more than the limit of {MAX_COLUMNS} columns. Delete those not needed.")


def split_header(
    path: Path, lines: Iterable[Line], headers: Collection[str], max_rows: int
) -> tuple[Line, list[Line]]:
    """The header and the rows under it, reading no further than the limit needs."""
    kept = list(islice(lines, HEAD_ROWS + max_rows + 1))
    if not kept:
        raise InputError(f"{path} {EMPTY}")
    header, *body = kept[find_header(kept[:HEAD_ROWS], headers).position :]
    check_length(path, len(body), max_rows)
    return header, body


def to_table(path: Path, header: Line, body: Sequence[Line]) -> Table:
    """Names the cells. A column with values and no name is `column_N`; one with neither is dropped."""
    number, titles = header
    width = max(len(cells) for _, cells in (header, *body))
    for _, cells in (header, *body):
        cells += [""] * (min(width, MAX_COLUMNS + 1) - len(cells))
    check_width(path, width)
    names = {
        place: column_name(title) or f"column_{place + 1}"
        for place, title in enumerate(titles)
        if title or any(cells[place] for _, cells in body)
    }
    for name, count in Counter(names.values()).items():
        if count > 1:
            raise InputError(
                f"{path}, row {number}: {count} columns are called {name}. Rename or delete one."
            )
    rows = [Row(number, {name: cells[place] for place, name in names.items()}) for number, cells in body]
    return Table(tuple(names.values()), rows)
