"""Follow a job in the worker until it ends."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import streamlit as st

from bakeoff.evals.service import Workspace
from bakeoff.pages.parts import once
from bakeoff.pages.parts.once import Press
from bakeoff.pages.parts.text import say


def begin(workspace: Workspace, press: Press, key: str, start: Callable[[], str]) -> None:
    """Start a job and keep its id under `key`, so that its result is found after a reload."""
    press.do(lambda: workspace.choices.put(key, start()))
    st.rerun()


def under_way(workspace: Workspace, key: str) -> bool:
    return workspace.choices.get(key) is not None


def follow(workspace: Workspace, key: str, keep: Callable[[Any], Sequence[str]]) -> None:
    """Draw a job's progress and Stop button. At the end `keep` is given the result, and returns any warnings."""
    once.notices(key)
    if not (id := workspace.choices.get(key)):
        return
    status = workspace.job(id)
    if not status.finished:
        _progress(workspace, id)
        return
    warnings = keep(status.result) if status.result else ()
    workspace.choices.forget(key)
    once.done(key, "", [*warnings, *filter(None, [status.error])])


@st.fragment(run_every=0.5)
def _progress(workspace: Workspace, id: str) -> None:
    status = workspace.job(id)
    if status.finished:
        st.rerun()
    progress(id, status.doing, status.share, partial(workspace.stop_job, id))


def progress(id: str, doing: str, share: float | None, stop: Callable[[], None] | None) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        say(doing)
        if stop and (press := once.button("Stop", id)):
            press.do(stop)
    st.progress(share or 0.0)
