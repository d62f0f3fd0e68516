"""Questions drafted by a model, which count only once a person has ticked them."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import streamlit as st

from bakeoff.evals.datasets.questions.fields import BAR
from bakeoff.evals.records.drafts import MAX_DRAFTS, Draft
from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.text import counted
from bakeoff.evals.service import Workspace
from bakeoff.evals.service.drafts import Waiting
from bakeoff.pages.parts import jobs, kept, once, pickers
from bakeoff.pages.parts.text import errors_shown, say

T = TypeVar("T")

JOB = "drafting"


def review(
    workspace: Workspace,
    documents: Mapping[str, str],
    known: Sequence[Case],
    label: str,
    save: Callable[[list[Case]], T],
) -> T | None:
    """Draw the drafts and a button called `label`, which passes the ticked ones to `save` and returns its result."""
    waiting = Waiting(workspace.choices)
    drafts = waiting.of(documents)
    _ask(workspace, documents, [*known, *(draft.case for draft in drafts)])
    if not drafts:
        return None
    say("These are model-written, and are tagged so. Check each against its passage.", "info")
    ticked = [(draft, case) for draft in drafts if (case := _check(draft))]

    def accept() -> T:
        saved = save([case for _, case in ticked])
        waiting.discard(draft for draft, _ in ticked)
        return saved

    with st.container(horizontal=True):
        press = once.button(label, type="primary", disabled=not ticked)
        _discard(waiting, drafts, "shown")
    return press.do(accept) if press else None


def elsewhere(workspace: Workspace, documents: Mapping[str, str]) -> None:
    """Mention any waiting drafts that belong to other documents than these."""
    waiting = Waiting(workspace.choices)
    here = waiting.of(documents)
    if others := [draft for draft in waiting.all() if draft not in here]:
        sources = ", ".join(dict.fromkeys(draft.case.sources[0] for draft in others))
        with st.container(horizontal=True, vertical_alignment="center"):
            say(
                f"Waiting for review: {counted(len(others), 'draft')} from {sources}. "
                "Upload the same documents, or open their suite, to go on.",
                "small",
            )
            _discard(waiting, others, "elsewhere")


def _ask(workspace: Workspace, documents: Mapping[str, str], known: Sequence[Case]) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        model = pickers.choose_model(workspace, "Model", "draft-model")
        count = kept.number("How many", "draft-count", 10, 1, MAX_DRAFTS, width=140)
        press = once.button("Draft", disabled=not model or jobs.under_way(workspace, JOB))
    say("Passages of the documents are sent to the model, in two calls a question.", "small")
    with st.container(), errors_shown():
        if press:
            asked = [case.question for case in known]
            jobs.begin(workspace, press, JOB, lambda: workspace.draft(documents, model, count, asked))
        jobs.follow(workspace, JOB, Waiting(workspace.choices).add)


def _discard(waiting: Waiting, drafts: list[Draft], which: str) -> None:
    with st.popover(
        "Discard" if which == "shown" else "Discard those", key=f"discard-{which}-{drafts[0].key}"
    ):
        if press := once.button(f"Discard {counted(len(drafts), 'draft')}", which):
            press.do(waiting.discard, drafts)
            once.done("suites", f"Discarded {counted(len(drafts), 'draft')}.")


def _check(draft: Draft) -> Case | None:
    with st.container(border=True):
        keep, asked, answered = st.columns([1.5, 7, 4], vertical_alignment="bottom")
        with keep:
            ticked = kept.tick("Keep", f"keep-{draft.key}")
        with asked:
            question = kept.text("Question", f"question-{draft.key}", draft.case.question)
        with answered:
            answer = kept.text("Answer", f"answer-{draft.key}", draft.case.answers[0])
        if draft.doubt:
            say(draft.doubt, "warning")
        say(f"From {draft.case.sources[0]}: {draft.passage}", "small")
    answers = tuple(filter(None, map(str.strip, BAR.split(answer))))
    return (
        draft.case.model_copy(update={"question": question.strip(), "answers": answers}) if ticked else None
    )
