"""HTML from the templates beside this file. Every value is escaped unless a template marks it safe."""

import re
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from markupsafe import Markup

from bakeoff.evals.records.text import counted
from bakeoff.evals.reporting.wording import dollars, duration, title_of, with_interval

if TYPE_CHECKING:
    from jinja2 import Environment

FOLDER = Path(__file__).with_name("templates")


def render(template: str, /, **values: object) -> str:
    return _templates().get_template(template).render(values)


def address(page: str, **query: object) -> str:
    """The relative URL of one of the app's pages."""
    return f"{page}?{urlencode(query)}"


def _breakable(name: str) -> Markup:
    """Lets a name such as corrective_rag wrap between its words."""
    return Markup("<wbr>").join(re.split(r"(?<=[_,/:])|(?<==)(?=[a-z])|(?=@)", name))


@cache
def _templates() -> "Environment":
    # Imported here, since a report in the terminal draws no HTML.
    from jinja2 import Environment, FileSystemLoader

    templates = Environment(
        loader=FileSystemLoader(FOLDER), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters.update(
        breakable=_breakable, counted=counted, dollars=dollars, duration=duration, title_of=title_of
    )
    templates.globals.update(address=address, with_interval=with_interval)
    return templates
