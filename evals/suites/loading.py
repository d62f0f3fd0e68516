"""Find a suite by its name, its folder or its questions file, and read it."""

import os
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import Field

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.messages import worded
from bakeoff.evals.datasets.formats.documents import DOCUMENT_SUFFIXES
from bakeoff.evals.datasets.formats.files import format_of, located
from bakeoff.evals.datasets.questions.case_files import has_changed
from bakeoff.evals.records.locations import home, named_suites
from bakeoff.evals.records.suite import FieldRules, Misreading, Suite, TrajectoryRule
from bakeoff.evals.records.trust import require_inside, require_local_models
from bakeoff.evals.records.validation import Record, read_toml, validated
from bakeoff.evals.scoring.labels import check_labels, find_labels
from bakeoff.evals.scoring.objects import check_rules
from bakeoff.evals.suites.reply_schema import read_schema
from bakeoff.evals.suites.upgrading import upgrade_saved_suites
from bakeoff.evals.tasks import DEFAULT_TASK_TYPE, TASK_TYPES, find_task_type
from bakeoff.evals.tasks.task_type import Source

QUESTION_SUFFIXES = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".yaml", ".yml")
TO_SETTLE = Misreading(
    worded(
        "The suite was saved from a file that may have been misread. Check its references.",
        terminal="If they are right, delete `doubts` from its suite.toml, or confirm them on Suites.",
        page="If they are right, press “The references are right” on Suites.",
    )
)


class _SuiteFile(Record):
    name: str = ""
    kind: str = ""
    subject: str = ""
    questions: str = ""
    corpus: str = "corpus"
    web: str = "web"
    columns: dict[str, str] = {}
    trajectory: dict[str, Any] = {}
    instructions: str = Field(default="", max_length=100_000)
    reply_schema: str | dict[str, Any] = ""
    fields: FieldRules = FieldRules()
    # If left out, they are found among the references. An empty list says that there are none.
    labels: tuple[str, ...] | None = Field(default=None, max_length=1000)
    # How the files that it was saved from may have been misread.
    doubts: tuple[str, ...] = ()


def load_suite(reference: str | Path, columns: Mapping[str, str] | None = None) -> Suite:
    path = _locate(reference)
    folder = path if path.is_dir() else path.parent
    if folder.parent == home() / "suites":
        upgrade_saved_suites(home())
    # A questions file belongs with the settings and documents beside it.
    toml = path if path.suffix == ".toml" else folder / "suite.toml"
    settings = read_toml(toml) if toml.is_file() else {}
    # A kind's table is the kind's to check.
    tables = {kind.table: settings.pop(kind.table) for kind in TASK_TYPES.values() if kind.table in settings}
    if named := TASK_TYPES.get(str(settings.get("kind"))):
        for key in settings.keys() & set(named.top_level):
            tables.setdefault(named.table, {})[key] = settings.pop(key)
    file = validated(_SuiteFile, settings, str(toml))
    named_file = path.is_file() and path != toml
    if file.kind and find_task_type(file.kind).recipe:
        questions = toml
    else:
        questions = path if named_file else _questions_in(folder, file.questions)
    if questions != path:
        require_inside(folder, questions)
    for documents in (folder / file.corpus, folder / file.web):
        require_inside(folder, documents)
        links = filter(os.path.islink, documents.rglob("*"))
        require_inside(folder, *(link for link in links if link.suffix.lower() in DOCUMENT_SUFFIXES))
    kind = find_task_type(file.kind or kind_by_shape(questions))
    require_local_models(folder, tables[kind.table] if isinstance(tables.get(kind.table), dict) else {})
    for setting in {"corpus", "web"} & file.model_fields_set:
        if not (folder / getattr(file, setting)).is_dir():
            raise InputError(f"{toml}: {setting} names a folder that is not there: {getattr(file, setting)}.")
    if stray := set(tables) - {kind.table}:
        raise InputError(
            f"{toml}: [{stray.pop()}] does not apply to a {kind.name} suite. Its table is [{kind.table}]."
        )
    suite = kind.read(
        Source(
            name=file.name
            or (_stem(path) if named_file and _stem(path) != "questions" else folder.resolve().name),
            toml=toml,
            questions=questions,
            corpus=folder / file.corpus,
            web=folder / file.web,
            columns={**file.columns, **(columns or {})},
            table=tables.get(kind.table, {}),
        )
    )
    if not suite.cases:
        raise InputError(f"{questions} has no questions.")
    rule = validated(TrajectoryRule, suite.trajectory.model_dump() | file.trajectory, f"{toml} [trajectory]")
    if rule.accepted and (
        lost := {case.route for case in suite.cases if not case.paths} - {None, *rule.accepted}
    ):
        raise InputError(
            f"{toml}: [trajectory.accepted] has no paths for the route '{lost.pop()}'. Add them."
        )
    with located(str(toml)):
        check_rules(file.fields, suite.cases)
        check_labels(file.labels or (), suite.cases)
        schema = read_schema(file.reply_schema, folder) if file.reply_schema else None
        if schema and not kind.takes_reply_schema:
            raise InputError(f"the replies of a {kind.name} suite cannot be JSON. Delete reply_schema.")
    if file.instructions.strip() or schema:
        suite = suite.model_copy(update={"instructions": file.instructions.strip(), "reply_schema": schema})
    if file.doubts:
        again = {each.on_page for each in suite.warnings if isinstance(each, Misreading)}
        saved = [Misreading(each) for each in file.doubts if each not in again]
        suite = suite.model_copy(update={"warnings": (*suite.warnings, *saved, TO_SETTLE)})
    labels = find_labels(suite.cases) if file.labels is None else file.labels
    suite = suite.model_copy(update={"fields": file.fields, "labels": labels})
    return suite.model_copy(update={"trajectory": rule, "subject": file.subject or suite.subject})


def kind_by_shape(questions: Path) -> str:
    """The kind of suite that recognises a file's shape, as for some public data sets, or else the default."""
    return next((kind.name for kind in TASK_TYPES.values() if kind.recognises(questions)), DEFAULT_TASK_TYPE)


def _stem(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem


def current_suite(name: str) -> Suite:
    """Load a suite through a cache, which reads it again only when its files have changed."""
    folder = named_suites().get(name) or Path(name).expanduser()
    files = [*folder.glob("*"), *folder.glob("*/*")] if folder.is_dir() else folder.parent.glob("*")
    version = tuple((file, file.lstat().st_mtime_ns) for file in files)
    if any(has_changed(file) for case in _read_suite(name, version).cases for file in case.files):
        _read_suite.cache_clear()
    return _read_suite(name, version)


@lru_cache(maxsize=16)
def _read_suite(name: str, version: object) -> Suite:
    return load_suite(name)


def _locate(reference: str | Path) -> Path:
    known = named_suites()
    path = Path(reference).expanduser()
    if isinstance(reference, str) and reference in known:
        return known[reference]
    if not str(reference).strip() or not path.exists():
        raise InputError(
            f"There is no suite '{reference}'. Give a folder, a questions file or one of: {', '.join(known)}."
        )
    return path


def _questions_in(folder: Path, named: str) -> Path:
    if named:
        if not (folder / named).is_file():
            raise InputError(f"{folder / 'suite.toml'}: questions names a file that is not there: {named}.")
        return folder / named
    found = [file for file in folder.iterdir() if _stem(file).lower() == "questions"]
    found = sorted(file for file in found if format_of(file) in QUESTION_SUFFIXES)
    if len(found) != 1:
        problem = f"has both {found[0].name} and {found[1].name}" if found else "has no questions.csv"
        raise InputError(
            f"{folder} {problem}. Name the file to use, directly or as `questions` in suite.toml."
        )
    return found[0]
