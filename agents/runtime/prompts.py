"""Named prompts, which an experiment can override and whose versions it records."""

import re
from dataclasses import dataclass
from string import Template

from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.errors import InputError

USUAL_TASK = (
    "Answer the question in one short sentence. If you cannot find the answer, say that you don't know."
)
_USUAL_FORM = re.compile(f" ?{re.escape(USUAL_TASK)}|,? in one short sentence")


@dataclass(frozen=True)
class Prompt:
    """Text with `$name` placeholders. Braces are plain text, so a prompt can show JSON."""

    name: str
    text: str

    def __call__(self, **values: object) -> str:
        return Template(current().prompts.get(self.name, self.text)).safe_substitute(values)

    def final(self, **values: object) -> str:
        """Fill it in for the call that writes the reply, without the usual form if the suite has its own."""
        context = current()
        if not context.instructions and not context.reply_schema:
            return self(**values)
        text = _USUAL_FORM.sub("", context.prompts.get(self.name, self.text))
        task = _USUAL_FORM.sub("", str(values.get("task", "")))
        return Template(text).safe_substitute(values | {"task": task}).strip()

    def check_override(self, text: str) -> None:
        wanted = set(Template(self.text).get_identifiers())
        if wanted != set(Template(text).get_identifiers()):
            names = ", ".join(f"${name}" for name in sorted(wanted)) or "none"
            raise InputError(f"The prompt '{self.name}' must use exactly these placeholders: {names}.")
