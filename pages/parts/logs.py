"""Import a file of answers, and save a log's failures as cases."""

from pathlib import PureWindowsPath

import streamlit as st
from streamlit.runtime.uploaded_file_manager import DeletedFile, UploadedFile

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.datasets.formats.files import MB
from bakeoff.evals.datasets.formats.tables import MAX_TABLE_BYTES
from bakeoff.evals.exchange.archive import is_archive
from bakeoff.evals.exchange.logs.columns import NAMES
from bakeoff.evals.exchange.logs.reading import Importing, Preview
from bakeoff.evals.exchange.logs.storing import Imported
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.reporting.page_words import for_page
from bakeoff.evals.reporting.wording import title_of
from bakeoff.evals.service import Workspace
from bakeoff.pages.parts import kept, once
from bakeoff.pages.parts.text import errors_shown, say, table
from bakeoff.pages.parts.uploads import on_disk

_IGNORE = "(ignore)"


def import_panel(workspace: Workspace) -> None:
    if not workspace.rights.files:
        return
    # A new key empties the panel and closes it.
    uploads = st.session_state.setdefault("imports", 0)
    with st.expander("Import logged answers or an experiment", key=f"import-{uploads}"), errors_shown():
        file = st.file_uploader(
            "A table, a chat log, LangSmith, Langfuse or OTLP traces, or an exported zip",
            key=f"log-{uploads}",
            max_upload_size=MAX_TABLE_BYTES // MB,
        )
        if isinstance(st.session_state.get(f"log-{uploads}"), DeletedFile):
            say("The app has restarted and lost this file. Remove it, and add it again.", "warning")
        if not file:
            return
        if is_archive(file.name):
            _import_archive(workspace, file)
            return
        logs = {each.name for each in workspace.experiments() if each.logged}
        left, right = st.columns(2)
        target = right.selectbox(
            "Add it to", sorted(logs), None, placeholder="A new experiment", disabled=not logs
        )
        name = left.text_input("Name", PureWindowsPath(file.name).stem, disabled=bool(target))
        asked = Importing(target or name, bool(target), _named_columns(file))
        with st.spinner("Reading it"):
            preview = _preview(workspace, file, asked)
        _show(preview, file)
        refused = isinstance(preview.outcome, InputError)
        if press := once.button("Import", file.file_id, type="primary", disabled=refused):
            imported = press.do(_import, workspace, file, asked)
            assert imported.experiment
            st.session_state["imports"] += 1
            st.query_params["experiment"] = imported.experiment.id
            then = ["Score or review it on Results."] if imported.experiment.logged else []
            once.done("experiments", " ".join([*imported.notes, *then]), imported.warnings)


def _import_archive(workspace: Workspace, file: UploadedFile) -> None:
    def read(name: str) -> Experiment:
        with on_disk([file]) as (path,):
            return workspace.import_archive(path, name)

    name = st.text_input("Name", PureWindowsPath(file.name).stem)
    if press := once.button("Import", file.file_id, type="primary"):
        experiment = press.do(read, name)
        st.session_state["imports"] += 1
        st.query_params["experiment"] = experiment.id
        once.done("experiments", f"Imported {experiment.name}.")


def _import(workspace: Workspace, file: UploadedFile, asked: Importing) -> Imported:
    with on_disk([file]) as (path,):
        return workspace.import_file(path, asked)


def _named_columns(file: UploadedFile) -> dict[str, str]:
    named = {field: st.session_state.get(f"{file.file_id}-{field}") for field in NAMES}
    return {field: "" if column == _IGNORE else column for field, column in named.items() if column}


def _preview(workspace: Workspace, file: UploadedFile, asked: Importing) -> Preview:
    """Kept until the file or a choice changes, since a large file takes a while to read."""
    if st.session_state.get("previewed") != (file.file_id, asked):
        with on_disk([file]) as (path,):
            preview = workspace.preview_file(path, asked)
        if isinstance(preview.outcome, InputError):
            preview.outcome.args = (str(preview.outcome).replace(str(path), path.name),)
        st.session_state.update(previewed=(file.file_id, asked), preview=preview)
    kept_preview: Preview = st.session_state["preview"]
    return kept_preview


def _show(preview: Preview, file: UploadedFile) -> None:
    with st.container():
        if isinstance(preview.outcome, InputError):
            say(for_page(preview.outcome), "warning")
        else:
            if preview.rows:
                table(preview.rows)
            say(" ".join(preview.outcome.notes), "small")
            for warning in preview.outcome.warnings:
                say(warning, "warning")
    if preview.columns:
        with st.expander("Columns"), st.container(horizontal=True):
            for field in preview.fields:
                st.selectbox(
                    field,
                    [*preview.columns, _IGNORE],
                    None,
                    key=f"{file.file_id}-{field}",
                    placeholder=preview.chosen.get(field, ""),
                    width=165,
                )


def failures_panel(workspace: Workspace, experiment: Experiment) -> None:
    if not experiment.logged or not workspace.rights.files or experiment.running:
        return
    with st.expander("Save the failures as cases"), errors_shown():
        say(
            "Questions whose answer failed, scored low or was labelled wrong. No answer becomes a reference.",
            "small",
        )
        key = f"failures-{experiment.id}"
        suites, scores, limits = st.columns(3)
        with suites:
            suite = kept.text("Suite to add them to", f"{key}-suite", placeholder="failures").strip()
        with scores:
            names = workspace.score_names(experiment.id)
            score = kept.one_of(
                "By the score", f"{key}-score", names, None, format_func=title_of, placeholder="The verdict's"
            )
        with limits:
            under = kept.number("Lower than", f"{key}-under", 1.0, 0.01, 1.0, step=0.05)
        if press := once.button("Save the failures", experiment.id):
            once.done(
                key, press.do(workspace.save_failures, experiment.id, suite or "failures", score, under)
            )
        once.notices(key)
