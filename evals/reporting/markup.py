"""HTML from the templates beside this file. Every value is escaped unless a template marks it safe."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader

_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")), autoescape=True, trim_blocks=True
)


def render(template: str, /, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)
