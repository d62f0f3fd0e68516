"""The SQLite file: one connection a thread, and transactions that take the write lock first."""

import asyncio
import json
import sqlite3
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from time import monotonic
from typing import Any

from filelock import FileLock

from bakeoff.agents.runtime.errors import InputError, KnownError
from bakeoff.evals.storage.encoding import encode
from bakeoff.evals.storage.migrations import migrate

# How long a write waits for another writer.
PATIENCE_S = 30
_LOCKED = "Another program has the store locked. Close it, then resume."
_DAMAGED = (
    "The store is damaged ({}). Put back a copy of bakeoff.sqlite, rescue it with sqlite3's .recover, "
    "or set BAKEOFF_HOME to start afresh."
)


class StoreError(KnownError):
    """The store is full, locked or damaged."""


class Busy(KnownError):
    """Another process is running the experiment."""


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
        return StoreError(_LOCKED)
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
            path.parent.mkdir(0o700, parents=True, exist_ok=True)  # traces may hold customers' words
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
            connection = sqlite3.connect(
                self.path, timeout=PATIENCE_S, isolation_level=None, check_same_thread=False
            )
            connection.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL")
            self._local.connection = connection
        mine: sqlite3.Connection = self._local.connection
        return mine

    def read(self, sql: str, values: Sequence[Any] = ()) -> Rows:
        with _explained():
            return Rows(self._connection.execute(sql, values))

    def is_busy(self) -> bool:
        """Whether another writer has the store now. Any other trouble is left for the write to report."""
        connection = self._connection
        connection.execute("PRAGMA busy_timeout = 0")
        try:
            connection.execute("BEGIN IMMEDIATE")
            connection.execute("ROLLBACK")
        except sqlite3.DatabaseError as error:
            return error.sqlite_errorname.startswith("SQLITE_BUSY")
        finally:
            connection.execute(f"PRAGMA busy_timeout = {PATIENCE_S * 1000}")
        return False

    async def wait_until_free(self) -> None:
        """Wait until no other writer has the store. On an event loop, SQLite's own wait would stop every trial."""
        began = monotonic()
        while self.is_busy():
            if monotonic() - began > PATIENCE_S:
                raise StoreError(_LOCKED)
            await asyncio.sleep(0.02)

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Make the reads inside it see the store at one moment. It holds up no writer."""
        self._connection.execute("BEGIN")
        with self._connection:
            yield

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
