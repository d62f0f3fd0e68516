"""The texts of a cell that can be improved, and what a new one must keep of the old."""

import re
from dataclasses import dataclass
from string import Template

from bakeoff.agents.adapters.user_code import OwnArchitecture
from bakeoff.evals.jobs.unused import prompts_in_use
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.suite import Suite
from bakeoff.evals.tasks import find_task_type
from bakeoff.evals.trial.columns import architecture_of, takes_tools

LONGEST = 8000
# Options that say how an agent is reached, and not what it is told.
_WIRING = re.compile(r".*_(key|env|loader)|header\..*|(.*[._])?model(_name)?|interrupts|resume")


class Unusable(Exception):
    """Why a teacher's reply is no candidate, in words that follow "its reply"."""


@dataclass(frozen=True)
class Text:
    text: str
    is_option: bool = False

    @property
    def placeholders(self) -> list[str]:
        """The placeholders in the text. An option's may be $name or {name}, since a user's own code fills it in."""
        braces = re.findall(r"(?<!\$)\{[A-Za-z_]\w*\}", self.text) if self.is_option else []
        return [*(f"${name}" for name in Template(self.text).get_identifiers()), *dict.fromkeys(braces)]

    def shows_in(self, reply: str) -> bool:
        """Whether the reply has one of its placeholders, or three of its words in a row."""
        words = self.text.split()
        phrases = map(" ".join, zip(words, words[1:], words[2:], strict=False))
        return any(each in reply for each in (*self.placeholders, *phrases))

    def fitted(self, proposal: str) -> str:
        """The proposal with any placeholder that it forgot put in front."""
        if not re.search(r"\w", proposal):
            raise Unusable("was an empty prompt.")
        if len(proposal) > LONGEST:
            raise Unusable(f"was over {LONGEST:,} characters.")
        used = Text(proposal, self.is_option).placeholders
        if unknown := [each for each in used if each not in self.placeholders]:
            raise Unusable(f"used {unknown[0]}, which nothing would fill in.")
        forgotten = [each for each in self.placeholders if each not in used]
        return "\n\n".join([*(f"{each.strip('${}').capitalize()}:\n{each}" for each in forgotten), proposal])


def texts_of(plan: Plan, suite: Suite, label: str) -> dict[str, Text]:
    """A column's prompts and text options, by name. It loads a user's code."""
    kind = find_task_type(suite.kind)
    variant = plan.variant(label)
    architecture = architecture_of(plan, suite, label)
    prompts = prompts_in_use(architecture, kind, kind.column_options(suite, variant, label))
    texts = {
        name: Text(variant.prompts.get(name, prompt.text))
        for name, prompt in prompts.items()
        if takes_tools(architecture) or prompt not in kind.harness.toolbox.prompts
    }
    if not isinstance(architecture, OwnArchitecture):
        return texts
    options = {
        name: Text(value, is_option=True)
        for name, value in variant.options.items()
        if isinstance(value, str) and name not in kind.options_model.model_fields
        if not _WIRING.fullmatch(name)
    }
    return options | {name: text for name, text in texts.items() if name not in options}
