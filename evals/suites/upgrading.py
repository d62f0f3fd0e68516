"""Keep the questions of suites that 0.1.0 saved, now that more columns have a meaning."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.files import write_whole


def upgrade_saved_suites(home: Path) -> None:
    """Upgrade the suites of a home from 0.1.0. Call it before opening the store, whose version tells the release."""
    if _store_version(home / "bakeoff.sqlite") != 1:
        return
    for folder in home.glob("suites/*/"):
        # A suite that cannot be read says so when it is used.
        with suppress(InputError, ValueError, OSError):
            _ignore_newer_columns(folder)


def _store_version(file: Path) -> int:
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"{file.resolve().as_uri()}?mode=rw", uri=True)) as store,
    ):
        return int(store.execute("PRAGMA user_version").fetchone()[0])
    return 0


def _ignore_newer_columns(folder: Path) -> None:
    import tomlkit

    from bakeoff.evals.datasets.formats.tables import TABLE_SUFFIXES, read_table
    from bakeoff.evals.datasets.questions import choices, datasets
    from bakeoff.evals.datasets.questions.columns import HEADERS
    from bakeoff.evals.datasets.questions.reading import MAX_QUESTIONS

    toml = folder / "suite.toml"
    settings = tomlkit.parse(toml.read_text("utf-8-sig") if toml.exists() else "")
    files = folder.glob(settings.get("questions") or "[Qq]uestions.*")
    (file,) = (file for file in files if file.suffix.lower() in TABLE_SUFFIXES)
    table = read_table(file, HEADERS, MAX_QUESTIONS)
    has = {
        "choices": bool(choices.option_columns(list(table.columns))),
        "passage": datasets.is_squad(table),
        "rubric": "rubric" in table.columns,
    }
    if ignored := {name: "" for name in has if has[name] and name not in settings.get("columns", {})}:
        settings.setdefault("columns", tomlkit.table()).update(ignored)
        write_whole(toml, tomlkit.dumps(settings))
