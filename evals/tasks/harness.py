"""The part of a task type that runs it. It may import LangChain, since reading results never loads it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bakeoff.agents.models.chat import ChatModel
from bakeoff.agents.models.resources import Resources
from bakeoff.agents.runtime.events import Passage
from bakeoff.agents.tools.rag.web import Memory
from bakeoff.agents.tools.toolbox import Toolbox
from bakeoff.evals.records.cell import Cell
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.tasks.environment import Environment


@dataclass(frozen=True)
class CellSetup:
    """What a harness is given to make one cell's tools and environments."""

    suite: Suite
    plan: Plan
    cell: Cell
    # An instance of the kind's `options_model`.
    options: Any
    model: ChatModel
    resources: Resources
    searches: Memory
    # If not, only the toolbox's `task` is read, so nothing need be indexed.
    uses_tools: bool = True


class Harness:
    # The class of the tools that an agent is given, which decides the architectures that fit.
    toolbox: type[Toolbox] = Toolbox

    def check(self, suite: Suite, plan: Plan, options: Any) -> list[str]:
        """Raise InputError if the plan cannot run. Returns any further models that the options use."""
        return []

    def unread_options(self, architecture: str, options: Any) -> dict[str, str]:
        """The options that change nothing for this architecture, given the others, each with why."""
        if architecture == "closed_book":
            return dict.fromkeys(type(options).model_fields, "closed_book uses no tools")
        return {}

    def unsent_prompts(self, options: Any) -> dict[str, str]:
        """The prompts that these options switch off, each with why."""
        return {}

    def conditions(self, suite: Suite, plan: Plan) -> list[str]:
        """Sentences on how the run is set up, shown before it and with its results."""
        return []

    def doubt(self, suite: Suite, plan: Plan) -> str:
        """Why no trial of this plan can be trusted, however it is scored later, if there is a reason."""
        return ""

    async def make_tools(self, setup: CellSetup) -> Callable[[Case], Toolbox]:
        """The tools for each case. Returning the same toolbox again lets its graph be reused."""
        none = Toolbox()
        return lambda case: none

    def handed(self, suite: Suite, case: Case) -> list[Passage]:
        """The passages to send with the question to an agent with no tools, if the job needs them."""
        return []

    def environment(self, setup: CellSetup, case: Case, tools: Toolbox) -> Environment:
        """Make the environment for one trial. `tools` are those from `make_tools`."""
        return Environment(case, tools)
