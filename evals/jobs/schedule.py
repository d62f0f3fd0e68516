"""Which trial runs next."""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Protocol

from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.trial import Trial, TrialKey

# A local server swaps models to fit its memory, so each model takes this many questions in a row.
LOCAL_BLOCK = 4


@dataclass(frozen=True)
class EndpointQueue:
    """The cells that share one endpoint. Queues run side by side."""

    cells: tuple[CellKey, ...]
    local: bool = False


class Schedule(Protocol):
    def take(self, queue: EndpointQueue) -> TrialKey | None:
        """The queue's next trial, if it has one now. It is asked again after each result."""

    def record(self, trial: Trial) -> None:
        """Told each result once it is stored."""

    def abandon(self, key: TrialKey) -> None:
        """Told of a trial that was taken and will not be run, since its model was given up."""

    def left(self, queue: EndpointQueue) -> int:
        """How many more trials the queue is expected to be given."""


class FullGrid:
    """Every trial of the plan, in an order that keeps a stopped run fair."""

    def __init__(
        self,
        plan: Plan,
        case_ids: Sequence[str],
        queues: Sequence[EndpointQueue],
        finished: Collection[TrialKey],
    ) -> None:
        self._waiting = {}
        for queue in queues:
            swaps = queue.local and len({model for model, _ in queue.cells}) > 1
            order = running_order(queue.cells, case_ids, plan.replicates, LOCAL_BLOCK if swaps else 1)
            self._waiting[queue] = deque(key for key in order if key not in finished)

    def take(self, queue: EndpointQueue) -> TrialKey | None:
        return self._waiting[queue].popleft() if self._waiting[queue] else None

    def record(self, trial: Trial) -> None:
        """No result changes what is run."""

    def abandon(self, key: TrialKey) -> None:
        """No cell waits for another."""

    def left(self, queue: EndpointQueue) -> int:
        return len(self._waiting[queue])


MakeSchedule = Callable[[Plan, Sequence[str], Sequence[EndpointQueue], Collection[TrialKey]], Schedule]


def running_order(
    cells: Sequence[CellKey], case_ids: Sequence[str], replicates: int, block: int
) -> Iterator[TrialKey]:
    """Order trials so that each cell does a question before any does the next, and all before any replicate."""
    rows = {model: deque(label for other, label in cells if other == model) for model, _ in cells}
    for replicate, start in product(range(1, replicates + 1), range(0, len(case_ids), block)):
        for (model, labels), case_id in product(rows.items(), case_ids[start : start + block]):
            yield from ((model, label, case_id, replicate) for label in labels)
            # Whoever goes second may find a provider's prompt cache warm.
            labels.rotate()
