"""A short name for the state of a user's code: their file, and the files of their own that it imports."""

import ast
import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from bakeoff.agents.adapters.user_code import IN_MEMORY, load
from bakeoff.agents.runtime.fingerprint import fingerprint


def own_version(reference: str, folder: Path) -> str | None:
    """Of `file.py:name` or `module:name`. None if it has no source to read."""
    where = reference.rpartition(":")[0]
    found = load(reference, folder)
    if where == IN_MEMORY:
        return _source_version(found)
    if where.endswith(".py"):
        file = folder / Path(where).expanduser()
    else:
        file = Path(getattr(sys.modules[where], "__file__", None) or "")
    if not file.is_file():
        return None
    # Installed libraries are left out, since they are large and have versions of their own.
    on_path = [Path(entry) for entry in sys.path if not entry.startswith((sys.prefix, sys.base_prefix))]
    files = [file.resolve()]
    for each in files:
        for imported in _imported(each, [file.parent, folder, *on_path]):
            if imported not in files:
                files.append(imported)
    return files_version(*files)


def files_version(*files: Path) -> str:
    return fingerprint(*(file.read_bytes().hex() for file in files))[:8]


def _source_version(thing: Any) -> str | None:
    with suppress(OSError, TypeError):
        return fingerprint(inspect.getsource(thing))[:8]
    return None


def _imported(file: Path, roots: list[Path]) -> Iterator[Path]:
    """Read from the source, so that an import inside a function counts before it has run."""
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _files_of(alias.name, roots)
        elif isinstance(node, ast.ImportFrom):
            starts = list(file.parents[node.level - 1 : node.level]) if node.level else roots
            for alias in node.names:
                yield from _files_of(f"{node.module or ''}.{alias.name}".lstrip("."), starts)


def _files_of(module: str, roots: list[Path]) -> list[Path]:
    """The module's file and its packages', under the first root that has any."""
    parts = module.split(".")
    if parts[0] == "bakeoff":
        return []
    for root in roots:
        stems = [root.joinpath(*parts[: depth + 1]) for depth in range(len(parts))]
        files = [file for stem in stems for file in (stem / "__init__.py", stem.with_name(f"{stem.name}.py"))]
        if found := [file.resolve() for file in files if file.is_file()]:
            return found
    return []
