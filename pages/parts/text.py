"""Show text as text. Streamlit's own elements read Markdown, and would fetch images named in an answer."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from html import escape
from typing import Literal

import streamlit as st

from bakeoff.agents.runtime.errors import KnownError
from bakeoff.evals.reporting.markup import render
from bakeoff.evals.reporting.page_words import for_page

MAX_ROWS = 500

Tone = Literal["plain", "heading", "subheading", "label", "small", "info", "warning", "error"]


def say(text: str, tone: Tone = "plain") -> None:
    tag = {"heading": "h2", "subheading": "h3"}.get(tone, "p")
    role = ' role="alert"' if tone in ("warning", "error") else ""
    st.html(f'<{tag} class="bakeoff {tone}"{role}>{escape(text)}</{tag}>')


def bullets(lines: Iterable[str]) -> None:
    if items := "".join(f"<li>{escape(line)}</li>" for line in lines):
        st.html(f'<ul class="bakeoff">{items}</ul>')


def table(rows: Sequence[Mapping[str, object]], *, short: bool = False) -> None:
    """Draw an HTML table. st.dataframe is hard to read on a projector, and cannot be searched or copied."""
    cells = render("table.html", rows=rows[:MAX_ROWS])
    st.html(f'<div class="bakeoff{" short" if short else ""}">{cells}</div>')
    if len(rows) > MAX_ROWS:
        say(f"The first {MAX_ROWS} of {len(rows):,}.", "small")


def marked(parts: Iterable[tuple[str, bool | None]]) -> None:
    """Draw a list in which the parts that failed are highlighted."""
    notes = {True: "{}", False: "<mark>{}</mark>", None: "{} (not judged)"}
    items = "".join(f"<li>{notes[passed].format(escape(text))}</li>" for text, passed in parts)
    st.html(f'<ul class="bakeoff">{items}</ul>')


@contextmanager
def errors_shown() -> Iterator[None]:
    """Show in place any error that a user can act on, and carry on with the rest of the page."""
    try:
        yield
    except KnownError as error:
        say(for_page(error), "error")
