"""Make a suite from your own questions and documents, and keep it up to date."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from bakeoff.agents.tools.rag.passages import split
from bakeoff.evals.datasets.questions.reading import Questions
from bakeoff.evals.datasets.questions.writing import as_row
from bakeoff.evals.records.locations import named_suites
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.records.text import counted
from bakeoff.evals.reporting.page_words import for_page
from bakeoff.evals.service import Workspace
from bakeoff.evals.suites import saved
from bakeoff.evals.suites.folders import zipped
from bakeoff.evals.suites.loading import TO_SETTLE
from bakeoff.evals.tasks import find_task_type
from bakeoff.pages.parts import (
    drafts,
    kept,
    navigation,
    once,
    pickers,
    question_table,
    recipe_form,
    session,
    uploads,
)
from bakeoff.pages.parts.text import errors_shown, say, table

NEW = "New suite"
OPEN = "Open a suite"
CHUNKS_SHOWN = 50


def show() -> None:
    workspace = session.workspace()
    pickers.heading_with_keys(workspace, "Your questions and documents")
    asked = st.query_params.get("suite")
    # The URL says which it is, so a reload or a link comes back to it.
    if st.session_state.get("suite-open") != bool(asked) or "doing" not in st.session_state:
        st.session_state["doing"] = OPEN if asked else NEW
    doing = st.segmented_control(
        "Suites", [NEW, OPEN], required=True, key="doing", label_visibility="collapsed"
    )
    st.session_state["suite-open"] = doing == OPEN
    once.notices("suites")
    if doing == NEW:
        if asked:
            st.query_params.clear()
        _new(workspace)
    else:
        _open(workspace, pickers.choose_suite_name(workspace, linked=True))


def _turn_to(name: str, note: str, warnings: Sequence[str] = ()) -> None:
    kept.put("suite", name)
    st.query_params["suite"] = name
    once.done("suites", note, warnings)


def _new(workspace: Workspace) -> None:
    left, right = st.columns(2, gap="large")
    with left:
        name = kept.text("Name", "new-suite").strip()
        file = uploads.questions_file("new-questions")
        read = uploads.read_asking(file, saved.read_new) if file else Questions()
    with right:
        hint = "Optional. The agents are told."
        subject = kept.text("What the documents are about", "new-subject", placeholder=hint)
        files = uploads.document_files("new-documents")
    if read.cases:
        say(f"Read {counted(len(read.cases), 'question')}. The first few:", "small")
        shown = ("question", "answer", "route", "sources", "tags")
        table([{column: row[column] for column in shown} for row in map(as_row, read.cases[:5])])

    def create(cases: Sequence[Case]) -> list[str]:
        with uploads.on_disk(files) as paths:
            warnings = saved.create_suite(name, cases, paths, subject)
        saved.add_passages_and_doubts(name, read)
        return warnings

    documents: dict[str, str] = {}
    warnings = None
    with errors_shown():
        if files and not file:
            documents, unread = uploads.texts(files)
            for warning in unread:
                say(warning, "warning")
            say("No questions yet? Have a model draft some", "subheading")
            warnings = drafts.review(workspace, documents, (), "Create with the ticked questions", create)
        elif press := once.button("Create suite", type="primary", disabled=not read.cases):
            with st.spinner("Reading the documents"):
                warnings = press.do(create, read.cases)
    if warnings is not None:
        kept.put("new-suite", "")
        kept.put("new-subject", "")
        _turn_to(name, f"Saved {name}.", warnings)
    drafts.elsewhere(workspace, documents)


def _open(workspace: Workspace, name: str) -> None:
    own = name in saved.saved_names()
    with errors_shown():
        _actions(workspace, name, own)
    suite = workspace.suite(name)
    say(f"{counted(len(suite.cases), 'question')}, {counted(len(suite.corpus), 'document')}")
    with st.container(), errors_shown():
        for warning in suite.warnings:
            say(for_page(warning), "warning")
        if own and TO_SETTLE in suite.warnings and (press := once.button("The references are right", name)):
            press.do(workspace.saved_suite(name).clear_doubts)
            once.done("suites", "New runs take the references as saved.")
    questions, chunks, adding, drafting = st.tabs(
        ["Questions", "Chunks", "Add or remove files", "Draft questions"]
    )
    fits = find_task_type(suite.kind).fits_a_table(suite)
    with questions, errors_shown():
        if made := recipe_form.save_another(suite):
            _turn_to(made[0], f"Saved {made[0]}.", made[1])
        if own and fits:
            question_table.edit_questions(workspace, name, suite)
        else:
            question_table.show_questions(suite)
        if own:
            say(
                f"Editing never alters a stored experiment. The suite's folder is {saved.folder_of(name)}",
                "small",
            )
        elif fits:
            _copy(suite)
    with chunks, errors_shown():
        _chunks(name, suite)
    if not own:
        for tab in (adding, drafting):
            with tab:
                say("Only a saved suite can be changed. Save a copy under Questions.", "info")
        return
    with adding, errors_shown():
        _add(workspace, name, suite)
        _remove(workspace, name, suite)
    with drafting, errors_shown():
        add = partial(saved.add_new_cases, name)
        if not suite.corpus:
            say("Questions are drafted from documents, and this suite has none.", "info")
        elif note := drafts.review(workspace, suite.corpus, suite.cases, "Add the ticked questions", add):
            once.done("suites", note)


def _actions(workspace: Workspace, name: str, own: bool) -> None:
    """Drawn before the suite is read, so that one that cannot be read can still be deleted."""
    if not (folder := named_suites().get(name)):
        return
    rename = delete = None
    # A new key closes an open popover, which must never pass to another suite.
    with st.container(horizontal=True, vertical_alignment="center", key=f"actions-{name}"):
        navigation.link("run", "Run this suite", suite=name)
        icon = ":material/download:"
        st.download_button("Download", partial(zipped, folder), f"{name}.zip", on_click="ignore", icon=icon)
        if own:
            with st.popover("Rename", key=f"renaming-{name}"), st.form(f"rename-{name}", border=False):
                new_name = st.text_input("New name", name).strip()
                rename = once.button("Save name", name, submits=True)
            with st.popover("Delete", key=f"deleting-{name}"):
                say(f"Delete {name}, with its questions and documents, for good? Its experiments stay.")
                delete = once.button("Delete for good", name, type="primary")
    if rename:
        rename.do(workspace.saved_suite(name).rename, new_name)
        _turn_to(new_name, f"Renamed to {new_name}.")
    if delete:
        delete.do(workspace.saved_suite(name).delete)
        workspace.choices.forget(f"table-{name}")
        _turn_to(pickers.DEFAULT_SUITE, f"Deleted {name}.")


def _copy(suite: Suite) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = kept.text("Name of the copy", f"copy-of-{suite.name}", width=320).strip()
        press = once.button("Save a copy to edit")
    if press:
        press.do(saved.copy_suite, name, suite)
        _turn_to(name, f"Saved {name}.")


def _chunks(name: str, suite: Suite) -> None:
    if not suite.corpus:
        say("This suite has no documents.", "info")
        return
    kind = find_task_type(suite.kind)
    own = kind.options(suite, {}, name)
    document, size, overlap = st.columns([3, 1, 1])
    with document:
        chosen = kept.one_of("Document", f"chunks-of-{name}", suite.corpus, next(iter(suite.corpus)))
    tried = {}
    with size:
        tried["chunk_size"] = kept.number(
            "Chunk size", f"size-{name}", own.chunk_size, step=100, help="In characters."
        )
    with overlap:
        tried["chunk_overlap"] = kept.number("Chunk overlap", f"overlap-{name}", own.chunk_overlap, step=10)
    passages = split({chosen: suite.corpus[chosen]}, kind.options(suite, tried, "The preview"))
    more = f" The first {CHUNKS_SHOWN} are shown." if len(passages) > CHUNKS_SHOWN else ""
    say(
        f"{counted(len(passages), 'chunk')}.{more} Sizes tried here are not saved: set them for a run.",
        "small",
    )
    for passage in passages[:CHUNKS_SHOWN]:
        with st.container(border=True):
            say(passage.text)


def _add(workspace: Workspace, name: str, suite: Suite) -> None:
    left, right = st.columns(2, gap="large")
    files: uploads.Files = []
    replace = False
    # A new key empties the uploaders once the suite has changed.
    with left:
        file = uploads.questions_file(f"questions-{suite.hash}")
        read = uploads.read_asking(file, partial(saved.read_for, name)) if file else Questions()
    with right:
        if find_task_type(suite.kind).has_documents:
            files = uploads.document_files(f"documents-{suite.hash}")
            # Not kept, so that nothing is replaced on the strength of an old tick.
            replace = st.checkbox("Replace documents that have the same name", key=f"replace-{suite.hash}")

    def add() -> tuple[str, list[str]]:
        note = saved.add_new_cases(name, read.cases) if read.cases else ""
        saved.add_passages_and_doubts(name, read)
        if not files:
            return note, []
        with uploads.on_disk(files) as paths:
            changed, warnings = workspace.saved_suite(name).add_documents(paths, replace=replace)
        return f"{note} {changed}".strip(), warnings

    if press := once.button(
        "Add to the suite", name, type="primary", disabled=not (read.cases if file else files)
    ):
        with st.spinner("Reading the documents"):
            once.done("suites", *press.do(add))


def _remove(workspace: Workspace, name: str, suite: Suite) -> None:
    if not suite.corpus:
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        key = f"remove-{suite.hash}"
        names = st.multiselect("Documents to remove", list(suite.corpus), key=key)
        press = once.button("Remove for good", name, disabled=not names)
    if press:
        press.do(workspace.saved_suite(name).remove_documents, names)
        once.done("suites", f"Removed {', '.join(names)}.")
