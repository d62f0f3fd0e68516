"""Reads and writes tables of text."""

import csv
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO


@dataclass(frozen=True, slots=True)
class Row:
    number: int
    cells: dict[str, str]


@dataclass(frozen=True, slots=True)
class Table:
    columns: tuple[str, ...]
    rows: list[Row]


def column_name(text: str) -> str:
    return re.sub(r"[^\w.@]+", "_", text.lower()).strip("_")


def read_table(path: Path, headers: Collection[str], max_rows: int) -> Table:
    with path.open(encoding="utf-8-sig", newline="") as file:
        header, *body = csv.reader(file)
    columns = tuple(map(column_name, header))
    rows = [Row(n, dict(zip(columns, map(str.strip, r), strict=True))) for n, r in enumerate(body, 2) if r]
    return Table(columns, rows)


def write_csv(out: TextIO, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    writer = csv.writer(out)
    writer.writerow(columns)
    writer.writerows([None if cell != cell else cell for cell in row] for row in rows)
