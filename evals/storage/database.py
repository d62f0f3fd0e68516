"""The SQLite file: one connection a thread, and transactions that take the write lock first."""

import json
import sqlite3
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.storage.encoding import encode
from bakeoff.evals.storage.errors import StoreError
from bakeoff.evals.storage.migrations import migrate

_DAMAGED = (
    "The store is damaged ({}). Put back a copy of bakeoff.sqlite, rescue it with sqlite3's .recover, "
    "or set BAKEOFF_HOME to start afresh."
)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        # The other subclasses are mistakes in our own SQL.
        if type(error) not in (sqlite3.DatabaseError, sqlite3.OperationalError):
            raise
        raise _store_error(error) from None


def _store_error(error: sqlite3.DatabaseError) -> StoreError:
    cause = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")
    if cause.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return StoreError(_DAMAGED.format(error))
    if cause.startswith("SQLITE_BUSY"):
        return StoreError("Another program has the store locked. Close it, then resume.")
    return StoreError(f"The store could not be written or read ({error}). Free some disk space, then resume.")


class Rows:
    """A query's rows. A damaged page shows only when it is reached, which may be at any of them."""

    def __init__(self, cursor: sqlite3.Cursor) -> None:
        self._cursor = cursor

    def __iter__(self) -> Iterator[Any]:
        with _explained():
            # Not from the cursor itself, which would be closed with this generator, perhaps too late.
            yield from iter(self._cursor.fetchone, None)

    def fetchone(self) -> Any:
        with _explained():
            return self._cursor.fetchone()

    def fetchall(self) -> list[Any]:
        with _explained():
            return self._cursor.fetchall()


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._local = threading.local()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            # Kept open: when the last connection closes, SQLite folds and deletes its log, which is slow.
            self._first = self._connection
            with FileLock(f"{path}.lock"):
                migrate(self._first, path)
        except (OSError, sqlite3.DatabaseError) as error:
            raise InputError(
                f"{path} cannot be opened ({error}). Check the disk, or set BAKEOFF_HOME."
            ) from None

    @property
    def _connection(self) -> sqlite3.Connection:
        if not hasattr(self._local, "connection"):
            connection = sqlite3.connect(self.path, timeout=30, isolation_level=None, check_same_thread=False)
            connection.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL")
            self._local.connection = connection
        mine: sqlite3.Connection = self._local.connection
        return mine

    def read(self, sql: str, values: Sequence[Any] = ()) -> Rows:
        with _explained():
            return Rows(self._connection.execute(sql, values))

    @contextmanager
    def write(self) -> Iterator[sqlite3.Connection]:
        """A transaction. Inside another, it joins that one."""
        connection = self._connection
        if connection.in_transaction:
            yield connection
            return
        with _explained():
            connection.execute("BEGIN IMMEDIATE")
            with connection:
                yield connection


def pack(value: Any) -> bytes:
    return zlib.compress(json.dumps(value, default=encode).encode(), 1)


def unpack(packed: bytes) -> Any:
    try:
        return json.loads(zlib.decompress(packed))
    except zlib.error as error:
        raise StoreError(_DAMAGED.format(error)) from None
