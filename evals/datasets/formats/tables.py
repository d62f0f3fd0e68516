"""Reads a table as people really save it, in any of the supported formats."""

from collections.abc import Collection
from pathlib import Path

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.datasets.formats.delimited import read_delimited
from bakeoff.evals.datasets.formats.files import MB, decode, format_of, read_bytes
from bakeoff.evals.datasets.formats.grids import EMPTY, Table
from bakeoff.evals.datasets.formats.json_rows import JSON_SUFFIXES, read_records
from bakeoff.evals.datasets.formats.workbooks import read_workbook

MAX_TABLE_BYTES = 200 * MB
YAML_SUFFIXES = (".yaml", ".yml")
# Excel gives its "Unicode Text", which is tab-separated, the suffix .txt.
TABLE_SUFFIXES = (".xlsx", ".csv", ".tsv", ".txt", *JSON_SUFFIXES, *YAML_SUFFIXES)


def read_table(path: Path, headers: Collection[str], max_rows: int) -> Table:
    """Read every cell as text. `headers` are normalised column names, by which the header is found under a title."""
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
    elif suffix in YAML_SUFFIXES:
        # Imported here, since every command loads this module and few read YAML.
        from bakeoff.evals.datasets.formats.yaml_rows import read_yaml

        table = read_yaml(path, decode(path, data), headers, max_rows)
    else:
        read = read_records if suffix in JSON_SUFFIXES else read_delimited
        table = read(path, decode(path, data), headers, max_rows)
    if not table.columns:
        raise InputError(f"{path} {EMPTY}")
    return table
