"""Find a graph in a LangGraph project, named as path/langgraph.json:name."""

import json
from pathlib import Path
from typing import Any

from bakeoff.agents.processes.loading import Source
from bakeoff.agents.runtime.errors import InputError


def graphs_in(file: Path) -> dict[str, Any]:
    return dict(_settings(file)["graphs"])


def open_project(file: Path, name: str) -> tuple[Source, Path, Path | dict[str, Any] | None]:
    """Where the graph is, the project's folder, and its variables or the file that holds them."""
    settings = _settings(file)
    root = file.resolve().parent
    entry = settings["graphs"].get(name)
    reference = entry.get("path") if isinstance(entry, dict) else entry
    if not isinstance(reference, str):
        raise InputError(f"{file} has no graph called '{name}'. It has: {', '.join(settings['graphs'])}.")
    where, _, variable = reference.rpartition(":")
    if not where or where.endswith((".js", ".ts", ".mts")):
        raise InputError(f"'{reference}' in {file} is not a Python file.py:name. Serve it, and give its URL.")
    env = root / settings["env"] if isinstance(settings.get("env"), str) else settings.get("env")
    folders = [
        root / each / inner for each in (".", *settings.get("dependencies", ())) for inner in ("", "src")
    ]
    paths = tuple(dict.fromkeys(str(folder.resolve()) for folder in folders if folder.is_dir()))
    source = (root / where).resolve()
    package = None
    for folder in source.parents:
        if not (source.is_file() and (folder / "__init__.py").is_file() and folder != root):
            break
        package = folder
    if package is None:
        return Source(where, variable, str(root), paths), root, env
    module = ".".join(source.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__")
    return Source(module, variable, str(package.parent), paths), root, env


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
