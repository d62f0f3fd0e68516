"""The tools of an agent that serves a user under a policy."""

from collections.abc import Collection, Iterable

from langchain_core.tools import BaseTool

from bakeoff.agents.tools.toolbox import Toolbox

TASK = "You are talking with a user. Help them, and keep your replies short."
PROCEDURE = "Use the tools to look things up and to make changes. Never guess what a tool can tell you."


class DeskTools(Toolbox):
    def __init__(
        self, tools: Iterable[BaseTool], policy: str, identifies: str, harmless: Collection[str]
    ) -> None:
        super().__init__(tools)
        self.task = f"{TASK} Follow this policy.\n\n{policy}\n\n" if policy else TASK
        self.procedure = PROCEDURE if self else ""
        # The tool that identifies the user, or "" if there is none.
        self.identifies = identifies
        # The tools to ask the user about first.
        self.changing = {tool.name for tool in self} - {identifies, *harmless}
