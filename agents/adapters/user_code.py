"""A user's own architecture, named as path/file.py:name, module:name, langgraph.json:name or a URL."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from inspect import Signature
from pathlib import Path
from typing import Any

from bakeoff.agents.adapters import serving
from bakeoff.agents.adapters.choosing import adapt_url
from bakeoff.agents.adapters.foreign import adapt_foreign
from bakeoff.agents.adapters.options import Options
from bakeoff.agents.adapters.serving import Outline
from bakeoff.agents.architectures import ARCHITECTURES, Architecture
from bakeoff.agents.processes import functions
from bakeoff.agents.processes.describing import Description
from bakeoff.agents.processes.program import Program
from bakeoff.agents.processes.project import graphs_in
from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.prompts import Prompt
from bakeoff.agents.runtime.refs import AgentRef
from bakeoff.agents.tools.toolbox import Toolbox


@dataclass(frozen=True)
class OwnArchitecture(Architecture):
    """A user's agent. Its code is never loaded in this process, and `outline` is what a child says of it."""

    name: AgentRef
    folder: Path = Path()
    options: Options = field(default_factory=Options, compare=False)
    deadline_s: float = 0

    @cached_property
    def program(self) -> Program | None:
        """Its code, or None for an agent behind a URL."""
        return None if self.name.is_url else Program.find(self.name, self.folder, self.options.text("python"))

    def version(self) -> str | None:
        return self.program.version() if self.program else None

    @property
    def settings(self) -> tuple[str, dict[str, Any], tuple[str, ...]]:
        """What a child needs to adapt it."""
        return str(self.name), self.options.given, tuple(self.options.of_suite)

    @property
    def signature(self) -> Signature | None:
        """The signature of a function in another interpreter."""
        parameters = self._description.get()
        return None if parameters is None else functions.signature_of(parameters)

    @cached_property
    def outline(self) -> Outline:
        """What the agent is and takes. Raises InputError if its code cannot be loaded, or does not fit its options."""
        if self.program is None:
            return Outline.of(adapt_url(self.name, self.options), self.options)
        if self.program.python:
            return Outline.of(adapt_foreign(self.signature, self.name, self.options), self.options)
        outline: Outline = self._description.get()
        self.options.read |= outline.read
        self.options.handed_over = outline.handed_over
        return outline

    async def load(self) -> None:
        """Load the code in a child, so that `outline` will not block."""
        if self.program:
            await self._description.fetch()

    @property
    def toolbox(self) -> type[Toolbox]:
        return Toolbox

    def prompts(self, toolbox: type[Toolbox]) -> dict[str, Prompt]:
        return {prompt.name: prompt for prompt in (*toolbox.prompts, *self.outline.prompts)}

    @property
    def build(self) -> Callable[[Any, Any], Any]:
        """The builder of an agent behind a URL. No other is built in this process."""
        return adapt_url(self.name, self.options).make

    @cached_property
    def _description(self) -> Description[Any]:
        assert self.program
        if self.program.python:
            return Description(self.program, self.deadline_s, functions.parameters)
        return Description(self.program, self.deadline_s, serving.prepare, *self.settings)


def find_architecture(name: AgentRef, folder: Path, options: Options, deadline_s: float) -> Architecture:
    if name.is_custom:
        return OwnArchitecture(name, folder=folder, options=options, deadline_s=deadline_s)
    if name.endswith(".json"):
        raise InputError(
            f"Name one of its graphs, as {name}:NAME. It has: {', '.join(graphs_in(folder / name))}."
        )
    if name not in ARCHITECTURES:
        raise InputError(
            f"'{name}' is not an architecture. Use one of {', '.join(ARCHITECTURES)}, or file.py:name."
        )
    return ARCHITECTURES[name]
