"""Buttons that act once, however often they are clicked before the page answers.

    if press := once.button("Delete"):
        press.do(workspace.delete, id)
        once.done("experiments", "Deleted.")

Streamlit answers a second click by starting the script again while the first is still at work. Both get the same
`Press`, so one acts and both see the outcome. End with `done`, `st.rerun` or `navigation.go`: drawing the button
again is what readies it for another press.
"""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, NoReturn, ParamSpec, TypeVar

import streamlit as st

from bakeoff.evals.reporting.page_words import for_page
from bakeoff.pages.parts import kept
from bakeoff.pages.parts.text import say

P = ParamSpec("P")
T = TypeVar("T")

# A late second click redraws the page, and must not wipe what the first had to say.
NOTICE_S = 3


class Press:
    """One press of a button, shared by the reruns that further clicks start."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.outcome: Future[Any] | None = None
        self.answered = False
        self._lock = threading.Lock()

    def do(self, act: Callable[P, T], *arguments: P.args, **named: P.kwargs) -> T:
        """Call `act` once and return its result. If it fails, it can be tried again.

        `act` must not call Streamlit, which could end it halfway.
        """
        with self._lock:
            if not (outcome := self.outcome):
                self.outcome = outcome = Future()
                try:
                    outcome.set_result(act(*arguments, **named))
                except BaseException as error:
                    outcome.set_exception(error)
        # Reading the session ends a script that has been replaced, which leaves the answer to its successor.
        st.session_state.get("presses")
        if outcome.exception():
            self.outcome = None
        else:
            self.answered = True
        result: T = outcome.result()
        return result


def button(label: str, key: str = "", *, submits: bool = False, **look: Any) -> Press | None:
    """Draw a button, and return its press if any. `key` names what is acted on, where labels are the same."""
    name = f"{label}-{key}"
    presses: dict[str, Press] = st.session_state.setdefault("presses", {})
    # Kept, since a browser that outlasts a restart still shows the button under its last key.
    press = presses.setdefault(name, Press(kept.get(f"presses-{name}", 0)))
    place = st.empty() if press.answered else st
    draw = place.form_submit_button if submits else place.button
    if draw(label, key=f"{name}-{press.number}", **look) or (press.outcome and not press.answered):
        return press
    if press.answered:
        # Under a new key, so that a click still on its way finds no button.
        presses[name] = Press(press.number + 1)
        kept.put(f"presses-{name}", press.number + 1)
        draw(label, key=f"{name}-{press.number + 1}", **look)
    return None


def done(place: str, note: str, warnings: Sequence[str] = ()) -> NoReturn:
    """Draw the page again, with these words at `notices(place)`."""
    st.session_state[f"notices-{place}"] = note, warnings, None
    st.rerun()


def notices(place: str) -> None:
    note, warnings, since = st.session_state.get(f"notices-{place}", ("", (), None))
    # Always there, so that a notice's coming and going does not reset the widgets below it.
    with st.container():
        if since is None or time.monotonic() - since < NOTICE_S:
            if note:
                say(note, "info")
            for warning in warnings:
                say(for_page(warning), "warning")
    if since is None:
        st.session_state[f"notices-{place}"] = note, warnings, time.monotonic()
