"""What an agent meets in one trial: its tools, its user, and any state that the tools change."""

from collections.abc import Sequence

from langchain_core.messages import BaseMessage, HumanMessage

from bakeoff.agents.runtime.values import Json
from bakeoff.agents.tools.toolbox import Toolbox
from bakeoff.evals.records.suite import Case


class Environment:
    """Asks the case's question and ends. A subclass may hold a conversation, and keep state.

    Its methods run outside the agent's clock, budget and trace. If one raises, the trial is missing, and not 0.
    """

    # Whether the agent is scored by what its tools change.
    has_state = False

    def __init__(self, case: Case, tools: Toolbox) -> None:
        self.case = case
        self.tools = tools
        # How many turns the agent has had.
        self.turns = 0

    async def set_up(self) -> None:
        """Make the trial's state. It may set `tools`, which are read afterwards."""

    async def restore(self, state: Json) -> None:
        """Go back to a `snapshot` of an earlier trial, to carry on its conversation. It follows `set_up`."""

    async def next_message(self, transcript: Sequence[BaseMessage]) -> HumanMessage | None:
        """The user's next turn, or None to end the trial. The transcript includes the agent's tool calls."""
        return None if self.turns else HumanMessage(self.case.question)

    async def snapshot(self) -> Json:
        """The state, as plain JSON. It is stored with the trial, even if the agent failed."""
        return None

    async def tear_down(self) -> None:
        """Called however the trial ends, even if `set_up` raised or the run was stopped."""
