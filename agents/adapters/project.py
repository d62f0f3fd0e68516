"""Find a graph in a LangGraph project, named as path/langgraph.json:name."""

import importlib
import json
import os
import sys
from pathlib import Path
from typing import Any

from dotenv import dotenv_values

from bakeoff.agents.models.credentials import SET_FOR_AGENTS
from bakeoff.agents.runtime.errors import InputError

# By top-level package: its files, with when each was written, as they were when it was imported.
_IMPORTED: dict[str, dict[Path, int]] = {}


def graphs_in(file: Path) -> dict[str, Any]:
    return dict(_settings(file)["graphs"])


def open_project(file: Path, name: str) -> tuple[str, Path]:
    """Make the project importable. Returns the graph's own reference, and the folder that it starts from."""
    settings = _settings(file)
    root = file.resolve().parent
    entry = settings["graphs"].get(name)
    reference = entry.get("path") if isinstance(entry, dict) else entry
    if not isinstance(reference, str):
        raise InputError(f"{file} has no graph called '{name}'. It has: {', '.join(settings['graphs'])}.")
    where, _, variable = reference.rpartition(":")
    if not where or where.endswith((".js", ".ts", ".mts")):
        raise InputError(f"'{reference}' in {file} is not a Python file.py:name. Serve it, and give its URL.")
    _set_environment(settings.get("env"), root)
    for dependency in (".", *settings.get("dependencies", ())):
        for folder in ((root / dependency).resolve(), (root / dependency / "src").resolve()):
            if folder.is_dir() and str(folder) not in sys.path:
                sys.path.append(str(folder))
    source = (root / where).resolve()
    package = None
    for folder in source.parents:
        if not (source.is_file() and (folder / "__init__.py").is_file() and folder != root):
            break
        package = folder
    if package is None:
        return reference, root
    _prefer(package)
    module = ".".join(source.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__")
    return f"{module}:{variable}", package.parent


def _settings(file: Path) -> dict[str, Any]:
    try:
        settings = json.loads(file.read_bytes())
    except OSError:
        raise InputError(f"There is no file {file}.") from None
    except ValueError as error:
        raise InputError(f"{file} is not valid JSON: {error}.") from None
    if not isinstance(settings, dict) or not isinstance(settings.get("graphs"), dict):
        raise InputError(f'{file} has no "graphs", such as {{"agent": "./graph.py:graph"}}.')
    return settings


def _set_environment(env: Any, root: Path) -> None:
    """What is set already wins. Bakeoff's own calls take no key or address from a project."""
    values = dotenv_values(root / env, encoding="utf-8-sig") if isinstance(env, str) else env or {}
    for name, value in values.items():
        if value and name not in os.environ:
            os.environ[name] = SET_FOR_AGENTS[name] = str(value)


def _prefer(package: Path) -> None:
    """Python would go on using a package of this name from another project, or from before an edit."""
    files = {file: file.stat().st_mtime_ns for file in package.rglob("*.py")}
    if _IMPORTED.get(package.name) == files:
        return
    _IMPORTED[package.name] = files
    for module in [each for each in sys.modules if each.partition(".")[0] == package.name]:
        del sys.modules[module]
    sys.path.insert(0, str(package.parent))
    importlib.invalidate_caches()
