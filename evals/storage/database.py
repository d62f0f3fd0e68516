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

    def read(self, sql: str, values: Sequence[Any] = ()) -> sqlite3.Cursor:
        return self._connection.execute(sql, values)

    @contextmanager
    def write(self) -> Iterator[sqlite3.Connection]:
        """A transaction. Inside another, it joins that one."""
        connection = self._connection
        if connection.in_transaction:
            yield connection
            return
        try:
            connection.execute("BEGIN IMMEDIATE")
            with connection:
                yield connection
        except sqlite3.OperationalError as error:
            raise StoreError(
                f"The store could not be written ({error}). Free some disk space, then resume."
            ) from None


def pack(value: Any) -> bytes:
    return zlib.compress(json.dumps(value, default=encode).encode(), 1)


def unpack(packed: bytes) -> Any:
    return json.loads(zlib.decompress(packed))
