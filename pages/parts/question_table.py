"""A suite's questions as a table to edit. Edits that are not yet saved are kept like any other choice."""

from uuid import uuid4

import pandas as pd
import streamlit as st

from bakeoff.evals.datasets.questions.writing import as_row
from bakeoff.evals.records.suite import Suite
from bakeoff.evals.records.text import counted
from bakeoff.evals.service import Workspace
from bakeoff.evals.suites import saved
from bakeoff.pages.parts import once
from bakeoff.pages.parts.text import say, table

# JSON that is easily broken in a cell. It is kept as it is.
_HIDDEN = ("history", "trajectory")


def show_questions(suite: Suite) -> None:
    table(_rows(_frame([as_row(case) for case in suite.cases]).drop(columns=list(_HIDDEN))))


def edit_questions(workspace: Workspace, name: str, suite: Suite) -> None:
    unsaved = workspace.choices.get(f"table-{name}")
    # The editor holds its edits as changes to the rows that it was first given, so those must stay the same.
    shows, key, before, start = st.session_state.get("question-table", ((), "none yet", [], []))
    if key not in st.session_state or shows[0] != name or (shows[1] != suite.hash and not unsaved):
        key = uuid4().hex
        rows = _rows(_frame([as_row(case) for case in suite.cases]))
        before, start = unsaved or (rows, rows)
        st.session_state["question-table"] = (name, suite.hash), key, before, start
    frame = _frame(start)
    columns = {
        "answer": st.column_config.TextColumn(
            help="Put a bar, with spaces around it, between right answers."
        ),
        "route": st.column_config.SelectboxColumn(options=["", "index", "web"]),
    }
    edited = st.data_editor(
        frame,
        hide_index=True,
        column_order=[column for column in frame.columns if column not in _HIDDEN],
        column_config=columns,
        num_rows="dynamic",
        disabled=["id"],
        key=key,
    )
    after = _rows(edited)
    if after == before:
        workspace.choices.forget(f"table-{name}")
    elif unsaved != [before, after]:
        workspace.choices.put(f"table-{name}", [before, after])
    with st.container(horizontal=True, vertical_alignment="center"):
        save = once.button("Save changes", name, type="primary")
        undo = once.button("Undo changes", name, disabled=after == before)
        if after != before:
            say("Not saved yet.", "small")
    if save:
        changed = save.do(saved.edit_questions, name, before, after)
        _start_afresh(workspace, name, f"Saved {counted(len(changed.cases), 'question')}.")
    if undo:
        _start_afresh(workspace, name, "The questions are as they were last saved.")


def _start_afresh(workspace: Workspace, name: str, note: str) -> None:
    workspace.choices.forget(f"table-{name}")
    st.session_state.pop("question-table", None)
    once.done("suites", note)


def _frame(rows: list[dict[str, str]]) -> pd.DataFrame:
    return pd.DataFrame(rows, dtype=str).fillna("")


def _rows(frame: pd.DataFrame) -> list[dict[str, str]]:
    return [
        {str(column): text for column, text in row.items()} for row in frame.fillna("").to_dict("records")
    ]
