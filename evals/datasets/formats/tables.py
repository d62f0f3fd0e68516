"""Reads a table as people really save it, and writes one that is safe to open in Excel."""

from collections.abc import Collection
from pathlib import Path

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.datasets.formats.delimited import read_delimited
from bakeoff.evals.datasets.formats.files import MB, decode, format_of, read_bytes
from bakeoff.evals.datasets.formats.grids import EMPTY, Table
from bakeoff.evals.datasets.formats.json_rows import JSON_SUFFIXES, read_records
from bakeoff.evals.datasets.formats.workbooks import read_workbook


def _read_yaml(path: Path, text: str, headers: Collection[str], max_rows: int) -> Table:
    # Imported here, since every command loads this module and few read YAML.
    from bakeoff.evals.datasets.formats.yaml_rows import read_yaml

    return read_yaml(path, text, headers, max_rows)


MAX_TABLE_BYTES = 200 * MB
YAML_SUFFIXES = (".yaml", ".yml")
_TEXT_READERS = {
    # Excel gives its "Unicode Text", which is tab-separated, the suffix .txt.
    **dict.fromkeys((".csv", ".tsv", ".txt"), read_delimited),
    **dict.fromkeys(JSON_SUFFIXES, read_records),
    **dict.fromkeys(YAML_SUFFIXES, _read_yaml),
}
TABLE_SUFFIXES = (".xlsx", *_TEXT_READERS)


def read_table(path: Path, headers: Collection[str], max_rows: int) -> Table:
    """Every cell as text. `headers` are normalised column names, by which the header is found under a title."""
    suffix = format_of(path)
    data = read_bytes(path, MAX_TABLE_BYTES)
    if suffix not in TABLE_SUFFIXES:
        raise InputError(
            f"{path} is not a kind of table that can be read. Save it as CSV, TSV, xlsx, JSON or YAML."
        )
    if not data:
        table = Table((), [])
    elif suffix == ".xlsx":
        table = read_workbook(path, data, headers, max_rows)
    elif data.startswith(b"PK\x03\x04"):
        raise InputError(f"{path} is a workbook or an archive, not text. If it is a workbook, name it .xlsx.")
    else:
        table = _TEXT_READERS[suffix](path, decode(path, data), headers, max_rows)
    if not table.columns:
        raise InputError(f"{path} {EMPTY}")
    return table
