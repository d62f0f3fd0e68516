"""What all sessions share, and what is this one's alone."""

import gc
from collections.abc import Callable
from functools import partial

import streamlit as st

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.service import Workspace, start_services
from bakeoff.evals.workshop.login import COOKIE, PRIVATE_HEADER, visitor_from
from bakeoff.evals.workshop.room import OPEN, Visitor


@st.cache_resource(show_spinner=False)
def _shared() -> Callable[..., Workspace]:
    services = start_services()
    # The imported libraries are most of the heap, and scanning them would stall every session.
    gc.freeze()
    gc.set_threshold(20_000)
    return partial(Workspace, *services)


def typed_keys() -> dict[str, str]:
    """The API keys typed in this session, which are kept only in its memory."""
    keys: dict[str, str] = st.session_state.setdefault("typed_keys", {})
    return keys


def may_type_keys() -> bool:
    """False where others on the network could read what is typed."""
    return not OPEN or st.context.headers.get(PRIVATE_HEADER) == "yes"


def workspace() -> Workspace:
    room = OPEN[0] if OPEN else None
    visitor = visitor_from(room, st.context.cookies.get(COOKIE)) if room else Visitor()
    if visitor is None:
        raise InputError("Reload the page to join the workshop.")
    return _shared()(visitor, typed_keys(), room)
