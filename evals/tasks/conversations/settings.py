"""What suite.toml says about a suite of conversations. A suite keeps it in its `details`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import model_validator

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.refs import CodeRef
from bakeoff.agents.tools.catalogue.mcp_server import McpServer
from bakeoff.evals.records.locations import bundled_suites
from bakeoff.evals.records.suite import Suite
from bakeoff.evals.records.validation import Record, read_toml

if TYPE_CHECKING:
    from bakeoff.agents.processes.program import Program


class Table(Record):
    # As file.py:name.
    environment: str = ""
    mcp: McpServer | None = None
    # The MCP server's tool that returns its state as JSON. No agent is offered it.
    state_tool: str = "state"
    # The policy's file.
    policy: str = ""
    # Tools that end the conversation, that change nothing, and that identify the user.
    ends: tuple[str, ...] = ()
    lookups: tuple[str, ...] = ()
    identifies: str = ""

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if self.environment and self.mcp:
            raise ValueError("give either environment or mcp")
        if self.mcp and self.mcp.url:
            raise ValueError("all trials would share the state of a server at a url. Give mcp a command")
        if self.named_tools and not self.has_state:
            raise ValueError("ends, lookups and identifies name tools, which need an environment")
        return self

    @property
    def has_state(self) -> bool:
        return bool(self.environment or self.mcp)

    @property
    def named_tools(self) -> set[str]:
        return {*self.ends, *self.lookups, self.identifies} - {""}


class Settings(Table):
    policy_text: str = ""
    # Where its code is: a folder, or else the name of a bundled suite.
    folder: str = ""
    bundled: str = ""
    # Of a user's environment, when the suite was read.
    version: str | None = None

    @classmethod
    def of(cls, suite: Suite) -> Self:
        return cls.model_validate(suite.details)

    @property
    def needs_consent(self) -> bool:
        return bool(self.mcp or (self.environment and not self.bundled))

    def program(self) -> "Program":
        from bakeoff.agents.processes.program import Program

        folder, reference = Path(self.folder), self.environment
        if self.bundled:
            if self.bundled not in bundled_suites():
                raise InputError(f"This release of Bakeoff has no suite called {self.bundled}.")
            # It runs unasked, so an imported experiment must have no say in which file that is.
            folder = bundled_suites()[self.bundled]
            reference = read_toml(folder / "suite.toml").get("environment", "")
        return replace(Program.find(CodeRef(reference), folder), working_folder=str(folder))
