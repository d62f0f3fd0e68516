"""Save a suite whose questions are made from settings, such as longer needles."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.records.suite import Suite
from bakeoff.evals.records.validation import validated
from bakeoff.evals.suites.folders import gather, write_settings, write_texts
from bakeoff.evals.suites.saved import locked, new_folder
from bakeoff.evals.tasks import find_task_type


def recipe_of(suite: Suite) -> dict[str, Any]:
    """The settings that a suite's questions are made from. Empty if they come from a file."""
    recipe = find_task_type(suite.kind).recipe
    return {name: suite.details[name] for name in recipe.model_fields} if recipe else {}


def save_recipe(
    name: str, like: Suite, changes: Mapping[str, Any], documents: Sequence[Path] = ()
) -> list[str]:
    """Save a copy of `like` with changed settings, and any documents in place of its own. Warn of those left out."""
    kind = find_task_type(like.kind)
    if not kind.recipe:
        raise InputError(f"The questions of {like.name} come from a file, so it has no such settings.")
    recipe = validated(kind.recipe, recipe_of(like) | dict(changes), "The suite's settings", form=True)
    with locked(), new_folder(name, "suite.toml") as folder:
        write_settings(
            folder, {"kind": kind.name, kind.table: kind.write(like, folder) | recipe.model_dump()}
        )
        if not documents:
            write_texts(folder / "corpus", like.corpus)
        warnings = gather(documents, folder / "corpus")
        if documents and not (folder / "corpus").is_dir():
            raise InputError(f"Nothing was saved, since no document could be read. {warnings[0]}")
        return warnings
