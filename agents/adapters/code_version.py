"""A short name for the state of a user's code: their file, and the files of their own that it imports."""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path

from bakeoff.agents.runtime.fingerprint import fingerprint

# The version of each file when it was last asked for.
_SEEN: dict[Path, str] = {}


def own_files(where: str, folder: Path) -> list[Path]:
    """The file or module `where`, then all that it imports. Installed libraries have versions of their own."""
    on_path = [Path(entry) for entry in sys.path if not entry.startswith((sys.prefix, sys.base_prefix))]
    roots = [folder, *on_path]
    if where.endswith(".py"):
        file = folder / Path(where).expanduser()
        files = [file.resolve()]
        roots.insert(0, file.parent)
    else:
        files = _files_of(where, roots)[::-1]
    for each in files:
        for imported in _imported(each, roots):
            if imported not in files:
                files.append(imported)
    return files


def forget_if_edited(files: list[Path]) -> None:
    """Python imports a module once, so a process that stays up would run old code under the new version."""
    versions = {file: files_version(file) for file in files}
    if any(_SEEN.get(file, version) != version for file, version in versions.items()):
        for name, module in list(sys.modules.items()):
            file = getattr(module, "__dict__", {}).get("__file__")
            if file and name != "__main__" and Path(file).resolve() in versions:
                del sys.modules[name]
    _SEEN.update(versions)


def files_version(*files: Path) -> str:
    return fingerprint(*(file.read_bytes().hex() for file in files))[:8]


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
