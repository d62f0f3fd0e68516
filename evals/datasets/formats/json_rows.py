"""JSON and JSONL as a table, with numbers kept as they were typed."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.datasets.formats.files import MB, clean, format_of, located, read_start
from bakeoff.evals.datasets.formats.grids import (
    MAX_COLUMNS,
    Row,
    Table,
    check_length,
    check_width,
    column_name,
)

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


class Numeral(str):
    """A JSON number as it was typed: 1.10, not 1.1."""


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise InputError(f"the key {key!r} comes twice in one object. Delete one.")
    return found


DECODER = json.JSONDecoder(
    object_pairs_hook=unique_keys,
    parse_int=Numeral,
    parse_float=Numeral,
    # Python writes a missing value as NaN.
    parse_constant=lambda word: None if word == "NaN" else Numeral(word),
)
_VISIBLE = re.compile(r"\S|\Z")
_key_name = lru_cache(maxsize=4096)(column_name)


def has_keys(path: Path, *patterns: str) -> bool:
    """Whether a JSON file has all these keys near its start, which tells a data set's shape cheaply."""
    if format_of(path) not in JSON_SUFFIXES or not path.is_file():
        return False
    try:
        # Without its zeros, UTF-16 shows the same keys.
        start = read_start(path, MB).replace(b"\0", b"")
    except OSError:
        return False
    return all(re.search(rb"(?<!\\)" + pattern.encode(), start) for pattern in patterns)


def read_records(path: Path, text: str, headers: Collection[str], max_rows: int) -> Table:
    listed = text.lstrip().startswith("[")
    records = list(islice(read_values(path, text, DECODER, listed=listed), max_rows + 1))
    return records_table(path, records, headers, max_rows, listed=listed)


def records_table(
    path: Path, records: list[tuple[int, Any]], headers: Collection[str], max_rows: int, *, listed: bool
) -> Table:
    if len(records) == 1 and isinstance(records[0][1], dict) and not listed:
        with located(f"{path}, top level"):
            records = list(enumerate(_unwrap(records[0][1], headers), 1)) or records
    check_length(path, len(records), max_rows)
    rows: list[Row] = []
    columns: dict[str, str] = {}
    wide = _wide_objects(record for _, record in records)
    for number, record in records:
        with located(f"{path}, row {number}"):
            cells = flatten(record, whole=wide)
        columns |= dict.fromkeys(cells, "")
        check_width(path, len(columns))
        if any(cells.values()):
            nested = {_key_name(str(key)): value for key, value in record.items() if isinstance(value, dict)}
            rows.append(Row(number, cells, nested))
    return Table(tuple(columns), [Row(row.number, columns | row.cells, row.nested) for row in rows])


def _wide_objects(records: Iterable[Any]) -> set[str]:
    """Keys whose objects would make too many columns. Their own keys are data, such as the names of files."""
    inner = defaultdict[str, set[str]](set)
    for record in records:
        for key, value in record.items() if isinstance(record, dict) else ():
            if isinstance(value, dict) and len(inner[key]) < MAX_COLUMNS:
                with suppress(InputError, RecursionError):  # reported later, with its row
                    inner[key].update(flatten(value))
    wide = set()
    while sum(map(len, inner.values())) > MAX_COLUMNS * 0.9:
        widest = max(inner, key=lambda key: len(inner[key]))
        wide.add(widest)
        del inner[widest]
    return wide


def read_values(
    path: Path, text: str, decoder: json.JSONDecoder, *, listed: bool
) -> Iterator[tuple[int, Any]]:
    """Yield a list's items with their positions, or JSONL's values with their lines. A limit can end it early."""

    def skip(position: int) -> int:
        return next(_VISIBLE.finditer(text, position)).start()

    start = skip(skip(0) + 1 if listed else 0)
    number = 1 if listed else text.count("\n", 0, start) + 1
    try:
        while not text.startswith("]", start) if listed else start < len(text):
            with located(f"{path}, row {number}"):
                value, end = decoder.raw_decode(text, start)
            yield number, value
            end = skip(end)
            if listed and not text.startswith("]", end):
                if not text.startswith(",", end):
                    raise json.JSONDecodeError("Expecting ',' or ']'", text, end)
                end = skip(end + 1)
            number += 1 if listed else text.count("\n", start, end)
            start = end
        if listed and skip(start + 1) < len(text):
            raise json.JSONDecodeError("Extra data", text, skip(start + 1))
    except json.JSONDecodeError as error:
        column = f", column {error.colno}" if error.pos < len(text) else ""
        raise InputError(
            f"{path}, line {error.lineno}{column}: not valid JSON ({error.msg}). Look for a "
            "missing quote or bracket, a comment, or a comma too many."
        ) from None


def _unwrap(whole: dict[str, Any], headers: Collection[str]) -> list[Any]:
    """The rows inside a file's only object. Nothing, if that object is itself a row."""
    # promptfoo's configuration also lists prompts and providers.
    if "tests" in whole and {"prompts", "providers"} & whole.keys():
        tests = whole["tests"] if isinstance(whole["tests"], list) else [whole["tests"]]
        if elsewhere := [test for test in tests if isinstance(test, str)]:
            raise InputError(
                f"the tests are in {elsewhere[0].removeprefix('file://')}. Give that file instead."
            )
        return tests
    if isinstance(turns := whole.get("turns"), list) and all(isinstance(turn, str) for turn in turns):
        return []  # one conversation, whose lists are not columns
    values = list(whole.values())
    lists = {key: v for key, v in whole.items() if isinstance(v, list) and v and isinstance(v[0], dict)}
    known = [key for key, items in lists.items() if any(name in headers for name in flatten(items[0]))]
    if len(known) > 1:
        raise InputError(f"{' and '.join(map(repr, known))} each hold rows. Keep one in the file.")
    if known:
        return lists[known[0]]
    if len(lists) == 1 and not any(name in headers for name in flatten(whole)):
        return next(iter(lists.values()))
    if len(whole) == 1 and any("role" in items[0] or "from" in items[0] for items in lists.values()):
        return []  # one conversation
    # One list for each column, as Hugging Face datasets and Ragas have it.
    if values and all(isinstance(value, list) for value in values):
        if len(set(map(len, values))) > 1:
            raise InputError("the lists differ in length. Give each one item for each row.")
        return [dict(zip(whole, row, strict=True)) for row in zip(*values, strict=True)]
    # One object for each column, keyed by row number, as pandas writes by default.
    if values and all(
        isinstance(value, dict) and all(str(key).isdigit() for key in value) for value in values
    ):
        numbers = dict.fromkeys(number for value in values for number in value)
        return [{key: value.get(number) for key, value in whole.items()} for number in numbers]
    return []


def flatten(record: Any, prefix: str = "", whole: Collection[str] = ()) -> dict[str, str]:
    """An object as cells. A nested object becomes `outer.inner` columns, unless its key is in `whole`."""
    if not isinstance(record, dict):
        raise InputError('this is not an object. Write each row as {"column": "value", ...}.')
    cells: dict[str, str] = {}
    for key, value in record.items():
        name = prefix + (_key_name(str(key)) or "unnamed")
        found = (
            flatten(value, f"{name}.")
            if isinstance(value, dict) and key not in whole
            else {name: as_text(value)}
        )
        if twice := found.keys() & cells.keys():
            raise InputError(f"two keys both mean {min(twice)}. Rename or delete one.")
        cells |= found
    return cells


def as_text(value: Any) -> str:
    if value is None:
        return ""
    return clean(value if isinstance(value, str) else _dump(value)).strip()


def _dump(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_dump, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_dump(key)}: {_dump(item)}" for key, item in value.items()) + "}"
    return value if isinstance(value, Numeral) else json.dumps(value, ensure_ascii=False, default=str)
