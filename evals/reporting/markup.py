"""HTML from the templates beside this file. Every value is escaped unless a template marks it safe."""

import re
from pathlib import Path
from urllib.parse import urlencode

from jinja2 import Environment, FileSystemLoader
from markupsafe import Markup

from bakeoff.evals.records.plurals import counted
from bakeoff.evals.reporting.wording import dollars, duration, title_of

FOLDER = Path(__file__).with_name("templates")


def render(template: str, /, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)


def address(page: str, **query: object) -> str:
    """Of one of the app's pages, from any other."""
    return f"{page}?{urlencode(query)}"


def _breakable(name: str) -> Markup:
    """Lets a name such as corrective_rag wrap between its words."""
    return Markup("<wbr>").join(re.split(r"(?<=[_,/:])|(?=@)", name))


_TEMPLATES = Environment(
    loader=FileSystemLoader(FOLDER), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.filters.update(
    breakable=_breakable, counted=counted, dollars=dollars, duration=duration, title_of=title_of
)
_TEMPLATES.globals.update(address=address)
