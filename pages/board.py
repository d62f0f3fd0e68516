"""The room's comparable runs, pooled."""

import streamlit as st

from bakeoff.evals.workshop.board import pool
from bakeoff.evals.workspace import Workspace
from bakeoff.pages.parts import session
from bakeoff.pages.parts.snapshots import snapshot
from bakeoff.pages.parts.text import say, table

REFRESH_S = 10


def show() -> None:
    say("The room's board", "heading")
    say(
        "Runs with the same suite, scorer and settings are pooled. Runs with an overruled score are left out.",
        "small",
    )
    _tables()


@st.fragment(run_every=REFRESH_S)
def _tables() -> None:
    tables = _pooled(session.workspace())
    if not tables:
        say("Nobody has a scored trial yet. Start a run on the Run page.", "info")
    for title, rows in tables:
        say(title, "subheading")
        table(rows)


@st.cache_resource(show_spinner=False, ttl=REFRESH_S / 2)
def _pooled(_workspace: Workspace) -> list[tuple[str, list[dict[str, str | int]]]]:
    runs = (
        snapshot(_workspace, experiment).results
        for experiment in _workspace.experiments()
        if experiment.owner and _workspace.is_public(experiment)
    )
    return [(group.title, rows) for group in pool(runs) if (rows := group.rows())]
