"""Who the visitor is in a workshop, and what they or the room have spent."""

import streamlit as st

from bakeoff.evals.reporting.wording import dollars
from bakeoff.evals.service import Workspace
from bakeoff.evals.workshop.room import display_name
from bakeoff.pages.parts.text import say, table


def who_is_here(workspace: Workspace) -> None:
    if not (room := workspace.room):
        return
    visitor = workspace.visitor
    said = f"You are {display_name(visitor.owner)}{', the host' if visitor.is_host else ''}."
    if room.lent and visitor.is_host:
        spent = sum(workspace.borrowed().values())
        said += f" The room has spent {dollars(spent)} of the {dollars(room.all_usd)} that you lent."
    elif room.lent and workspace.room_is_the_limit():
        left = dollars(workspace.allowance())
        said += f" The whole room has {left} left on the host's key, which is less than your own share."
    elif room.lent:
        said += (
            f" You have {dollars(workspace.allowance())} left of {dollars(room.each_usd)} on the host's key."
        )
    with st.container(horizontal=True, vertical_alignment="center"):
        say(said, "small")
        # Not a page of the app: the login answers it.
        st.html('<a href="/leave" style="color: inherit; font-size: .875rem">Leave</a>', width="content")


def spending(workspace: Workspace) -> None:
    if workspace.visitor.is_host and (spent := workspace.borrowed()):
        with st.expander("Spending on your key"):
            table([{"Person": display_name(owner), "Spent": dollars(usd)} for owner, usd in spent.items()])
