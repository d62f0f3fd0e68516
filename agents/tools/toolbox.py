"""What an architecture is given to work with."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from langchain_core.tools import BaseTool

from bakeoff.agents.runtime.prompts import Prompt

REFUSED = "The user refused this call. Do not repeat it."


class Toolbox(list[BaseTool]):
    """A list of LangChain tools, for an agent that chooses among them.

    Each kind of suite subclasses it with the same abilities as methods, for a graph that fixes the order.
    """

    # What the job is and the form of a good answer.
    task = "Answer the question."
    # How the tools are meant to be used: the rules that a fixed graph has in its wiring.
    procedure = ""

    # The prompts that its tools can send, and those that `task` is made from.
    prompts: ClassVar[tuple[Prompt, ...]] = ()
    task_prompts: ClassVar[tuple[Prompt, ...]] = ()
    # Those that a subclass adds to its steps, which no architecture's file can list.
    added_prompts: ClassVar[tuple[Prompt, ...]] = ()
    # The methods by which a fixed graph reaches data: the tool that each is, and what a refused call gives.
    pausable: ClassVar[Mapping[str, tuple[str, Callable[[], Any]]]] = {}
