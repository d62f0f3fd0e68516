"""Put one question to several pairs side by side, and keep talking to them."""

from typing import Any

import streamlit as st

from bakeoff.agents.architectures import ARCHITECTURES, fitting
from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.kinds import find_kind
from bakeoff.evals.playground.transcript import MAX_PAIRS, MAX_QUESTION, Setup
from bakeoff.evals.records.plan import Plan, make_plan
from bakeoff.evals.records.suite import Suite
from bakeoff.evals.scoring.optional import OPTIONAL_SCORERS
from bakeoff.evals.workspace import Chat, Workspace
from bakeoff.pages.parts import pickers, session
from bakeoff.pages.parts.text import errors_shown, say
from bakeoff.pages.parts.turn_view import show_rounds, show_traces

FIRST_SCORES = ("groundedness", "answer_relevance")


def show() -> None:
    workspace = session.workspace()
    chat: Chat | None = st.session_state.get("chat")
    with st.container(horizontal=True, vertical_alignment="center"):
        say("Ask them side by side", "heading")
        pickers.keys_panel(workspace)
        if chat and st.button("New conversation"):
            st.session_state["last_setup"] = st.session_state.pop("chat").setup
            st.query_params["suite"] = chat.setup.plan.suite
            chat.close()
            st.rerun()
    setup = None
    with st.container(), errors_shown():
        if chat:
            say(st.session_state["chat_conditions"], "small")
            show_rounds(chat)
        else:
            setup = _choose_setup(workspace, st.session_state.get("last_setup"))
    with st.container(horizontal=True, vertical_alignment="center"):
        question = st.chat_input(
            "Ask a follow-up" if chat else "Ask a question",
            max_chars=MAX_QUESTION,
            disabled=chat.busy if chat else not setup,
            key="question",
        )
        # Kept apart from the widget, whose state goes when another page is opened.
        pausing = st.checkbox(
            "Pause before each tool call", st.session_state.get("pausing", False), key="pause"
        )
        st.session_state["pausing"] = pausing
    if question and (chat := chat or (workspace.chat(setup) if setup else None)):
        chat.ask(workspace.access(), question, pausing=pausing)
        st.session_state["chat"] = chat
        st.rerun()
    if chat:
        show_traces(chat, len(chat.rounds) - 1)


def _choose_setup(workspace: Workspace, last: Setup | None) -> Setup | None:
    _, offered = pickers.models_on_offer(workspace)
    suites, counts, judges = st.columns([3, 1, 3])
    with suites:
        name, suite = pickers.choose_suite(workspace, _suites(workspace, last))
    if not find_kind(suite.kind).takes_free_questions(suite):
        raise InputError(f"The tools of {suite.name} fit only its own questions. Choose another suite.")
    count = counts.number_input("Pairs", 1, MAX_PAIRS, len(last.pairs) if last else 2)
    with judges:
        before = last.plan.judge if last else None
        judge = _choose("Judge", offered, before, "None: answers are not scored", clearable=True)
    pairs = []
    for place, column in enumerate(st.columns(count, border=True)):
        with column:
            pairs.append(_choose_pair(workspace, place, suite, offered, last))
    with st.expander("More settings"):
        settings = _more_settings(suite, last.plan if last else None, judged=bool(judge))
    chosen = tuple((model, label) for model, label in pairs if model and label)
    if len(chosen) < count:
        say("Choose a model and an architecture for each pair.", "info")
        return None
    models, labels = zip(*chosen, strict=True)
    plan = make_plan(suite=name, models=models, architectures=labels, judge=judge, **settings)
    conditions = find_kind(suite.kind).conditions(suite, plan)
    said = " ".join([f"Suite: {suite.name}.", *conditions])
    say(said, "small")
    st.session_state["chat_conditions"] = said
    return Setup(plan=plan, pairs=chosen)


def _suites(workspace: Workspace, last: Setup | None) -> list[str]:
    """Those that take a free question, and the one last used, which may be a typed path."""
    names = [name for name in workspace.suite_names() if _on_offer(workspace, name)]
    return list(dict.fromkeys([*names, last.plan.suite] if last else names))


def _on_offer(workspace: Workspace, name: str) -> bool:
    try:
        suite = workspace.suite(name)
        return find_kind(suite.kind).takes_free_questions(suite)
    except InputError:
        # Choosing it shows what is wrong with it.
        return True


def _choose_pair(
    workspace: Workspace, place: int, suite: Suite, offered: list[str], last: Setup | None
) -> tuple[str | None, str | None]:
    fits = fitting(find_kind(suite.kind).toolbox)
    usual = list(dict.fromkeys([*find_kind(suite.kind).default_architectures, *fits]))
    model = next(iter(workspace.first_models(offered)), None)
    label = usual[place % len(usual)]
    if last and place < len(last.pairs):
        model, before = last.pairs[place]
        label = label if before in ARCHITECTURES and before not in fits else before
    model = _choose(f"Model {place + 1}", offered, model, "Choose, or type provider:name")
    chosen = _choose(f"Architecture {place + 1}", fits, label, "Choose, or type file.py:name", suite.kind)
    return model, chosen


def _choose(
    label: str, options: list[str], first: str | None, hint: str, key: str = "", *, clearable: bool = False
) -> str | None:
    key = f"playground-{label}-{key}"
    options = list(dict.fromkeys([*options, *filter(None, [first])]))
    if clearable:
        # A box with an `index` cannot be cleared, so this one is seeded through the session.
        st.session_state.setdefault(key, first)
    index = options.index(first) if first and not clearable else None
    chosen = st.selectbox(label, options, index, accept_new_options=True, placeholder=hint, key=key)
    return chosen.strip() if chosen else None


def _more_settings(suite: Suite, last: Plan | None, *, judged: bool) -> dict[str, Any]:
    def before(name: str) -> Any:
        return getattr(last, name) if last else Plan.model_fields[name].default

    numbers, others = st.columns(2, gap="medium")
    settings: dict[str, Any] = {
        "temperature": numbers.number_input("Temperature", 0.0, 2.0, float(before("temperature")), 0.1),
        "max_calls": numbers.number_input("Model calls a turn", 1, 1000, before("max_calls")),
        "deadline_s": numbers.number_input("Deadline, seconds", 1, value=int(before("deadline_s"))),
        "max_tokens": numbers.number_input("Output cap, tokens", 1, value=before("max_tokens")),
    }
    if find_kind(suite.kind).searches_web and others.checkbox(
        "Search the live web, through Tavily", before("web") == "tavily"
    ):
        settings["web"] = "tavily"
    if judged:
        settings["scores"] = others.multiselect(
            "Scores",
            [name for name in OPTIONAL_SCORERS if name != "coverage"],
            before("scores") or FIRST_SCORES,
        )
    return settings
