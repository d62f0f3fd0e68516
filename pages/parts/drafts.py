"""Questions drafted by a model, which count only once a person has ticked them."""

from collections.abc import Callable, Mapping, Sequence

import streamlit as st

from bakeoff.evals.preparing.drafting import MAX_DRAFTS, Draft
from bakeoff.evals.questions.fields import BAR
from bakeoff.evals.records.suite import Case
from bakeoff.evals.workspace import Workspace
from bakeoff.pages.parts import pickers
from bakeoff.pages.parts.jobs import follow
from bakeoff.pages.parts.text import errors_shown, say


def review(
    workspace: Workspace,
    key: str,
    documents: Callable[[], Mapping[str, str]],
    known: Sequence[Case],
    accept: str,
) -> list[Case]:
    """The ticked questions as corrected, when the button labelled `accept` is pressed."""
    drafts: list[Draft] = st.session_state.setdefault(f"drafts-{key}", [])
    with st.container(horizontal=True, vertical_alignment="bottom"):
        model = st.selectbox(
            "Model",
            pickers.models_on_offer(workspace)[1],
            None,
            accept_new_options=True,
            placeholder="Choose, or type provider:name",
        )
        count = st.number_input("How many", 1, MAX_DRAFTS, 10, width=140)
        pressed = st.button("Draft", disabled=not model)
    say("Passages of the documents are sent to the model, in two calls a question.", "small")
    with st.container(), errors_shown():
        if pressed and model:
            asked = [case.question for case in (*known, *(draft.case for draft in drafts))]
            job = workspace.begin("draft", documents=documents(), model=model, count=count, known=asked)
            st.session_state[f"drafting-{key}"] = job
        status = follow(workspace, f"drafting-{key}")
        if status and status.result:
            new, problems = status.result
            drafts += [Draft(Case(**each["case"]), each["passage"]) for each in new]
            for problem in problems:
                say(problem, "warning")
    if not drafts:
        return []
    with st.form(f"review-{key}", border=False, enter_to_submit=False):
        say("These are model-written, and are tagged so. Check each against its passage.", "info")
        kept = [case for draft in drafts if (case := _check(draft, f"{key}-{draft.case.id}"))]
        accepted = st.form_submit_button(accept, type="primary")
    if accepted and not kept:
        say("Tick the questions to keep.", "warning")
    return kept if accepted else []


def forget(key: str) -> None:
    st.session_state.pop(f"drafts-{key}", None)


def _check(draft: Draft, key: str) -> Case | None:
    with st.container(border=True):
        keep, asked, answered = st.columns([1, 7, 4], vertical_alignment="bottom")
        kept = keep.checkbox("Keep", key=f"keep-{key}")
        question = asked.text_input("Question", draft.case.question, key=f"question-{key}")
        answer = answered.text_input("Answer", draft.case.answers[0], key=f"answer-{key}")
        if draft.doubt:
            say(draft.doubt, "warning")
        say(f"From {draft.case.sources[0]}: {draft.passage}", "small")
    answers = tuple(filter(None, map(str.strip, BAR.split(answer))))
    return draft.case.model_copy(update={"question": question.strip(), "answers": answers}) if kept else None
