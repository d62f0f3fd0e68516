"""Uploaded questions and documents."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.datasets.formats.documents import MAX_DOCUMENT_BYTES, read_documents
from bakeoff.evals.datasets.formats.files import MB
from bakeoff.evals.datasets.formats.tables import MAX_TABLE_BYTES
from bakeoff.evals.datasets.questions.columns import AmbiguousColumns
from bakeoff.evals.datasets.questions.reading import Questions
from bakeoff.evals.reporting.page_words import for_page
from bakeoff.evals.suites.folders import gather
from bakeoff.pages.parts.text import say

Files = Sequence[UploadedFile]
_NO_COLUMN = "There is none"


def questions_file(key: str) -> UploadedFile | None:
    return st.file_uploader(
        "Questions: CSV, TSV, xlsx, JSON, JSONL or YAML", key=key, max_upload_size=MAX_TABLE_BYTES // MB
    )


def document_files(key: str) -> Files:
    return st.file_uploader(
        "Documents: text, HTML, PDF, Word, PowerPoint, sheets or notebooks",
        accept_multiple_files=True,
        key=key,
        max_upload_size=MAX_DOCUMENT_BYTES // MB,
    )


@contextmanager
def on_disk(files: Files) -> Iterator[list[Path]]:
    """Write uploads to temporary files, each in a folder of its own, since two may have one name."""
    with TemporaryDirectory() as folder:
        paths = [Path(folder, str(n), PureWindowsPath(file.name).name) for n, file in enumerate(files)]
        for path, file in zip(paths, files, strict=True):
            try:
                path.parent.mkdir()
                path.write_bytes(file.getvalue())
            except (OSError, ValueError):
                raise InputError(
                    f"{file.name} cannot be stored. Give it a plainer name, or free some space."
                ) from None
        try:
            yield paths
        except InputError as error:
            # A message names the file that was uploaded, not its temporary copy.
            for path in paths:
                error.args = (str(error).replace(str(path), path.name),)
            raise


def texts(files: Files) -> tuple[dict[str, str], list[str]]:
    """The documents as a suite would hold them, and warnings. Read once for each set of uploads."""
    ids = [file.file_id for file in files]
    if st.session_state.get("uploads-read", [None])[0] != ids:
        with on_disk(files) as paths, TemporaryDirectory() as corpus:
            warnings = gather(paths, Path(corpus))
            st.session_state["uploads-read"] = ids, read_documents(Path(corpus))[0], warnings
    _, documents, warnings = st.session_state["uploads-read"]
    return documents, warnings


def read_asking(file: UploadedFile, read: Callable[[Path, Mapping[str, str]], Questions]) -> Questions:
    """Read an uploaded table, asking which column is which if need be. Empty until it can be read."""
    columns: dict[str, str] = {}
    with on_disk([file]) as (path,):
        while True:
            try:
                questions = read(path, columns)
                break
            except InputError as error:
                message = for_page(error).replace(str(path), path.name)
                if not isinstance(error, AmbiguousColumns) or error.field in columns or not error.choices:
                    say(message, "error")
                    return Questions()
                say(message, "small")
                options = error.choices if error.field == "question" else (*error.choices, _NO_COLUMN)
                label = f"Which column holds the {error.field}?"
                key = f"{file.file_id}-{error.field}"
                if (chosen := st.selectbox(label, options, None, key=key)) is None:
                    return Questions()
                columns[error.field] = "" if chosen == _NO_COLUMN else chosen
    for warning in questions.warnings:
        say(for_page(warning), "warning")
    return questions
