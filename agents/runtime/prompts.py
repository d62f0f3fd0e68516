"""Named prompts, which an experiment can override and whose versions it records."""

from dataclasses import dataclass
from string import Template

from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.errors import InputError


@dataclass(frozen=True)
class Prompt:
    """Text with `$name` placeholders. Braces are plain text, so a prompt can show JSON."""

    name: str
    text: str

    def __call__(self, **values: object) -> str:
        return Template(current().prompts.get(self.name, self.text)).safe_substitute(values)

    def check_override(self, text: str) -> None:
        wanted = set(Template(self.text).get_identifiers())
        if wanted != set(Template(text).get_identifiers()):
            names = ", ".join(f"${name}" for name in sorted(wanted)) or "none"
            raise InputError(f"The prompt '{self.name}' must use exactly these placeholders: {names}.")
