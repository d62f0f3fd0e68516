"""One model with one architecture: what a grid compares."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pydantic import Field

from bakeoff.agents.models.spec import CallSettings
from bakeoff.agents.runtime.refs import AgentRef
from bakeoff.evals.records.text import pairs
from bakeoff.evals.records.validation import Record

# The model, and the architecture's label.
CellKey = tuple[str, str]
# The row of the agents that cannot take a row's model.
OWN_MODEL = "its own model"


class Variant(Record):
    """An architecture with settings of its own: one column of the grid."""

    architecture: AgentRef
    options: dict[str, Any] = {}
    prompts: dict[str, str] = {}
    # Above 1 for a column that was added after its code had changed, to stand beside the earlier one.
    version: int = Field(default=1, ge=1, exclude_if=lambda version: version == 1)

    @property
    def code_name(self) -> str:
        """What the state of its code is recorded under."""
        return self.architecture if self.version == 1 else f"{self.architecture} (version {self.version})"

    @staticmethod
    @lru_cache(maxsize=1024)
    def parse(label: str) -> "Variant":
        """Read `architecture@name=value,...`. Each label is read only once."""
        name, at, settings = label.rpartition("@")
        texts = settings.split(",") if at and "=" in settings else []
        # The value of a user's own option, such as a prompt, may hold commas and an @.
        if custom := re.fullmatch(r"(.*?:.*?)@(\s*[\w.-]+\s*=.*)", label, re.DOTALL):
            name, settings = custom.groups()
            texts = re.split(r",(?=\s*[\w.-]+\s*=)", settings)
        return Variant(architecture=AgentRef(name if texts else label), options=pairs(texts))


@dataclass(frozen=True)
class Cell:
    model: str
    settings: CallSettings
    label: str
    variant: Variant

    @property
    def key(self) -> CellKey:
        return self.model, self.label


def without_folder(label: str) -> str:
    """An architecture's label, less the folder of its file, which depends on where the run was started."""
    return re.sub(r"^[^@]*[/\\](?=[^/\\@]+\.(py|json):)", "", label)


def same_cell(cell: CellKey, among: Collection[CellKey]) -> CellKey | None:
    """The cell itself, or else the only one that differs from it just by that folder."""
    model, label = cell
    alike = [each for each in among if each[0] == model and without_folder(each[1]) == without_folder(label)]
    return cell if cell in alike else alike[0] if len(alike) == 1 else None
