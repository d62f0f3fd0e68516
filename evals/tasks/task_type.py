"""All that differs between jobs: how a suite is read and written, what tools it gives, and what else is measured."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from bakeoff.agents.models.chat import ChatModel
from bakeoff.agents.models.resources import Resources
from bakeoff.agents.runtime.events import Passage
from bakeoff.agents.tools.rag.web import Memory
from bakeoff.agents.tools.toolbox import Toolbox
from bakeoff.evals.records.cell import Cell, Variant
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.suite import Case, Suite, TrajectoryRule
from bakeoff.evals.records.trial import Trial
from bakeoff.evals.records.validation import validated
from bakeoff.evals.scoring.scorer import Scorer
from bakeoff.evals.tasks.pictures import Lesson, Picture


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
class CellSetup:
    """What a kind is given to equip one cell."""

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


@dataclass(frozen=True)
class TracePanel:
    """Something that a trial gave or should have given, as its trace shows it."""

    title: str
    text: str
    # Set if the text is code.
    language: str = ""
    # What running it gave.
    result: str = ""
    error: str = ""


class TaskType(ABC):
    name: str
    # Its table in suite.toml.
    table: str
    # The settings that a run or a variant may change.
    options_model: type[BaseModel]
    # The class of what `equip` gives, which decides the architectures that fit.
    toolbox: type[Toolbox]
    # The pair that a new run compares.
    default_architectures: tuple[str, ...]
    # A graph's nodes count as steps only if they are named here or in the suite's trajectory rule.
    steps: tuple[str, ...] = ()
    # Steps that its default paths allow once. A graph is wired to those paths, so only a retry can be its detour.
    one_try: tuple[str, ...] = ()
    # The trajectory rule of a suite that gives none, where `one_try` applies.
    rule = TrajectoryRule()
    # One called `answer` takes the place of the judge and the reference match, where it applies.
    scorers: tuple[type[Scorer], ...] = ()
    # The score that is shown beside the answer's.
    second_score = "trajectory"
    # The score that stands for the answer's on a control, which is a case with `control_for`.
    control_score = ""
    # If set, its questions are made from these settings in its table, and it has no questions file.
    # A suite keeps them in its `details`.
    recipe: type[BaseModel] | None = None
    # The further columns of its questions file.
    columns: tuple[str, ...] = ()
    # The cause of a wrong answer when nothing went wrong on the way.
    last_cause = "right steps, wrong answer"
    # Those of its causes that lead to bad tool calls, and so come before them.
    root_causes: tuple[str, ...] = ()
    # Those that make a trial wrong whatever its answer says, so that no reviewer is asked.
    automatic_failures: tuple[str, ...] = ()
    # Those that are no fault in a trial whose answer is right.
    causes_if_wrong: tuple[str, ...] = ()
    # For a cause that leaves no error in the trace, the steps to look at.
    blamed_steps: Mapping[str, tuple[str, ...]] = {}
    # The language of the code in its traces, and a pattern for how a piece of that code starts.
    language = ""
    code_start = ""
    # If so, its options are `Retrieval` settings.
    has_documents = False
    # Whether `Plan.allow_code` and `Plan.web` mean anything to it.
    runs_code = False
    searches_web = False

    def recognises(self, questions: Path) -> bool:
        """Whether a file with no suite.toml is plainly of this kind."""
        return False

    @abstractmethod
    def read(self, source: Source) -> Suite: ...

    def write(self, suite: Suite, folder: Path) -> dict[str, Any]:
        """Put in `folder` what the suite has beside questions and documents. Returns its table for suite.toml."""
        return dict(suite.options)

    def fits_a_table(self, suite: Suite) -> bool:
        """Whether its cases can be written as a questions file, and so edited."""
        return True

    def takes_free_questions(self, suite: Suite) -> bool:
        """Whether its tools are of use for a question that is not one of its own."""
        return True

    def covers(self, suite: Suite, other: Suite) -> bool:
        """Whether it has the documents or data that `other`'s questions are about."""
        # A copy holds report.pdf as report.pdf.md.
        return all(name in suite.corpus or f"{name}.md" in suite.corpus for name in other.corpus)

    def options(self, suite: Suite, overrides: Mapping[str, Any], where: str) -> Any:
        return validated(self.options_model, {**suite.options, **overrides}, where, form=True)

    def column_options(self, suite: Suite, variant: Variant, where: str) -> Any:
        """Any option of a user's agent that is not the suite's is the agent's own."""
        own = variant.architecture.is_custom
        names = self.options_model.model_fields
        return self.options(
            suite, {key: it for key, it in variant.options.items() if key in names or not own}, where
        )

    def check(self, suite: Suite, plan: Plan, options: Any) -> list[str]:
        """Raise InputError if the plan cannot run. Returns any further models that the options use."""
        return []

    def unread_options(self, architecture: str, options: Any) -> dict[str, str]:
        """The options that change nothing for this architecture, given the others, each with why."""
        if architecture == "closed_book":
            return dict.fromkeys(self.options_model.model_fields, "closed_book uses no tools")
        return {}

    def unsent_prompts(self, options: Any) -> dict[str, str]:
        """The prompts that these options switch off, each with why."""
        return {}

    def starts_programs(self, suite: Suite) -> bool:
        """Whether the suite names a command or server of its own, which only the host may use."""
        return False

    def conditions(self, suite: Suite, plan: Plan) -> list[str]:
        """Sentences on how the run is set up, shown before it and with its results."""
        return []

    @abstractmethod
    async def make_tools(self, setup: CellSetup) -> Callable[[Case], Toolbox]:
        """The tools for each case. Returning the same toolbox again lets its graph be reused."""

    def handed(self, suite: Suite, case: Case) -> list[Passage]:
        """What comes with the question for an agent with no tools, where the job cannot be done from memory."""
        return []

    def reference(self, case: Case) -> str:
        """What is expected, as shown beside an answer."""
        return " | ".join(case.answers)

    def trace_panels(self, case: Case, trial: Trial) -> list[TracePanel]:
        """What was scored and what it was scored against, which are shown side by side, and then anything else."""
        return [TracePanel("Answer", trial.answer), TracePanel("Reference", self.reference(case))]

    def span_notes(self, case: Case, trial: Trial) -> dict[int, str]:
        """By span id, what a trace should point out. It opens at the last of them."""
        return {}

    def cause(self, suite: Suite, case: Case, trial: Trial) -> str:
        """The first thing that went wrong that is particular to this kind, if anything did."""
        return ""

    def choice(self, case: Case, trial: Trial) -> tuple[str, str] | None:
        """The label expected and the label chosen, where that makes a confusion matrix."""
        return None

    def pictures(self, suite: Suite) -> list[Picture]:
        """Its own views of the results. Each is a tab on Results, and is in the reports."""
        return []

    def lesson(self) -> Lesson | None:
        """Its place on Learn, if it teaches something that no architecture does."""
        return None
