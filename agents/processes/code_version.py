"""A short name for the state of a user's code: their file, and the files of their own that it imports or reads."""

import ast
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from bakeoff.agents.processes.loading import Source, is_installed
from bakeoff.agents.runtime.fingerprint import fingerprint

MAX_FILE_BYTES = 2**20
# A file's path and version. The version is empty if the code wrote to it.
Opened = tuple[str, str]


def own_files(source: Source, path: list[str]) -> list[Path]:
    """Its file, then all that this imports. Installed libraries on `path` have versions of their own."""
    own = [entry for entry in path if not is_installed(entry)]
    roots = list(map(Path, [source.folder, *source.paths, *own]))
    if source.file:
        files = [source.file.resolve()]
        roots.insert(0, source.file.parent)
    else:
        files = _files_of(source.where, roots)[::-1]
    for each in files:
        for imported in _imported(each, roots):
            if imported not in files:
                files.append(imported)
    return files or (_installed(source.where) if path else [])


def _installed(module: str) -> list[Path]:
    """The file of an installed module, found without running any of its code."""
    top = module.partition(".")[0]
    spec = find_spec(top) if top.isidentifier() else None
    places = spec and (spec.submodule_search_locations or [spec.origin or ""])
    return _files_of(module, [Path(place).parent for place in places or ()])[-1:]


def files_version(*files: Path) -> str:
    return fingerprint(*(file.read_bytes().hex() for file in files))[:8]


def small_file_version(file: Path) -> str | None:
    with suppress(OSError):
        if file.is_file() and file.stat().st_size <= MAX_FILE_BYTES:
            return files_version(file)
    return None


def report_files(source: Source, tell: Callable[[Opened], None]) -> None:
    """In a child, tell of each version of the project's files that it opens. No import shows a prompt's file."""
    home = Path(os.path.normpath(source.file.parent if source.file else source.folder))
    repository = next((each for each in home.parents if (each / ".git").exists()), home)
    roots = [each for each in (home, Path.cwd(), repository) if each != each.parent]
    seen: set[tuple[Path, int | None]] = set()

    def note(name: str, writes: bool) -> None:
        file = Path(os.path.abspath(name))  # noqa: PTH100
        root = next(filter(file.is_relative_to, roots), None)
        if not root or file.suffix in (".py", ".pyc") or is_installed(str(file)) or (file, None) in seen:
            return
        # Keys and caches change by themselves.
        if any(part.startswith(".") or part.endswith(".egg-info") for part in file.relative_to(root).parts):
            return
        if (state := (file, None if writes else file.stat().st_mtime_ns)) not in seen:
            # First, since reading it here calls the hook again.
            seen.add(state)
            if (version := "" if writes else small_file_version(file)) is not None:
                tell((str(file), version))

    def hook(event: str, given: tuple[Any, ...]) -> None:
        if event in ("open", "os.rename", "os.remove"):
            with suppress(OSError, TypeError, ValueError):
                writes = event != "open" or bool(given[2] & (os.O_WRONLY | os.O_RDWR))
                note(os.fsdecode(given[1] if event == "os.rename" else given[0]), writes)

    sys.addaudithook(hook)


def _imported(file: Path, roots: list[Path]) -> Iterator[Path]:
    """The files that it imports, read from the source so that an import inside a function counts too."""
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
