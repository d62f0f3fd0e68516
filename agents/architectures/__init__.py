"""One readable graph a file. A new one is a file with a `build(model, tools)` and a line below."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Any, TypeAlias

from langgraph.graph.state import CompiledStateGraph

Graph: TypeAlias = CompiledStateGraph[Any, Any, Any, Any]


@dataclass(frozen=True)
class Architecture:
    name: str
    # The kinds of suite that it fits; empty for all of them.
    kinds: tuple[str, ...] = ()
    needs_tool_calling: bool = False
    # Model calls in an ordinary trial, for estimating a run's cost.
    usual_calls: int = 8

    def fits(self, kind: str) -> bool:
        return not self.kinds or kind in self.kinds

    @property
    def module(self) -> ModuleType:
        return import_module(f"{__name__}.{self.name}")

    @property
    def build(self) -> Callable[[Any, Any], Graph]:
        build: Callable[[Any, Any], Graph] = self.module.build
        return build


ARCHITECTURES = {
    architecture.name: architecture
    for architecture in (
        Architecture("react", needs_tool_calling=True),
        Architecture("corrective_rag", ("rag",), usual_calls=4),
        Architecture("closed_book", usual_calls=1),
        Architecture("chain", ("rag",), usual_calls=1),
        Architecture("self_rag", ("rag",), usual_calls=6),
        Architecture("adaptive_rag", ("rag",), usual_calls=7),
        Architecture("sub_questions", ("rag",), usual_calls=10),
        Architecture("sql_graph", ("sql",), usual_calls=4),
        Architecture("code_check", ("code",), usual_calls=2),
        Architecture("tool_router", ("tools",), needs_tool_calling=True, usual_calls=3),
        Architecture("supervisor", ("tools",), needs_tool_calling=True, usual_calls=6),
    )
}
