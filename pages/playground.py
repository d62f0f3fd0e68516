"""Put one question to several pairs side by side, and keep talking to them."""

from typing import Any

import streamlit as st

from bakeoff.agents.architectures import fitting
from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.exchange.transcript import MAX_PAIRS, MAX_QUESTION, Setup
from bakeoff.evals.records.plan import Plan, make_plan
from bakeoff.evals.records.suite import Suite
from bakeoff.evals.reporting.page_words import LABELS, unusual_settings
from bakeoff.evals.scoring.optional import OPTIONAL_SCORERS
from bakeoff.evals.service import Chat, Workspace
from bakeoff.evals.tasks import find_task_type
from bakeoff.pages.parts import kept, once, pickers, plan_form, session
from bakeoff.pages.parts.text import errors_shown, say
from bakeoff.pages.parts.turn_view import show_rounds, show_traces

FIRST_SCORES = ("groundedness", "answer_relevance")


def show() -> None:
    workspace = session.workspace()
    chat: Chat | None = st.session_state.get("chat") or workspace.last_chat()
    st.session_state["chat"] = chat
    with st.container(horizontal=True, vertical_alignment="center"):
        say("Ask them side by side", "heading")
        pickers.keys_panel(workspace)
        if chat and (press := once.button("New conversation")):
            press.do(chat.close)
            st.session_state["chat"] = None
            st.rerun()
    setup = None
    with st.container(), errors_shown():
        if chat:
            with errors_shown():
                say(_conditions(chat.suite(), chat.setup.plan), "small")
            show_rounds(chat)
        else:
            setup = _choose_setup(workspace)
    with st.container(horizontal=True, vertical_alignment="center"):
        question = st.chat_input(
            "Ask a follow-up" if chat else "Ask a question",
            max_chars=MAX_QUESTION,
            disabled=chat.busy if chat else not setup,
            key="question",
        )
        pausing = kept.tick("Pause before each tool call", "pause")
    if question and setup:
        chat = workspace.chat(setup)
    if question and chat:
        chat.ask(workspace.credentials(), question, pausing=pausing)
        st.session_state["chat"] = chat
        st.rerun()
    if chat:
        show_traces(chat, len(chat.rounds) - 1)


def _choose_setup(workspace: Workspace) -> Setup | None:
    _, offered = pickers.models_on_offer(workspace)
    suites, counts, judges = st.columns([3, 1, 3])
    with suites:
        names = [name for name in workspace.suite_names() if _on_offer(workspace, name)]
        name, suite = pickers.choose_suite(workspace, names, "playground-suite")
    if not find_task_type(suite.kind).takes_free_questions(suite):
        raise InputError(f"The tools of {suite.name} fit only its own questions. Choose another suite.")
    with counts:
        count = kept.number("Pairs", "pairs", 2, 1, MAX_PAIRS)
    with judges:
        judge = _choose("Judge", offered, None, "None: answers are not scored")
    pairs = []
    for place, column in enumerate(st.columns(count, border=True)):
        with column:
            pairs.append(_choose_pair(workspace, place, suite, offered))
    with st.expander("More settings"):
        settings = _more_settings(suite, judged=bool(judge))
    settings |= plan_form.consent(suite)
    chosen = tuple((model, label) for model, label in pairs if model and label)
    if len(chosen) < count:
        say("Choose a model and an architecture for each pair.", "info")
        return None
    models, labels = zip(*chosen, strict=True)
    plan = make_plan(suite=name, models=models, architectures=labels, judge=judge, **settings)
    say(_conditions(suite, plan), "small")
    return Setup(plan=plan, pairs=chosen)


def _conditions(suite: Suite, plan: Plan) -> str:
    conditions = find_task_type(suite.kind).harness.conditions(suite, plan)
    return " ".join([f"Suite: {suite.name}.", *conditions, unusual_settings(plan)])


def _on_offer(workspace: Workspace, name: str) -> bool:
    try:
        suite = workspace.suite(name)
        return find_task_type(suite.kind).takes_free_questions(suite)
    except InputError:
        # Choosing it shows what is wrong with it.
        return True


def _choose_pair(
    workspace: Workspace, place: int, suite: Suite, offered: list[str]
) -> tuple[str | None, str | None]:
    fits = fitting(find_task_type(suite.kind).harness.toolbox)
    usual = list(dict.fromkeys([*find_task_type(suite.kind).default_architectures, *fits]))
    first = next(iter(workspace.first_models(offered)), None)
    model = _choose(f"Model {place + 1}", offered, first, "Choose, or type provider:name")
    hint = "Choose, or type file.py:name"
    return model, _choose(f"Architecture {place + 1}", fits, usual[place % len(usual)], hint, suite.kind)


def _choose(label: str, options: list[str], first: str | None, hint: str, key: str = "") -> str | None:
    key = f"playground-{label}-{key}"
    chosen = kept.one_of(label, key, options, first, accept_new_options=True, placeholder=hint)
    return chosen.strip() if chosen else None


def _more_settings(suite: Suite, *, judged: bool) -> dict[str, Any]:
    def number(label: str, name: str, least: float, **look: Any) -> Any:
        first = Plan.model_fields[name].default
        return kept.number(label, f"playground-{name}", first and type(least)(first), least, **look)

    numbers, others = st.columns(2, gap="medium")
    with numbers:
        settings = {
            "temperature": number(
                LABELS["temperature"], "temperature", 0.0, most=2.0, step=0.1, placeholder="Automatic"
            ),
            "max_calls": number("Model calls a turn", "max_calls", 1, most=1000),
            "deadline_s": number(LABELS["deadline_s"], "deadline_s", 1),
            "max_tokens": number(LABELS["max_tokens"], "max_tokens", 1),
        }
    with others:
        if find_task_type(suite.kind).searches_web and kept.tick(
            "Search the live web, through Tavily", "playground-web"
        ):
            settings["web"] = "tavily"
        if judged:
            scores = [name for name in OPTIONAL_SCORERS if name != "coverage"]
            settings["scores"] = kept.some_of("Scores", "playground-scores", scores, FIRST_SCORES)
    return settings
