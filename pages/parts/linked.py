"""Choices that live in the URL, so that a link, a reload and the Back button all bring them back."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import streamlit as st

from bakeoff.agents.runtime.fingerprint import fingerprint

T = TypeVar("T")


def one_of(
    label: str,
    name: str,
    options: Mapping[str, T],
    first: str | None = None,
    shown: Callable[[T], str] = str,
    resets: str = "",
    **look: Any,
) -> T:
    """A select box kept in the URL parameter `name`. `options` maps each value in the URL to its choice.

    Choosing in it returns the parameter `resets` to its default.
    """
    codes = list(options)
    values = list(options.values())
    wanted = (st.query_params.get(name), first)
    code = next((each for each in wanted if each is not None and each in options), codes[0])
    # A box holds on to its own value, so one that must follow the URL needs a new key.
    key = f"{name}-{fingerprint(code, [shown(value) for value in values])}"

    def note() -> None:
        st.query_params[name] = codes[values.index(st.session_state[key])]
        st.query_params.pop(resets, None)

    st.selectbox(label, values, codes.index(code), shown, key=key, on_change=note, **look)
    if st.query_params.get(name) != code:
        st.query_params[name] = code
    return options[code]
