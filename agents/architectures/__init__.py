"""One readable graph a file. A new one is a file with a `build(model, tools)` and a line below."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Any, TypeAlias, get_type_hints

from langgraph.graph.state import CompiledStateGraph

from bakeoff.agents.runtime.agent import Agent
from bakeoff.agents.runtime.prompts import Prompt
from bakeoff.agents.tools.toolbox import Toolbox

Graph: TypeAlias = CompiledStateGraph[Any, Any, Any, Any]


@dataclass(frozen=True)
class Architecture:
    name: str
    needs_tool_calling: bool = False
    # Model calls in an ordinary trial, for estimating a run's cost.
    usual_calls: int = 8
    uses_tools: bool = True

    @property
    def module(self) -> ModuleType:
        return import_module(f"{__name__}.{self.name}")

    @property
    def build(self) -> Callable[[Any, Any], Graph | Agent]:
        build: Callable[[Any, Any], Graph | Agent] = self.module.build
        return build

    @property
    def toolbox(self) -> type[Toolbox]:
        """What it needs, as its `build` says in the type of `tools`."""
        needed: type[Toolbox] = get_type_hints(self.build)["tools"]
        return needed

    def fits(self, toolbox: type[Toolbox]) -> bool:
        return issubclass(toolbox, self.toolbox)

    def prompts(self, toolbox: type[Toolbox]) -> dict[str, Prompt]:
        """Those that its file lists. One that takes any toolbox also uses what that toolbox brings."""
        used = list(self.module.PROMPTS)
        if self.toolbox is Toolbox:
            used += toolbox.prompts if self.needs_tool_calling else toolbox.task_prompts
        if self.uses_tools:
            used += toolbox.added_prompts
        # A toolbox may word a step's prompt in its own way.
        reworded = {prompt.name: prompt for prompt in toolbox.prompts}
        return {prompt.name: reworded.get(prompt.name, prompt) for prompt in used}


ARCHITECTURES = {
    architecture.name: architecture
    for architecture in (
        Architecture("react", needs_tool_calling=True),
        Architecture("corrective_rag", usual_calls=4),
        Architecture("closed_book", usual_calls=1, uses_tools=False),
        Architecture("chain", usual_calls=1),
        Architecture("self_rag", usual_calls=6),
        Architecture("adaptive_rag", usual_calls=7),
        Architecture("sub_questions", usual_calls=10),
        Architecture("sql_graph", usual_calls=4),
        Architecture("code_check", usual_calls=2),
        Architecture("tool_router", needs_tool_calling=True, usual_calls=3),
        Architecture("supervisor", needs_tool_calling=True, usual_calls=6),
        Architecture("storm"),
        Architecture("confirm_first", needs_tool_calling=True),
    )
}


def fitting(toolbox: type[Toolbox]) -> list[str]:
    return [name for name, architecture in ARCHITECTURES.items() if architecture.fits(toolbox)]
