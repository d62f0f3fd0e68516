"""What one trial is to do, as plain data that can be sent to another process."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from bakeoff.agents.runtime.context import TrialContext
from bakeoff.agents.runtime.events import Passage
from bakeoff.agents.runtime.values import file_block
from bakeoff.evals.records.cell import Cell
from bakeoff.evals.records.plan import MAX_TURNS
from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.trial import Trial


@dataclass(frozen=True)
class TrialSpec:
    cell: Cell
    case: Case
    replicate: int
    # The agent's budget in each turn.
    max_calls: int
    deadline_s: float
    # A conversation that is still going after this many turns scores 0.
    max_turns: int = MAX_TURNS
    # Texts that come with the first message, for an agent with no tools.
    handed: tuple[Passage, ...] = ()
    # The suite's.
    instructions: str = ""
    reply_schema: dict[str, Any] | None = None
    # A trial whose conversation and state this one carries on, as in the Playground.
    earlier: Trial | None = None

    def context(self) -> TrialContext:
        case = self.case
        if not all(file.base64 for file in case.files):
            raise ValueError("A suite must be read with its documents to be run.")
        return TrialContext(
            case.question,
            case.history,
            self.max_calls,
            self.cell.variant.prompts,
            # Copies, so that an agent which changes them does not change another trial's.
            inputs=deepcopy(case.inputs),
            reply_schema=deepcopy(self.reply_schema),
            instructions=self.instructions,
            files=[file_block(file.media_type, file.base64) for file in case.files],
        )
