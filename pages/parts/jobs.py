"""Follow a job in the worker until it ends."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from bakeoff.evals.running.job import JobStatus
from bakeoff.evals.workspace import Workspace
from bakeoff.pages.parts.text import say


def follow(workspace: Workspace, key: str) -> JobStatus | None:
    """Progress and a Stop button for the job whose id is in the session under `key`. Its status, once, at the end."""
    if key not in st.session_state:
        return None
    status = workspace.job(st.session_state[key])
    if not status.finished:
        _progress(workspace, st.session_state[key])
        return None
    del st.session_state[key]
    if status.error:
        say(status.error, "error")
    return status


@st.fragment(run_every=0.5)
def _progress(workspace: Workspace, id: str) -> None:
    status = workspace.job(id)
    if status.finished:
        st.rerun()
    progress(status.doing, status.share, partial(workspace.stop_job, id))


def progress(doing: str, share: float | None, stop: Callable[[], None] | None) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        say(doing)
        if stop:
            st.button("Stop", on_click=stop)
    st.progress(share or 0.0)
