"""A short name for the state of a user's code: their file, and the files of their own that it imports."""

import ast
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from bakeoff.agents.processes.loading import Source, is_installed
from bakeoff.agents.runtime.fingerprint import fingerprint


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
