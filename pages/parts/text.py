"""Show text as text. Streamlit's own elements read Markdown, and would fetch images named in an answer."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from html import escape
from typing import Literal

import streamlit as st

from bakeoff.agents.runtime.errors import KnownError
from bakeoff.evals.reporting.markup import render
from bakeoff.evals.reporting.page_words import for_page

STYLE = """<style>
.stMainBlockContainer { padding: 4.5rem 2.5rem 4rem }
.bakeoff { white-space: pre-wrap; overflow-wrap: anywhere; margin: 0 }
.bakeoff.heading { font-size: 1.6rem; font-weight: 600; line-height: 1.25; padding: 0 }
.bakeoff.subheading { font-size: 1.2rem; font-weight: 600; padding: 0 }
.bakeoff.small { font-size: .875rem; opacity: .75 }
.bakeoff.info, .bakeoff.warning, .bakeoff.error { padding: .6rem 1rem; border-radius: .5rem }
.bakeoff.info { background: rgba(86, 180, 233, .16) }
.bakeoff.warning { background: rgba(230, 159, 0, .2) }
.bakeoff.error { background: rgba(213, 94, 0, .2) }
.bakeoff mark { background: rgba(213, 94, 0, .3); color: inherit; text-decoration: underline wavy }
.bakeoff li { margin: 0 0 .1rem 1.2rem }
div.bakeoff { max-height: 32rem; overflow: auto; white-space: normal; overflow-wrap: normal }
div.bakeoff.short { max-height: 17rem }
.bakeoff table { width: 100%; border-collapse: collapse; font-size: .9rem }
.bakeoff th, .bakeoff td { padding: .3rem .6rem; text-align: left; border-bottom: 1px solid #8884 }
</style>"""

MAX_ROWS = 500

Tone = Literal["plain", "heading", "subheading", "small", "info", "warning", "error"]


def say(text: str, tone: Tone = "plain") -> None:
    tag = {"heading": "h2", "subheading": "h3"}.get(tone, "p")
    role = ' role="alert"' if tone in ("warning", "error") else ""
    st.html(f'<{tag} class="bakeoff {tone}"{role}>{escape(text)}</{tag}>')


def bullets(lines: Iterable[str]) -> None:
    if items := "".join(f"<li>{escape(line)}</li>" for line in lines):
        st.html(f'<ul class="bakeoff">{items}</ul>')


def table(rows: Sequence[Mapping[str, object]], *, short: bool = False) -> None:
    """Not st.dataframe: its canvas is hard to read on a projector, and cannot be searched or copied."""
    cells = render("table.html", rows=rows[:MAX_ROWS])
    st.html(f'<div class="bakeoff{" short" if short else ""}">{cells}</div>')
    if len(rows) > MAX_ROWS:
        say(f"The first {MAX_ROWS} of {len(rows):,}.", "small")


def marked(parts: Iterable[tuple[str, bool | None]]) -> None:
    """A list in which the parts that failed are highlighted."""
    notes = {True: "{}", False: "<mark>{}</mark>", None: "{} (not judged)"}
    items = "".join(f"<li>{notes[passed].format(escape(text))}</li>" for text, passed in parts)
    st.html(f'<ul class="bakeoff">{items}</ul>')


@contextmanager
def errors_shown() -> Iterator[None]:
    """The errors that a user can act on are shown in place, and the rest of the page carries on."""
    try:
        yield
    except KnownError as error:
        say(for_page(str(error)), "error")
