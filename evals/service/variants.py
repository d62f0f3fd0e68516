"""The columns that a person has made on the Run page, for suites of one kind."""

from dataclasses import dataclass
from typing import Any

from bakeoff.agents.architectures import ARCHITECTURES
from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.prompts import Prompt
from bakeoff.evals.jobs.unused import prompts_in_use
from bakeoff.evals.records.cell import Variant
from bakeoff.evals.records.suite import Suite
from bakeoff.evals.storage.choices import Choices
from bakeoff.evals.tasks import find_task_type


@dataclass(frozen=True)
class Variants:
    choices: Choices
    suite: Suite

    def all(self) -> dict[str, dict[str, Any] | None]:
        """The saved variants' settings, by label. They are None where the label says everything."""
        return dict(self.choices.get(f"variants-{self.suite.kind}", {}))

    def prompts(self, architecture: str, options: dict[str, Any]) -> dict[str, Prompt]:
        """The prompts that an architecture would send with these options."""
        kind = find_task_type(self.suite.kind)
        return prompts_in_use(
            ARCHITECTURES[architecture], kind, kind.options(self.suite, options, "The variant")
        )

    def add(self, architecture: str, options: dict[str, Any], prompts: dict[str, str]) -> str:
        """Check and save a variant, and return its label. The same variant always gets the same label."""
        if not options and not prompts:
            raise InputError("Change an option or a prompt first.")
        kind = find_task_type(self.suite.kind)
        kind.options(self.suite, options, "The variant")
        for name, text in prompts.items():
            ARCHITECTURES[architecture].prompts(kind.harness.toolbox)[name].check_override(text)
        variants = self.all()
        typed = {name: str(it).lower() if isinstance(it, bool) else it for name, it in options.items()}
        label = f"{architecture}@" + ",".join(f"{name}={value}" for name, value in typed.items())
        table = None
        if prompts:
            table = {"architecture": architecture, "options": options, "prompts": prompts}
            new = f"{label.rstrip('@')} with {', '.join(prompts)} prompt {len(variants) + 1}"
            label = next((old for old, same in variants.items() if same == table), new)
        self.choices.put(f"variants-{self.suite.kind}", variants | {label: table})
        return label

    def keep(self, label: str, variant: Variant) -> None:
        """Save a variant that has run already, and so needs no checking."""
        self.choices.put(f"variants-{self.suite.kind}", self.all() | {label: variant.model_dump(mode="json")})
