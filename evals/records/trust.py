"""Keep a suite that may be a stranger's from choosing which of the user's files are sent, and where."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.records.locations import DATA, home

_STAYS_HERE = re.compile(r"|local|embedded:.*|ollama:(?!.*cloud).*")


def require_inside(folder: Path, *paths: Path) -> None:
    """Links are followed."""
    for path in map(_real, paths):
        if not path.is_relative_to(_real(folder)):
            _require_trust(folder, f"reads {path}, which is outside its folder. Copy that into it")


def require_local_models(folder: Path, table: Mapping[str, Any]) -> None:
    """`table` is the suite's own in suite.toml."""
    for option in ("embedder", "context_model"):
        if not _STAYS_HERE.fullmatch(model := str(table.get(option, ""))):
            _require_trust(
                folder,
                f"would send its text to {model}. Delete {option} from suite.toml and choose it for the run",
            )


def _require_trust(folder: Path, otherwise: str) -> None:
    """Bundled and saved suites are trusted, as are those that the user lists."""
    listed = filter(None, os.environ.get("BAKEOFF_TRUSTED", "").split(os.pathsep))
    trusted = [DATA, home() / "suites", *(Path(each).expanduser() for each in listed)]
    # A saved suite may be a link to a folder elsewhere.
    if folder.parent != home() / "suites" and not any(map(_real(folder).is_relative_to, map(_real, trusted))):
        raise InputError(
            f"The suite in {_real(folder)} {otherwise}. "
            "Or, if you trust the suite, put its folder in the environment variable BAKEOFF_TRUSTED."
        )


def _real(path: Path) -> Path:
    # Unlike Path.resolve, this does not raise on a loop of links.
    return Path(os.path.realpath(path))
