"""The Streamlit app. Start it with `bakeoff ui` or `streamlit run app.py`."""

import streamlit as st
from starlette.middleware import Middleware

from bakeoff.evals.workshop.login import Login
from bakeoff.evals.workshop.room import OPEN
from bakeoff.pages.parts.navigation import show_page


def main() -> None:
    show_page()


# Not a plain script: beside a pages/ folder, that serves a blank or ungated page to a deep link.
app = st.App(main, middleware=[Middleware(Login, room=room) for room in OPEN])
