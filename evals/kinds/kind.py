"""All that differs between jobs: how a suite is read, what tools it gives, and what else is measured."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.records.validation import validated

if TYPE_CHECKING:
    from bakeoff.agents.models.chat import ChatModel
    from bakeoff.agents.models.resources import Resources
    from bakeoff.agents.tools.rag.web import Memory
    from bakeoff.agents.tools.toolbox import Toolbox


@dataclass(frozen=True)
class Source:
    """Where a suite's parts are. The TOML file and the folders need not exist."""

    name: str
    toml: Path
    questions: Path
    corpus: Path
    web: Path
    columns: Mapping[str, str]
    # The kind's own table in suite.toml.
    table: dict[str, Any]


@dataclass(frozen=True)
class Setting:
    """What a kind is given to equip one model and architecture."""

    suite: Suite
    plan: Plan
    # An instance of the kind's `options_model`.
    options: Any
    model: "ChatModel"
    resources: "Resources"
    searches: "Memory"


class Kind(ABC):
    name: str
    # Its table in suite.toml.
    table: str
    # The settings that a run or a variant may change.
    options_model: type[BaseModel]
    # The pair that a new run compares.
    default_architectures: tuple[str, ...]
    # A graph's nodes count as steps only if they are named here or in the suite's trajectory rule.
    steps: tuple[str, ...] = ()
    # What each further score means, by its name.
    measures: Mapping[str, str] = {}
    # Whether `Plan.allow_code` and `Plan.web` mean anything to it.
    runs_code = False
    searches_web = False

    def recognises(self, questions: Path) -> bool:
        """Whether a file with no suite.toml is plainly of this kind."""
        return False

    @abstractmethod
    def read(self, source: Source) -> Suite: ...

    def options(self, suite: Suite, overrides: Mapping[str, Any], where: str) -> Any:
        return validated(self.options_model, {**suite.options, **overrides}, where)

    def check(self, suite: Suite, plan: Plan, options: Any) -> list[str]:
        """Raise InputError if the plan cannot run. Returns any further models that the options use."""
        return []

    def starts_programs(self, suite: Suite) -> bool:
        """Whether the suite names a command or server of its own, which only the host may use."""
        return False

    def conditions(self, suite: Suite, plan: Plan) -> list[str]:
        """Sentences on how the run is set up, shown before it and with its results."""
        return []

    @abstractmethod
    async def equip(self, setting: Setting) -> "Callable[[Case], Toolbox]":
        """The tools for each case. Returning the same toolbox again lets its graph be reused."""

    def scores_answer(self, case: Case) -> bool:
        """Whether `score` gives this case's `answer` score, in place of the judge or the reference match."""
        return False

    def reference(self, case: Case) -> str:
        """What is expected, as shown beside an answer."""
        return " | ".join(case.answers)

    async def score(
        self, suite: Suite, plan: Plan, case: Case, trial: Trial, options: Any
    ) -> dict[str, Score]:
        """Its own scores. Called for failed agents too, whose `answer` is then set to 0."""
        return {}

    def cause(self, suite: Suite, case: Case, trial: Trial) -> str:
        """The first thing that went wrong that is particular to this kind, if anything did."""
        return ""

    def choice(self, case: Case, trial: Trial) -> tuple[str, str] | None:
        """The label expected and the label chosen, where that makes a confusion matrix."""
        return None
