"""A suite written out as an ordinary folder, or as that folder zipped."""

import json
import shutil
import unicodedata
import zipfile
from collections.abc import Mapping, Sequence
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import tomli_w

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.files import write_whole
from bakeoff.evals.datasets.formats.documents import read_documents
from bakeoff.evals.datasets.questions.writing import write_questions
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.scoring.labels import find_labels
from bakeoff.evals.suites.reply_schema import SAVED_AS
from bakeoff.evals.tasks import find_task_type


def write_suite(folder: Path, like: Suite, cases: Sequence[Case]) -> None:
    """Write a suite of these cases, with the documents, subject and settings of `like`."""
    kind = find_task_type(like.kind)
    settings: dict[str, Any] = {
        "kind": kind.name,
        "subject": like.subject,
        kind.table: kind.write(like, folder),
    }
    settings["trajectory"] = like.trajectory.model_dump(mode="json")
    settings |= like.model_dump(mode="json", include={"fields", "instructions"})
    if like.reply_schema:
        # TOML has no null, which a schema may need.
        write_whole(folder / SAVED_AS, json.dumps(like.reply_schema, indent=2, ensure_ascii=False))
        settings["reply_schema"] = SAVED_AS
    if like.labels != find_labels(cases):
        settings["labels"] = like.labels
    write_settings(folder, settings)
    names = write_texts(folder / "web", like.web) | write_texts(folder / "corpus", like.corpus)
    write_questions(
        folder / "questions.csv",
        [c.model_copy(update={"sources": tuple(names.get(s, s) for s in c.sources)}) for c in cases],
    )


def write_settings(folder: Path, settings: Mapping[str, Any]) -> None:
    write_whole(folder / "suite.toml", tomli_w.dumps(settings))


def write_texts(folder: Path, documents: Mapping[str, str]) -> dict[str, str]:
    """Write documents as text, and return their new names. Only a PDF's text is held, so a.pdf becomes a.pdf.md."""
    names = {}
    for name, text in documents.items():
        names[name] = name
        while not names[name].lower().endswith((".txt", ".md", ".markdown")) or (
            names[name] != name and names[name] in documents
        ):
            names[name] += ".md"
        file = folder / names[name]
        file.parent.mkdir(parents=True, exist_ok=True)
        write_whole(file, text)
    return names


def gather(documents: Sequence[Path], corpus: Path, *, replace: bool = False) -> list[str]:
    """Copies the readable ones among these files and folders into `corpus`, and says what became of the rest."""
    problems = []
    for path in documents:
        if not path.exists():
            raise InputError(f"There is no file or folder {path}.")
    for path in documents:
        with TemporaryDirectory() as alone:
            if not path.is_dir():
                # So that one file is read, and reported on, as a folder's would be.
                try:
                    shutil.copyfile(path, Path(alone, path.name))
                except OSError as error:
                    problems.append(f"{path.name} cannot be read: {error.strerror or error}.")
            source = path if path.is_dir() else Path(alone)
            texts, skipped = read_documents(source)
            problems += skipped
            if not texts and not skipped:
                problems.append(f"{path.name} is hidden, temporary or an empty folder, and was left out.")
            for file in list(source.rglob("*")):
                name = unicodedata.normalize("NFC", file.relative_to(source).as_posix())
                if name not in texts:
                    continue
                # A copied suite has only the text of report.pdf, as report.pdf.md.
                as_text = corpus / f"{name}.md"
                if not replace and (corpus / name).exists():
                    problems.append(f"{name} was left out: the suite has a document of that name. Rename it.")
                elif replace and as_text.exists() and not (corpus / name).exists():
                    write_whole(as_text, texts[name])
                else:
                    (corpus / name).parent.mkdir(parents=True, exist_ok=True)
                    write_whole(corpus / name, file.read_bytes())
    return problems


def zipped(folder: Path) -> bytes:
    """Zip a suite's folder. Hidden files stay behind: one may be a .env with keys."""
    out = BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in sorted(folder.rglob("*")):
            inside = file.relative_to(folder)
            if file.is_file() and not any(part.startswith((".", "__pycache__")) for part in inside.parts):
                archive.write(file, Path(folder.name, inside))
    return out.getvalue()
