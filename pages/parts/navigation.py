"""The pages, and how to get from one to another. A new page is a file with `show()` and a line here."""

from functools import partial
from importlib import import_module
from typing import NoReturn

import streamlit as st
from streamlit.navigation.page import StreamlitPage

from bakeoff.evals.reporting.markup import FOLDER, render
from bakeoff.pages.parts import session
from bakeoff.pages.parts.text import errors_shown

GROUPS = {
    "Run": ("run", "playground", "improve"),
    "Read": ("results", "trace", "compare", "review", "experiments", "board"),
    "Prepare": ("suites", "retrievers"),
    "Learn": ("learn",),
}
PAGES = tuple(name for names in GROUPS.values() for name in names)
_STYLE = f"<style>{''.join(file.read_text('utf-8') for file in sorted(FOLDER.glob('*.css')))}</style>"
_LINKS = f"<script>{(FOLDER / 'links.js').read_text('utf-8')}</script>"
# These read or write the server's files, or run outside the room's limits.
HOST_ONLY = ("playground", "improve", "suites", "retrievers")


def show_page() -> None:
    st.set_page_config("Bakeoff", layout="wide")
    st.html(_STYLE)
    st.html(_LINKS, unsafe_allow_javascript=True)
    with errors_shown():
        workspace = session.workspace()
        workspace.warm_up()
        hidden = [] if workspace.rights.files else [*HOST_ONLY]
        if not workspace.room:
            hidden.append("board")
        # Streamlit's own bar would fold each group into a menu, and hide all of them on a phone.
        page = st.navigation([_page(name) for name in PAGES if name not in hidden], position="hidden")
        groups = {group: [name for name in names if name not in hidden] for group, names in GROUPS.items()}
        st.set_page_config(f"{page.title} · Bakeoff")
        st.html(render("navigation.html", groups=groups, home=PAGES[0], current=page.title.lower()))
        # A second click can bring back the page that `go` was leaving.
        if (going := st.session_state.get("going")) and going[0] != page.title.lower():
            del st.session_state["going"]
            st.switch_page(_page(going[0]), query_params=going[1])
        page.run()
    st.session_state.pop("going", None)


def go(name: str, **query: str | int) -> NoReturn:
    parameters = {key: str(value) for key, value in query.items()}
    st.session_state["going"] = name, parameters
    st.switch_page(_page(name), query_params=parameters)


def link(name: str, label: str, **query: str | int) -> None:
    """Draw a link to a page. The label is read as Markdown, so it must never be a user's text."""
    st.page_link(_page(name), label=label, query_params={key: str(value) for key, value in query.items()})


def _page(name: str) -> StreamlitPage:
    return st.Page(partial(_show, name), title=name.capitalize(), url_path=name, default=name == PAGES[0])


def _show(name: str) -> None:
    import_module(f"bakeoff.pages.{name}").show()
