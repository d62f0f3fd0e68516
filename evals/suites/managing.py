"""Change a saved suite's documents, settings or name. Stored experiments have their own copy, and never change."""

import shutil
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.records.suite import Suite
from bakeoff.evals.records.text import counted
from bakeoff.evals.records.validation import read_toml, validated
from bakeoff.evals.suites.folders import gather, write_settings, write_texts
from bakeoff.evals.suites.loading import load_suite
from bakeoff.evals.suites.saved import corpus_in, existing, folder_of, locked, new_folder, require_unused
from bakeoff.evals.tasks import find_task_type


@dataclass(frozen=True)
class SavedSuite:
    name: str

    def add_documents(self, files: Sequence[Path], *, replace: bool) -> tuple[str, list[str]]:
        """Add or replace documents. Returns a sentence on what changed, and a warning for each file left out."""
        with locked():
            corpus = self._own_corpus() if replace else corpus_in(existing(self.name))
            before = load_suite(self.name).corpus
            warnings = gather(files, corpus, replace=replace)
            after = load_suite(self.name).corpus
        counts = {
            "Added": len(after.keys() - before.keys()),
            "Replaced": sum(after.get(name, text) != text for name, text in before.items()),
        }
        said = [f"{verb} {counted(count, 'document')}." for verb, count in counts.items() if count]
        return " ".join(said) or "No document was added or changed.", warnings

    def remove_documents(self, names: Sequence[str]) -> None:
        with locked():
            corpus = self._own_corpus()
            files = {
                unicodedata.normalize("NFC", file.relative_to(corpus).as_posix()): file
                for file in corpus.rglob("*")
            }
            if missing := [name for name in names if name not in files]:
                raise InputError(
                    f"{missing[0]} is not a file among the suite's documents. Nothing was removed."
                )
            for name in names:
                files[name].unlink()

    def set_options(self, options: Mapping[str, Any]) -> None:
        """Save options as the defaults of the suite's runs."""
        with locked():
            folder = existing(self.name)
            suite = load_suite(self.name)
            kind = find_task_type(suite.kind)
            chosen = kind.options(suite, options, self.name).model_dump(exclude_defaults=True)
            settings = read_toml(folder / "suite.toml")
            others = {key: value for key, value in settings.get(kind.table, {}).items() if key not in options}
            write_settings(folder, settings | {kind.table: others | chosen})

    def clear_doubts(self) -> None:
        with locked():
            folder = existing(self.name)
            settings = read_toml(folder / "suite.toml")
            write_settings(folder, {key: value for key, value in settings.items() if key != "doubts"})

    def rename(self, name: str) -> None:
        with locked():
            folder = existing(self.name)
            require_unused(name, but=self.name)
            settings = read_toml(folder / "suite.toml")
            if "name" in settings:
                write_settings(folder, settings | {"name": name})
            folder.rename(folder_of(name))

    def delete(self) -> None:
        with locked():
            folder = existing(self.name)
            if folder.is_symlink():
                folder.unlink()
            else:
                shutil.rmtree(folder)

    def _own_corpus(self) -> Path:
        folder = existing(self.name)
        corpus = corpus_in(folder)
        if not corpus.resolve().is_relative_to(folder.resolve()):
            raise InputError(
                f"This suite's documents are outside it, in {corpus.resolve()}. Change them there."
            )
        return corpus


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
