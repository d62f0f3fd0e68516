"""Widgets whose values outlast leaving the page, a reload and a restart. Never use one for a key or password.

Each takes Streamlit's own options. `first` is its value until the person changes it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import streamlit as st

from bakeoff.pages.parts import session

_noted: ContextVar[dict[str, Any]] = ContextVar("noted")


def text(label: str, key: str, first: str = "", **look: Any) -> str:
    return str(_kept(key, first, lambda value: st.text_input(label, value, key=key, **look)))


def long_text(label: str, key: str, first: str = "", **look: Any) -> str:
    return str(_kept(key, first, lambda value: st.text_area(label, value, key=key, **look)))


def tick(label: str, key: str, first: bool = False, **look: Any) -> bool:
    return bool(_kept(key, first, lambda value: st.checkbox(label, value, key=key, **look)))


def number(
    label: str, key: str, first: float | None, least: Any = None, most: Any = None, **look: Any
) -> Any:
    def fit(value: Any) -> Any:
        if value is not None and least is not None:
            value = max(value, least)
        return value if value is None or most is None else min(value, most)

    return _kept(key, first, lambda value: st.number_input(label, least, most, value, key=key, **look), fit)


def one_of(label: str, key: str, options: Iterable[str], first: str | None = None, **look: Any) -> Any:
    listed = _with_typed(options, [get(key, first)], look)

    def draw(value: str | None) -> Any:
        return st.selectbox(label, listed, None if value is None else listed.index(value), key=key, **look)

    return _kept(key, first, draw, lambda value: value if value in listed else first)


def some_of(
    label: str, key: str, options: Iterable[str], first: Sequence[str] = (), **look: Any
) -> list[str]:
    listed = _with_typed(options, get(key, first), look)
    chosen: list[str] = _kept(
        key,
        list(first),
        lambda values: st.multiselect(label, listed, values, key=key, **look),
        lambda values: [value for value in values if value in listed],
    )
    return chosen


def get(key: str, first: Any = None) -> Any:
    return session.workspace().choices.get(key, first)


def put(key: str, value: Any) -> None:
    """Change a widget's value, from the next time that it is drawn."""
    session.workspace().choices.put(key, value)
    st.session_state.setdefault("kept-changed", set()).add(key)


@contextmanager
def noting() -> Iterator[dict[str, Any]]:
    """Collect the first value of each widget drawn inside, by key, so that a button can put them back."""
    firsts: dict[str, Any] = {}
    token = _noted.set(firsts)
    try:
        yield firsts
    finally:
        _noted.reset(token)


def _with_typed(options: Iterable[str], chosen: Iterable[str | None], look: dict[str, Any]) -> list[str]:
    typed = filter(None, chosen) if look.get("accept_new_options") else ()
    return list(dict.fromkeys([*options, *typed]))


def _kept(key: str, first: Any, draw: Callable[[Any], Any], fit: Callable[[Any], Any] = lambda it: it) -> Any:
    _noted.get({})[key] = first
    choices = session.workspace().choices
    start = fit(choices.get(key, first))
    shown = st.session_state.setdefault("kept-shown", {})
    changed = st.session_state.setdefault("kept-changed", set())
    # A default is the safer way to fill a widget, but only one drawn without a default can be cleared.
    seeded = key in changed or (first is None and start is not None and key not in st.session_state)
    if seeded:
        st.session_state[key] = start
    value = draw(None if first is None else start)
    changed.discard(key)
    # Only a change made here is written, so that an idle tab does not undo another's.
    if value != start and value != shown.get(key, start):
        choices.put(key, value)
    shown[key] = value
    return value
