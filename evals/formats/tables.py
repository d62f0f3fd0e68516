"""Reads a table as people really save it, and writes one that is safe to open in Excel."""

from collections.abc import Collection
from pathlib import Path

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.formats.delimited import read_delimited, write_csv
from bakeoff.evals.formats.files import MB, decode, read_bytes
from bakeoff.evals.formats.grids import EMPTY, Row, Table, column_name
from bakeoff.evals.formats.json_rows import read_records
from bakeoff.evals.formats.workbooks import read_workbook

__all__ = ["MAX_TABLE_BYTES", "TABLE_SUFFIXES", "Row", "Table", "column_name", "read_table", "write_csv"]

MAX_TABLE_BYTES = 200 * MB
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
# Excel gives its "Unicode Text", which is tab-separated, the suffix .txt.
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", *JSON_SUFFIXES)


def read_table(path: Path, headers: Collection[str], max_rows: int) -> Table:
    """Every cell as text. `headers` are normalised column names, by which the header is found under a title."""
    suffix = path.suffix.lower()
    data = read_bytes(path, MAX_TABLE_BYTES)
    if suffix not in TABLE_SUFFIXES:
        raise InputError(
            f"{path} is not a kind of table that can be read. Save it as CSV, TSV, xlsx or JSON."
        )
    if not data:
        table = Table((), [])
    elif suffix == ".xlsx":
        table = read_workbook(path, data, headers, max_rows)
    elif data.startswith(b"PK\x03\x04"):
        raise InputError(f"{path} is a workbook or an archive, not text. If it is a workbook, name it .xlsx.")
    else:
        read = read_records if suffix in JSON_SUFFIXES else read_delimited
        table = read(path, decode(path, data), headers, max_rows)
    if not table.columns:
        raise InputError(f"{path} {EMPTY}")
    return table
