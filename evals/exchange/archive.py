"""One experiment, whole, as a zip file that opens in any home.

The file has a JSONL file for each of the store's tables, `bakeoff.json` with the store's version and the number of
rows, and under `files/` any that the suite keeps outside the store, named by their SHA-256. It is read into a scratch
store of that version, so the store's migrations open every earlier archive too.
"""

import hashlib
import json
import re
import shutil
import sqlite3
import zlib
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.files import replacing
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.locations import received_file
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.storage import copying
from bakeoff.evals.storage.database import Busy, StoreError, pack, unpack
from bakeoff.evals.storage.migrations import MIGRATIONS, migrate
from bakeoff.evals.storage.store import Store
from bakeoff.evals.tasks import find_task_type

MAX_UNPACKED_GB = 2
MAX_ROW_MB = 256
_ABOUT = "bakeoff.json"
# What reading values of the wrong shape can raise.
_DAMAGE = (
    *(BadZipFile, zlib.error, EOFError, sqlite3.IntegrityError, sqlite3.ProgrammingError),
    *(ValueError, LookupError, TypeError, AttributeError, OverflowError, RuntimeError),
)


def is_archive(name: str | Path) -> bool:
    return Path(name).suffix.lower() == ".zip"


def write_archive(store: Store, id: str, out: Path | IO[bytes]) -> None:
    experiment = store.get(id)
    if experiment.running:
        raise Busy(f"'{experiment.name}' is running. Stop it first, or wait for it.")
    suite = store.suite(experiment)
    with ZipFile(out, "w", ZIP_DEFLATED) as archive, store.database.snapshot():
        counts = dict.fromkeys(copying.TABLES, 0)
        for table in copying.TABLES:
            with archive.open(f"{table}.jsonl", "w", force_zip64=True) as rows:
                for row in copying.rows_of(store, id, table):
                    # What the store compresses is written plain, so that the zip's sizes are the true ones.
                    plain = {name: unpack(it) if isinstance(it, bytes) else it for name, it in row.items()}
                    rows.write(f"{json.dumps(plain)}\n".encode())
                    counts[table] += 1
        archive.writestr(_ABOUT, json.dumps({"store_version": len(MIGRATIONS), "rows": counts}))

        for digest, file in find_task_type(suite.kind).outside_files(suite).items():
            archive.write(file, f"files/{digest}")
        _check_size(archive, f"'{experiment.name}'")


def read_archive(store: Store, path: Path, name: str | None = None) -> Experiment:
    """Adds the experiment to the store, under its own name unless given one. Nothing in the file is run."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        try:
            with ZipFile(path) as archive:
                scratch, files = _unpack(archive, path, Path(folder))
            experiment = _checked(scratch)
        except InputError:
            raise
        except (*_DAMAGE, StoreError) as error:
            raise InputError(
                f"{path.name} is damaged, so nothing was imported ({type(error).__name__}). Export it again."
            ) from None
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from None
        name = store.check_name(experiment.name if name is None else name)
        for file in files:
            kept = received_file(file.name, store.home)
            kept.parent.mkdir(exist_ok=True)
            with replacing(kept) as draft:
                shutil.copyfile(file, draft)
        return copying.copy_experiment(scratch, _received(experiment), store, name)


def _unpack(archive: ZipFile, path: Path, folder: Path) -> tuple[Store, list[Path]]:
    if _ABOUT not in archive.namelist():
        raise InputError(
            f"{path.name} was not made by `bakeoff export --all`. Unzip it, and import a file in it."
        )
    _check_size(archive, path.name)
    about = json.loads(archive.read(_ABOUT))
    version = int(about["store_version"])
    if version > len(MIGRATIONS):
        raise InputError(f"{path.name} was written by a newer Bakeoff. Upgrade to open it.")
    with closing(sqlite3.connect(folder / "bakeoff.sqlite", isolation_level=None)) as db:
        migrate(db, path, up_to=version)
        db.executescript("PRAGMA foreign_keys = ON; BEGIN")
        for table in copying.TABLES:
            if types := {name: kind for _, name, kind, *_ in db.execute(f"PRAGMA table_info({table})")}:
                with archive.open(f"{table}.jsonl") as rows:
                    while line := rows.readline(MAX_ROW_MB * 2**20):
                        row = json.loads(line)
                        stored = {it: pack(row[it]) if types[it] == "BLOB" else row[it] for it in types}
                        copying.insert(db, table, stored)
                if db.execute(f"SELECT count(*) FROM {table}").fetchone() != (about["rows"][table],):
                    raise ValueError(f"rows of {table} are missing")
        db.execute("COMMIT")
    names = [name for name in archive.namelist() if re.fullmatch("files/[0-9a-f]{64}", name)]
    files = [Path(archive.extract(name, folder)) for name in names]
    for file in files:
        with file.open("rb") as content:
            if hashlib.file_digest(content, "sha256").hexdigest() != file.name:
                raise ValueError(file.name)
    return Store(folder), files


def _checked(scratch: Store) -> Experiment:
    """Reads everything once, so that nothing which would break a page gets into the real store."""
    # Imported here, since every export loads this module and needs no pandas.
    from bakeoff.evals.analysis.results import Results

    (experiment,) = scratch.all()
    scratch.suite(experiment, documents=True, whole=True)
    cases = Results(scratch, experiment).cases
    if any(stored.trial.case_id not in cases for stored in scratch.trials.each(experiment.id)):
        raise ValueError("a trial has no question")
    return experiment


def _received(experiment: Experiment) -> Experiment:
    """The experiment with its consent to run code withdrawn, since whoever receives it has not given that."""

    def disarmed(plan: Plan | None) -> Plan | None:
        return plan and plan.model_copy(update={"allow_code": False, "unprotected": False})

    recorded = experiment.provenance
    provenance = recorded.changed(origin=recorded.origin or experiment.id, scoring=disarmed(recorded.scoring))
    return replace(experiment, plan=disarmed(experiment.plan), provenance=provenance)


def _check_size(archive: ZipFile, name: str) -> None:
    # ZipFile never reads more of a member than the size that it declares.
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_GB * 2**30:
        raise InputError(
            f"{name} is over the limit of {MAX_UNPACKED_GB} GB unpacked. Export its CSV instead."
        )
