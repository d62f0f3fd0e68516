"""The room's comparable runs, pooled."""

import streamlit as st

from bakeoff.evals.reporting.markup import render
from bakeoff.evals.service import Workspace
from bakeoff.evals.workshop.board import Pool
from bakeoff.pages.parts import room, session
from bakeoff.pages.parts.snapshots import snapshot
from bakeoff.pages.parts.text import say

REFRESH_S = 10


def show() -> None:
    workspace = session.workspace()
    room.who_is_here(workspace)
    say(
        "Runs with the same suite, scorer and settings are pooled, and ranked by the low end of the answer's "
        "interval. Human labels are not counted.",
        "small",
    )
    _standings()
    room.spending(workspace)


@st.fragment(run_every=REFRESH_S)
def _standings() -> None:
    workspace = session.workspace()
    pools = _pooled(workspace)
    if not pools:
        say("Nobody has a scored trial yet. Start a run on the Run page.", "info")
    for group in pools:
        rows = group.rows(workspace.visitor.owner)
        st.html(render("board.html", title=group.title, rows=rows, further=group.scores.keys() - {"answer"}))


@st.cache_resource(show_spinner=False, ttl=REFRESH_S / 2)
def _pooled(_workspace: Workspace) -> list[Pool]:
    return _workspace.board(lambda experiment: snapshot(_workspace, experiment).results)
