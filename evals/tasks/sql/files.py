"""Find a suite's database, and make sure that it is the one its experiment began with."""

import hashlib
from functools import lru_cache
from pathlib import Path

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.tools.sql.database import ReadOnlyDatabase
from bakeoff.evals.records.locations import DATA, received_file
from bakeoff.evals.records.suite import Suite

SUFFIXES = (".sqlite", ".sqlite3", ".db")


def find_database(toml: Path, named: str) -> Path:
    if named:
        return (toml.parent / Path(named).expanduser()).resolve()
    found = [file for file in toml.parent.iterdir() if file.suffix.lower() in SUFFIXES]
    if len(found) != 1:
        raise InputError(
            f'{toml}: the folder has {len(found)} SQLite files. Name one under [sql], as database = "FILE".'
        )
    return found[0].resolve()


def path_of(suite: Suite) -> Path:
    received = received_file(Path(suite.details["sha256"]).name)
    # An absolute path stays as it is.
    return received if received.is_file() else Path(DATA / suite.details["database"])


def open_database(suite: Suite) -> ReadOnlyDatabase:
    path = path_of(suite)
    if digest_of(path) != suite.details["sha256"]:
        raise InputError(
            f"{path} has changed since this experiment began, so old and new trials would not compare. "
            "Put the earlier file back, or start a new experiment."
        )
    return ReadOnlyDatabase(path, suite.details["seconds"], suite.details["max_rows"])


def digest_of(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"The database {path} is not there. Put it back, or correct database under [sql].")
    log = path.with_name(f"{path.name}-wal")
    if log.is_file() and log.stat().st_size:
        raise InputError(
            f"{path} has changes waiting in {log.name}. Close the program that is using it, "
            "or use a copy made with VACUUM INTO."
        )
    facts = path.stat()
    try:
        return _hash(path, (facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check its permissions.") from None


@lru_cache(maxsize=32)
def _hash(path: Path, version: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
