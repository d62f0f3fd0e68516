"""What one trial is to do, as plain data that can be sent to another process."""

from copy import deepcopy
from dataclasses import dataclass

from bakeoff.agents.runtime.context import TrialContext
from bakeoff.agents.runtime.events import Passage
from bakeoff.evals.records.cell import Cell
from bakeoff.evals.records.suite import Case


@dataclass(frozen=True)
class TrialSpec:
    cell: Cell
    case: Case
    replicate: int
    # The agent's budget in each turn.
    max_calls: int
    deadline_s: float
    # A conversation that is still going after this many turns scores 0.
    max_turns: int = 100
    # Texts that come with the first message, for an agent with no tools.
    handed: tuple[Passage, ...] = ()

    def context(self) -> TrialContext:
        case, prompts = self.case, self.cell.variant.prompts
        # A copy, so that an agent which changes its inputs does not change another trial's.
        return TrialContext(case.question, case.history, self.max_calls, prompts, deepcopy(case.inputs))
