"""Read a SQLite file with queries that nobody has vetted."""

import re
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from time import monotonic
from typing import Any

from bakeoff.agents.runtime.stoppable import stoppable
from bakeoff.agents.tools.fences import code_blocks

MAX_VALUE_BYTES = 2**20
MAX_RESULT_BYTES = 20 * 2**20
READ_ONLY = "The database is read-only. Only a SELECT query may run: no writes, ATTACH or PRAGMA."

_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE, sqlite3.SQLITE_FUNCTION}
# What SQLite asks for itself on opening json_each or a full-text table. Neither can change the file.
_INTERNAL = {(sqlite3.SQLITE_UPDATE, "sqlite_master"), (sqlite3.SQLITE_PRAGMA, "data_version")}
_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*]|(--[^\n]*|/\*.*?(?:\*/|\Z))""", re.DOTALL)
_OTHER_STATEMENT = re.compile(
    r"[\s;]*(alter|analyze|attach|begin|commit|create|delete|detach|drop|end|explain|insert|pragma|reindex"
    r"|release|replace|rollback|savepoint|update|vacuum)\b",
    re.IGNORECASE,
)


class QueryFailed(Exception):
    """The query was refused or is wrong. The message is written for a model to correct from."""


@dataclass(frozen=True)
class Result:
    columns: tuple[str, ...]
    rows: list[tuple[Any, ...]]
    # The table and column of everything that the query reads.
    reads: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class ReadOnlyDatabase:
    path: Path
    seconds: float = 5
    max_rows: int = 10_000

    async def query(self, sql: str, values: Sequence[Any] = (), *, dry: bool = False) -> Result:
        return await stoppable(lambda stop: self.run(sql, values, dry=dry, stop=stop))

    def run(
        self, sql: str, values: Sequence[Any] = (), *, dry: bool = False, stop: Event | None = None
    ) -> Result:
        """Run a query, blocking. A `dry` run compiles it and reads no data."""
        if not masked(sql).strip("; \t\r\n"):
            raise QueryFailed("The query is empty.")
        if _OTHER_STATEMENT.match(masked(sql)):
            raise QueryFailed(READ_ONLY)
        deadline = monotonic() + self.seconds
        reads = dict[tuple[str, str], None]()
        denied = list[int]()

        def authorize(action: int, first: str | None, second: str | None, *_: str | None) -> int:
            if action == sqlite3.SQLITE_READ and first and second:
                reads[first, second] = None
            if action in _READING or (action, first) in _INTERNAL:
                return sqlite3.SQLITE_OK
            denied.append(action)
            return sqlite3.SQLITE_DENY

        try:
            # Immutable, so that not even a lock or a journal is left beside the user's file.
            with closing(sqlite3.connect(f"{self.path.as_uri()}?mode=ro&immutable=1", uri=True)) as db:
                db.text_factory = lambda raw: raw.decode(errors="replace")
                db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
                db.set_authorizer(authorize)
                db.set_progress_handler(lambda: monotonic() > deadline or bool(stop and stop.is_set()), 1000)
                cursor = db.execute(f"EXPLAIN {sql}" if dry else sql, values)
                if dry:
                    return Result((), [], tuple(reads))
                return Result(
                    tuple(each[0] for each in cursor.description), self._fetch(cursor), tuple(reads)
                )
        except (sqlite3.Error, ValueError) as error:
            if denied:
                raise QueryFailed(READ_ONLY) from None
            if getattr(error, "sqlite_errorname", "") == "SQLITE_INTERRUPT":
                raise QueryFailed(
                    f"The query was stopped at the limit of {self.seconds:g} s. "
                    "Look for a join with no condition or a recursion with no end."
                ) from None
            raise QueryFailed(f"{str(error).rstrip('.')}.") from None

    def _fetch(self, cursor: sqlite3.Cursor) -> list[tuple[Any, ...]]:
        rows = list[tuple[Any, ...]]()
        size = 0
        for row in cursor:
            size += sum(len(value) if isinstance(value, str | bytes) else 8 for value in row)
            if len(rows) == self.max_rows or size > MAX_RESULT_BYTES:
                limit = (
                    f"{MAX_RESULT_BYTES >> 20} MB" if size > MAX_RESULT_BYTES else f"{self.max_rows:,} rows"
                )
                raise QueryFailed(
                    f"The result is over the limit of {limit}. Filter it, aggregate it or add a LIMIT."
                )
            rows.append(row)
        return rows

    def definitions(self) -> dict[str, str]:
        """Each table's and view's CREATE statement."""
        listing = (
            "SELECT name, sql FROM sqlite_master "
            "WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY name"
        )
        return dict(ReadOnlyDatabase(self.path).run(listing).rows)


def quoted(name: str) -> str:
    # SQLite reads an unknown name in double quotes as a string; in backticks it is an error.
    return "`" + name.replace("`", "``") + "`"


def masked(sql: str) -> str:
    """The query at the same length, with comments blanked and quoted text hidden, so that only keywords match."""
    return _QUOTED.sub(lambda found: (" " if found[1] else "_") * len(found[0]), sql)


def query_in(reply: str) -> str:
    """The first statement in a reply, with or without a code fence, or "" if there is none."""
    for text in (*code_blocks(reply), reply):
        # In prose, "select" and "with" are ordinary words.
        opening = r"(?i:^[ \t]*select|\bwith\s+(?:recursive\s+)?\w+\s*(?:\([^()]*\))?\s*as\s*\()|\bSELECT\b"
        if found := re.search(opening, text, re.MULTILINE):
            rest = text[found.start() :]
            if text is reply:
                rest = rest.partition("`" if text[: found.start()].endswith("`") else "\n\n")[0]
            return rest[: len(masked(rest).partition(";")[0])].strip()
    return ""
