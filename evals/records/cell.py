"""One model with one architecture: what a grid compares."""

from dataclasses import dataclass
from typing import Any

from bakeoff.agents.models.spec import CallSettings
from bakeoff.evals.records.validation import Record

# The model, and the architecture's label.
CellKey = tuple[str, str]
# The row of the agents that cannot take a row's model.
OWN_MODEL = "its own model"


class Variant(Record):
    """An architecture with settings of its own: one column of the grid."""

    architecture: str
    options: dict[str, Any] = {}
    prompts: dict[str, str] = {}


@dataclass(frozen=True)
class Cell:
    model: str
    settings: CallSettings
    label: str
    variant: Variant

    @property
    def key(self) -> CellKey:
        return self.model, self.label
