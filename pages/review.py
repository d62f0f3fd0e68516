"""Label a random sample of answers, blind to the cell that gave each and to the scorer's verdict."""

from collections.abc import Callable

import streamlit as st

from bakeoff.agents.runtime.errors import KnownError
from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.analysis.reviewed import ENOUGH_QUESTIONS
from bakeoff.evals.analysis.sampling import Item, ReviewerView
from bakeoff.evals.records.text import counted
from bakeoff.evals.service import Workspace
from bakeoff.evals.workshop.room import display_name
from bakeoff.pages.parts import navigation, pickers, session
from bakeoff.pages.parts.case_data import show_case_data
from bakeoff.pages.parts.snapshots import snapshot
from bakeoff.pages.parts.text import bullets, errors_shown, say

CHOICES = (("Right", "Y", 1.0), ("Wrong", "N", 0.0), ("Skip", "S", None))
WIDTH = 860


def show() -> None:
    workspace = session.workspace()
    with st.container(width=WIDTH):
        if experiment := pickers.choose_experiment(workspace):
            _queue(workspace, experiment.id, workspace.visitor.may_change(experiment))


@st.fragment
def _queue(workspace: Workspace, id: str, is_owner: bool) -> None:
    with errors_shown():
        if error := st.session_state.pop("review-error", ""):
            say(error, "error")
        turn = workspace.review(id)
        if not turn.labelled and not turn.left:
            say("This experiment has no answers to label.", "info")
            return
        # Above the text, so that they stay under the thumb however long an answer is.
        _buttons(workspace, id, turn)
        if turn.item:
            _item(turn.item, snapshot(workspace, workspace.experiment(id)).results)
        elif not turn.left:
            say("Every answer is labelled.", "info")
        elif turn.left > turn.skipped:
            say("Other people have the last answers on their screens.", "info")
            st.button("Look again")
        _progress(turn)
        with st.container(horizontal=True, vertical_alignment="center"):
            navigation.link("results", "See the verdict", experiment=id)
            if turn.skipped:
                st.button(
                    f"Return to {turn.skipped} skipped", on_click=_do, args=(workspace.review_skipped, id)
                )
        if is_owner and (workspace.room or len(turn.reviewers) > 1):
            _reviewers(workspace, id, turn)


def _reviewers(workspace: Workspace, id: str, turn: ReviewerView) -> None:
    """Lets the owner choose who labels, and take back what anyone has labelled."""
    with st.expander("Who labels"):
        if workspace.room:
            opened = workspace.is_open_for_labels(id)
            label = "Stop the room labelling" if opened else "Let the room label"
            st.button(label, on_click=_do, args=(workspace.open_for_labels, id, not opened))
        for reviewer, count in turn.reviewers.most_common():
            with st.container(horizontal=True, vertical_alignment="center"):
                say(f"{display_name(reviewer) or reviewer}: {counted(count, 'label')}")
                with st.popover("Remove", key=f"removing-{fingerprint(reviewer)}"):
                    st.button(
                        "Remove these labels for good",
                        f"remove-{fingerprint(reviewer)}",
                        on_click=_do,
                        args=(workspace.remove_labels, id, reviewer),
                    )


def _do(act: Callable[..., None], *arguments: object) -> None:
    """Run a button's callback. That happens before the page is drawn, so an error is kept for the page to show."""
    try:
        act(*arguments)
    except KnownError as error:
        st.session_state["review-error"] = f"That was not stored. {error}"


def _buttons(workspace: Workspace, id: str, turn: ReviewerView) -> None:
    """Draw the label buttons. Each key names its answer, so a second press cannot label one not yet seen."""
    item = turn.item.id if turn.item else ""
    last = turn.last.id if turn.last else 0
    with st.container(horizontal=True, gap="xsmall"):
        for label, shortcut, value in CHOICES:
            st.button(
                label,
                f"{label}-{item}",
                on_click=_do,
                args=(workspace.add_label, id, item, value),
                disabled=not item,
                shortcut=shortcut,
                width="stretch",
            )
        st.button(
            "Undo",
            f"undo-{last}",
            on_click=_do,
            args=(workspace.undo_label, id, last),
            disabled=not last,
            shortcut="U",
            width="stretch",
        )


def _item(item: Item, results: Results) -> None:
    for role, text in item.case.history:
        say(f"{role}: {text}", "small")
    say(item.case.question or item.case.id, "subheading" if len(item.case.question) < 200 else "plain")
    show_case_data(results, item.case)
    if item.reference:
        say(f"Reference: {item.reference}")
    if item.case.rubric:
        say("A right answer meets all of these:", "small")
        bullets(item.case.rubric)
    with st.container(border=True, key="answer"):
        say(item.answer)


def _progress(turn: ReviewerView) -> None:
    said = f"{counted(turn.labelled, 'answer')} labelled, {counted(turn.questions, 'question')} finished."
    if turn.left and turn.questions < ENOUGH_QUESTIONS:
        said += f" From {ENOUGH_QUESTIONS} questions on, your labels correct the scores."
    if turn.last:
        word = next(label for label, _, value in CHOICES if value == turn.last.label)
        said += f" Your last: {word.lower()}."
    say(said, "small")
