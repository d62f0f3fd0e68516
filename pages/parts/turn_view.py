"""A Playground conversation: each question, and under it each pair's graph, held calls, answer and trace."""

from collections.abc import Iterator
from pathlib import Path

import streamlit as st

from bakeoff.evals.exchange.transcript import Call, Turn
from bakeoff.evals.reporting.names import Names
from bakeoff.evals.reporting.waterfall import waterfall
from bakeoff.evals.reporting.wording import title_of
from bakeoff.evals.service import Chat
from bakeoff.evals.suites.saved import saved_names
from bakeoff.pages.parts import kept, once
from bakeoff.pages.parts.text import errors_shown, marked, say

REFRESH_S = 0.5
# A waterfall cannot be read in a quarter of the page.
TRACES_A_ROW = 2


def show_rounds(chat: Chat) -> None:
    """Draw the conversation, except for the latest traces, which go below the box for the next question."""
    if chat.busy:
        chat.refresh()
    savable = chat.can_save()
    for number, turns in enumerate(chat.rounds):
        with st.container(border=True, key=f"round-{number}"):
            latest = number == len(chat.rounds) - 1
            key = f"{chat.id}-{number}"
            with st.container(horizontal=True, vertical_alignment="center"):
                say(turns[0].case.question, "subheading")
                detailed = latest or st.toggle("Graphs and traces", key=f"details-{key}")
                if latest and chat.busy and (press := once.button("Stop", key)):
                    press.do(chat.stop)
            if latest and chat.busy:
                _live(chat, _stage(turns))
            else:
                _graphs(chat, turns, drawn=detailed)
            for pair, turn in _side_by_side(turns):
                _outcome(chat, pair, turn)
                if savable and not turn.doing:
                    with st.expander("Keep as a test case"):
                        _save(chat, turn, f"{key}-{pair}")
            if detailed and not latest:
                show_traces(chat, number)


def _side_by_side(turns: list[Turn]) -> Iterator[tuple[int, Turn]]:
    for pair, column in enumerate(st.columns(len(turns), gap="medium")):
        with column:
            yield pair, turns[pair]


def _stage(turns: list[Turn]) -> list[object]:
    """The state of what is drawn outside the live fragment. The whole page is redrawn only when this changes."""
    return [(bool(turn.doing), bool(turn.trial), turn.waiting, turn.decided) for turn in turns]


@st.fragment(run_every=REFRESH_S)
def _live(chat: Chat, drawn: list[object]) -> None:
    chat.refresh()
    if _stage(chat.rounds[-1]) != drawn:
        st.rerun()
    _graphs(chat, chat.rounds[-1], drawn=True)


def _graphs(chat: Chat, turns: list[Turn], *, drawn: bool) -> None:
    for pair, turn in _side_by_side(turns):
        say(Names(chat.setup.pairs)(chat.setup.pairs[pair]), "small")
        if drawn and turn.dot:
            st.graphviz_chart(turn.dot)
        if turn.doing:
            say("Waiting for you. The clock is stopped." if turn.waiting else f"{turn.doing}…", "small")


def _outcome(chat: Chat, pair: int, turn: Turn) -> None:
    for decision in turn.decided:
        say(decision, "small")
    for call in turn.waiting:
        _approval(chat, pair, call)
    if turn.error:
        say(turn.error, "error")
    if turn.trial and turn.trial.error:
        say(f"{turn.trial.status}: {turn.trial.error}", "error")
    if turn.trial and turn.answered:
        say(turn.trial.answer, "info")
        _scores(turn)


def _approval(chat: Chat, pair: int, call: Call) -> None:
    with st.container(border=True, key=f"call-{call.id}"):
        say(f"It wants to call {call.tool}.", "warning")
        arguments = st.text_area("Arguments", call.arguments, key=f"arguments-{call.id}")
        with st.container(horizontal=True):
            approved = once.button("Approve", call.id, type="primary")
            refused = once.button("Refuse", call.id)
        if press := approved or refused:
            with errors_shown():
                press.do(chat.decide, pair, call.id, arguments if approved else None)
                st.rerun()


def _scores(turn: Turn) -> None:
    assert turn.trial
    for name, score in turn.trial.scores.items():
        value = "missing" if score.value is None else f"{score.value:.2f}"
        line = f"{title_of(name)} {value} · {score.reason}"
        if name in turn.doubts:
            say(f"Doubtful: {line}", "warning")
            if score.parts:
                marked(score.parts)
        else:
            say(line, "small")


def _save(chat: Chat, turn: Turn, key: str) -> None:
    # Empty at first, so that a wrong answer never becomes the reference by default.
    answer = kept.long_text(
        "Right answer",
        f"answer-{key}",
        placeholder="The fact alone, unless a judge will score it",
        help="Put a bar, with spaces around it, between right answers.",
    )
    like = chat.setup.plan.suite
    saved = saved_names()
    usual = like if like in saved else f"{Path(like).stem}-playground"
    last = kept.get(f"saved-from-{like}", usual)
    name = st.selectbox(
        "Save in",
        list(dict.fromkeys([last, *saved])),
        accept_new_options=True,
        key=f"target-{key}-{last}",
        help="One of your suites, or a new name. A new suite gets this one's documents and tools.",
    )
    if press := once.button("Save as a case", key):
        with errors_shown():
            name = str(name).strip()
            case, updated = press.do(chat.save, turn, answer, name)
            kept.put(f"saved-from-{like}", name)
            once.done(key, f"Updated {case.id} in {name}." if updated else f"Saved in {name} as {case.id}.")
    once.notices(key)


def show_traces(chat: Chat, number: int) -> None:
    turns = chat.rounds[number]
    key = f"{chat.id}-{number}"
    traced = [(pair, turn.trial) for pair, turn in enumerate(turns) if turn.trial]
    for start in range(0, len(traced), TRACES_A_ROW):
        columns = st.columns(min(TRACES_A_ROW, len(turns)), gap="medium")
        for column, (pair, trial) in zip(columns, traced[start:], strict=False):
            with column:
                say(f"Trace of {Names(chat.setup.pairs)(chat.setup.pairs[pair])}", "small")
                if turns[pair].decided:
                    say("Time spent waiting for you is left out, as queueing.", "small")
                st.html(waterfall(trial, None, f"{key}-{pair}"))
