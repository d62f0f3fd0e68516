"""Make a suite from your own questions and documents, and keep it up to date."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
import streamlit as st

from bakeoff.agents.tools.rag.passages import split
from bakeoff.evals.formats.documents import read_documents
from bakeoff.evals.kinds import find_kind
from bakeoff.evals.questions.reading import Questions, read_questions
from bakeoff.evals.questions.writing import as_row
from bakeoff.evals.records.locations import named_suites
from bakeoff.evals.records.plurals import counted
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.suites import saved
from bakeoff.evals.suites.folders import gather, zipped
from bakeoff.evals.workspace import Workspace
from bakeoff.pages.parts import drafts, navigation, pickers, session, uploads
from bakeoff.pages.parts.text import errors_shown, say, table

NEW = "New suite"
OPEN = "Open a suite"
CHUNKS_SHOWN = 50
# JSON that is easily broken in a cell. It is kept as it is.
_HIDDEN = ("history", "trajectory")


def show() -> None:
    workspace = session.workspace()
    with st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="center"):
        say("Your questions and documents", "heading")
        pickers.keys_panel(workspace)
    asked = st.query_params.get("suite")
    first = OPEN if asked else NEW
    key = f"doing-{asked}"
    doing = st.segmented_control(
        "Suites", [NEW, OPEN], default=first, required=True, key=key, label_visibility="collapsed"
    )
    if copied := st.session_state.pop("suite_copied", None):
        st.session_state["suite"] = copied
    # Always there, so that a note's coming and going does not reset the widgets below it.
    with st.container():
        for text, tone in st.session_state.pop("suite_notes", ()):
            say(text, tone)
    if doing == NEW:
        _new(workspace)
    else:
        _open(workspace, *pickers.choose_suite(workspace))


def _done(name: str, note: str, warnings: list[str]) -> None:
    st.session_state["suite_notes"] = [(note, "info"), *((warning, "warning") for warning in warnings)]
    st.query_params["suite"] = name
    st.rerun()


def _new(workspace: Workspace) -> None:
    left, right = st.columns(2, gap="large")
    name = left.text_input("Name").strip()
    subject = right.text_input("What the documents are about", placeholder="Optional. The agents are told.")
    with left:
        file = uploads.questions_file("new-questions")
        read = uploads.read_asking(file, read_questions) if file else Questions()
        cases: Sequence[Case] = read.cases
    with right:
        files = uploads.document_files("new-documents")
    if cases:
        say(f"Read {counted(len(cases), 'question')}. The first few:", "small")
        shown = ("question", "answer", "route", "sources", "tags")
        table([{column: row[column] for column in shown} for row in map(as_row, cases[:5])])
    if files and not file:
        say("No questions yet? Have a model draft some", "subheading")
        cases = drafts.review(
            workspace, "new", partial(_texts, files), (), "Create with the ticked questions"
        )
        pressed = bool(cases)
    else:
        pressed = st.button("Create suite", type="primary", disabled=not cases)
    if pressed and cases:
        with errors_shown(), uploads.on_disk(files) as paths, st.spinner("Reading the documents"):
            warnings = saved.create_suite(name, cases, paths, subject)
            saved.add_passages(name, read.passages)
            drafts.forget("new")
            _done(name, f"Saved {name}.", warnings)


def _texts(files: uploads.Files) -> dict[str, str]:
    with uploads.on_disk(files) as paths:
        corpus = paths[0].parents[1] / "corpus"
        for warning in gather(paths, corpus):
            say(warning, "warning")
        return read_documents(corpus)[0]


def _open(workspace: Workspace, name: str, suite: Suite) -> None:
    folder = named_suites().get(name)
    own = name in saved.saved_names()
    with st.container(horizontal=True, vertical_alignment="center"):
        say(f"{counted(len(suite.cases), 'question')}, {counted(len(suite.corpus), 'document')}")
        if folder:
            navigation.link("run", "Run this suite", suite=name)
            st.download_button(
                "Download",
                partial(zipped, folder),
                f"{name}.zip",
                on_click="ignore",
                icon=":material/download:",
            )
    with st.container():
        for warning in suite.warnings:
            say(uploads.without_flags(warning), "warning")
    questions, chunks, adding, drafting = st.tabs(["Questions", "Chunks", "Add files", "Draft questions"])
    with questions, errors_shown():
        _questions(name, suite, editable=own and find_kind(suite.kind).fits_a_table(suite))
        if own:
            say(f"Editing never alters a stored experiment. The suite's folder is {folder}", "small")
        elif find_kind(suite.kind).fits_a_table(suite):
            _copy(suite)
    with chunks, errors_shown():
        _chunks(name, suite)
    if not own:
        for tab in (adding, drafting):
            with tab:
                say("Only a saved suite can be changed. Save a copy under Questions.", "info")
        return
    with adding, errors_shown():
        _add(name, suite)
    with drafting, errors_shown():
        if not suite.corpus:
            say("Questions are drafted from documents, and this suite has none.", "info")
        elif kept := drafts.review(
            workspace, f"for-{name}", lambda: suite.corpus, suite.cases, "Add the ticked questions"
        ):
            note = saved.add_new_cases(name, kept)
            drafts.forget(f"for-{name}")
            _done(name, note, [])


def _questions(name: str, suite: Suite, editable: bool) -> None:
    # While there are unsaved edits the table stays as it was, even if the suite changes elsewhere.
    key, before = st.session_state.get("suite_table", ("", []))
    if not (key.startswith(f"{name}/") and any(st.session_state.get(key, {}).values())):
        key = f"{name}/{suite.hash}"
        before = [as_row(case) for case in suite.cases]
        st.session_state["suite_table"] = key, before
    frame = pd.DataFrame(before, dtype=str).fillna("")
    shown = [column for column in frame.columns if column not in _HIDDEN]
    if not editable:
        table([{column: row.get(column) or "" for column in shown} for row in before])
        return
    columns = {
        "answer": st.column_config.TextColumn(
            help="Put a bar, with spaces around it, between right answers."
        ),
        "route": st.column_config.SelectboxColumn(options=["", "index", "web"]),
    }
    edited = st.data_editor(
        frame,
        hide_index=True,
        column_order=shown,
        column_config=columns,
        num_rows="dynamic",
        disabled=["id"],
        key=key,
    )
    if st.button("Save changes", type="primary"):
        after = [
            {str(column): text for column, text in row.items()}
            for row in edited.fillna("").to_dict("records")
        ]
        changed = saved.edit_questions(name, before, after)
        del st.session_state["suite_table"]
        _done(name, f"Saved {counted(len(changed.cases), 'question')}.", [])


def _copy(suite: Suite) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name of the copy", width=320).strip()
        pressed = st.button("Save a copy to edit")
    if pressed:
        saved.copy_suite(name, suite)
        st.session_state["suite_copied"] = name
        _done(name, f"Saved {name}.", [])


def _chunks(name: str, suite: Suite) -> None:
    if not suite.corpus:
        say("This suite has no documents.", "info")
        return
    kind = find_kind(suite.kind)
    own = kind.options(suite, {}, name)
    document, size, overlap = st.columns([3, 1, 1])
    chosen = document.selectbox("Document", list(suite.corpus))
    tried = {
        "chunk_size": size.number_input("Chunk size, in characters", value=own.chunk_size, step=100),
        "chunk_overlap": overlap.number_input("Overlap", value=own.chunk_overlap, step=10),
    }
    passages = split({chosen: suite.corpus[chosen]}, kind.options(suite, tried, "The preview"))
    more = f" The first {CHUNKS_SHOWN} are shown." if len(passages) > CHUNKS_SHOWN else ""
    say(
        f"{counted(len(passages), 'chunk')}.{more} Sizes tried here are not saved: set them for a run.",
        "small",
    )
    for passage in passages[:CHUNKS_SHOWN]:
        with st.container(border=True):
            say(passage.text)


def _add(name: str, suite: Suite) -> None:
    left, right = st.columns(2, gap="large")
    # A new key empties the uploaders once the suite has changed.
    with left:
        file = uploads.questions_file(f"questions-{suite.hash}")
        read = uploads.read_asking(file, partial(saved.read_for, name)) if file else Questions()
    with right:
        files = (
            uploads.document_files(f"documents-{suite.hash}") if find_kind(suite.kind).has_documents else []
        )
    if st.button("Add to the suite", type="primary", disabled=not (read.cases if file else files)):
        note = saved.add_new_cases(name, read.cases) if read.cases else ""
        saved.add_passages(name, read.passages)
        with uploads.on_disk(files) as paths, st.spinner("Reading the documents"):
            warnings = saved.add_documents(name, paths) if paths else []
        _done(name, f"{note} {'Added the documents that could be read.' if files else ''}".strip(), warnings)
