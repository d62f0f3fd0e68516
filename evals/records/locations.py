"""Where things are on disk."""

import os
from pathlib import Path

from platformdirs import user_data_path

# From __file__, because importlib.resources fails in an editable install.
ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "data"


def home() -> Path:
    """The folder for the store, indexes, converted models, the user's suites and settings."""
    chosen = os.environ.get("BAKEOFF_HOME", "").strip()
    return Path(chosen).expanduser().resolve() if chosen else user_data_path("bakeoff", appauthor=False)


def received_file(sha256: str, in_home: Path | None = None) -> Path:
    """Where a suite's file that came with an imported experiment is kept."""
    return (in_home or home()) / "received" / sha256


def cache_folder() -> Path:
    chosen = os.environ.get("BAKEOFF_CACHE", "").strip()
    return Path(chosen).expanduser().resolve() if chosen else home() / "cache"


def bundled_suites() -> dict[str, Path]:
    return {file.parent.name: file.parent for file in sorted(DATA.glob("*/suite.toml"))}


def named_suites() -> dict[str, Path]:
    """The bundled suites, then those the user has saved."""
    bundled = bundled_suites()
    saved = {file.parent.name: file.parent for file in sorted(home().glob("suites/*/suite.toml"))}
    return bundled | {name: folder for name, folder in saved.items() if name not in bundled}
