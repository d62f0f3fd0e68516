"""CSV and TSV. A row that does not line up with the header is refused, never shifted."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from numbers import Number
from pathlib import Path
from typing import TextIO

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.datasets.formats.files import clean, format_of
from bakeoff.evals.datasets.formats.grids import HEAD_ROWS, Line, Table, find_header, split_header, to_table

_SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar"}
_SEP_LINE = re.compile(r'"?sep=([^\w"\n])"?[ ,;\t]*(?=\n)', re.IGNORECASE)

# Apostrophes that are already there count as part of a formula, so that escaping can be undone.
_FORMULA = re.compile(r"['\s]*[-=+@\t\uff0d\uff1d\uff0b\uff20]")
# A person's '+' or '--force' is a quotation, not an escape.
_QUOTATION = re.compile(r"'[-=+@][^'\s]*'")
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)


def delimited_cells(path: Path, text: str) -> list[list[str]]:
    """The cells of every filled row, however ragged."""
    return [cells for _, cells in _lines(path, *_separated(path, text, ()), strict=False)]


def _separated(path: Path, text: str, headers: Collection[str]) -> tuple[str, str]:
    """The text without any `sep=` line, and its separator."""
    if declared := _SEP_LINE.match(text):
        return text[declared.end() :], declared[1]
    choices = sorted(_SEPARATORS, key=lambda mark: (mark == "\t") != (format_of(path) == ".tsv"))
    return text, max(choices, key=lambda mark: _fit(path, text, mark, headers))


def read_delimited(path: Path, text: str, headers: Collection[str], max_rows: int) -> Table:
    text, separator = _separated(path, text, headers)
    header, body = split_header(path, _lines(path, text, separator, strict=True), headers, max_rows)
    header_number, titles = header
    named = max(place for place, title in enumerate(titles, 1) if title.strip())
    # Even an empty cell too many is refused, since a stray comma pushes an empty last column out.
    # But several rows that all have it come from a program that ends each with a separator.
    widest = len(titles) + (len(body) > 2 and all(len(cells) == len(titles) + 1 for _, cells in body))
    for number, cells in (header, *body):
        if not named <= len(cells) <= widest or "".join(cells[named:]).strip():
            mark = _SEPARATORS.get(separator, separator)
            raise InputError(
                f"{path}, row {number}: {len(cells)} cell(s), but the header in row {header_number} has {named}. "
                f"Give every row one cell for each column, and put double quotes around text with a {mark} "
                "or a line break in it."
            )
        cells[:] = [(_unescape(cell) if cell[:1] == "'" else cell).strip() for cell in cells[:named]]
    return to_table(path, header, body)


def _fit(path: Path, text: str, separator: str, headers: Collection[str]) -> tuple[int, int]:
    """How well a separator splits the file's header. Higher is better."""
    head = list(islice(_lines(path, text[:100_000], separator, strict=False), HEAD_ROWS))
    header = find_header(head, headers)
    # Without known names, the separator is the one that splits the earliest row.
    return header.known, header.filled if header.known else header.filled * HEAD_ROWS - header.position


def _lines(path: Path, text: str, separator: str, *, strict: bool) -> Iterator[Line]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    reader = csv.reader(_split(text, separator), delimiter=separator, skipinitialspace=True, strict=strict)
    number = 1
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield number, cells
            number += 1
            line = reader.line_num + 1
    except csv.Error:
        where = f"row {number}" if line == number else f"row {number} (line {line})"
        raise InputError(
            f"{path}, {where}: a double quote is not closed, or text follows the closing one. "
            'Put quotes around the whole cell, and write each quote inside it twice ("").'
        ) from None


def _split(text: str, separator: str) -> Iterator[str]:
    # The strict parser would refuse harmless spaces after a closing quote.
    padding = re.compile(rf'"(?<!"") +(?={re.escape(separator)}|$)')
    for found in re.finditer(r".*\n|.+", text):
        line = found[0]
        yield padding.sub('"', line) if '"' in line else line


def write_csv(out: TextIO, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write rows to a file opened as utf-8-sig with newline="". No text cell can run as a formula."""
    csv.writer(out).writerows(map(_cell, row) for row in chain([columns], rows))


def _cell(value: object) -> str:
    # pandas' own missing values are known by name, to spare importing it.
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return ""
    if isinstance(value, Number):
        return str(value) if value == value else ""
    text = clean(str(value))
    if not _FORMULA.match(text) or _NUMBER.fullmatch(text) or _QUOTATION.match(text):
        return text
    return f"' {text}" if _QUOTATION.match(f"'{text}") else f"'{text}"


def _unescape(cell: str) -> str:
    return cell[1:] if _FORMULA.match(cell) and not _QUOTATION.match(cell) else cell
