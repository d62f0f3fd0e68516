"""All that differs between kinds of suite, grouped by who needs it. What a run needs is in `harness.py`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from bakeoff.agents.runtime.values import Message, as_text
from bakeoff.evals.records.cell import Variant
from bakeoff.evals.records.suite import Case, Suite, TrajectoryRule
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.records.validation import validated
from bakeoff.evals.scoring.scorer import Scorer

if TYPE_CHECKING:
    from bakeoff.evals.tasks.harness import Harness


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
class TracePanel:
    """Something that a trial gave or should have given, as its trace shows it."""

    title: str
    text: str
    # Set if the text is code.
    language: str = ""
    # What running it gave.
    result: str = ""
    error: str = ""


# A row, a column, and a value from 0 to 1, or None if it is missing.
Point = tuple[str, str, float | None]


@dataclass(frozen=True)
class Picture:
    """One score broken down, as a heatmap for each cell. A tile is the mean over the questions in it."""

    title: str
    meaning: str
    score: str
    rows: tuple[str, ...]
    # If it has none, it is one heatmap with a column for each cell, and a point's column is "".
    columns: tuple[str, ...]
    # Where one trial's score falls. Its `parts` may each fall in a tile of their own.
    points: Callable[[Case, Score], Iterable[Point]]
    # Trials with one of these causes are counted on their tiles, so that it is not mistaken for a poor score.
    causes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Lesson:
    """A subject on Learn, above the latest results on the suite that has its kind's name."""

    # In paragraphs.
    idea: str
    # What is shown beside it: source code, or plain text if there is no language.
    example: str
    language: str = ""
    # A command that tries it.
    command: str = ""


class SuiteFormat(ABC):
    """For loading, saving and editing suites."""

    # Its table in suite.toml.
    table: str
    # The keys of that table that may also stand at the top of the file.
    top_level: tuple[str, ...] = ()
    # If set, its questions are made from these settings in its table, and it has no questions file.
    # A suite keeps them in its `details`.
    recipe: type[BaseModel] | None = None
    # The further columns of its questions file.
    columns: tuple[str, ...] = ()
    # If so, its options are `Retrieval` settings.
    has_documents = False
    # Not where a reply is code or a report.
    takes_reply_schema = True

    def recognises(self, questions: Path) -> bool:
        """Whether a file with no suite.toml is plainly of this kind."""
        return False

    @abstractmethod
    def read(self, source: Source) -> Suite: ...

    def write(self, suite: Suite, folder: Path) -> dict[str, Any]:
        """Put in `folder` what the suite has beside questions and documents. Returns its table for suite.toml."""
        return dict(suite.options)

    def outside_files(self, suite: Suite) -> dict[str, Path]:
        """The files that scoring needs and the store does not hold, by their SHA-256."""
        return {}

    def fits_a_table(self, suite: Suite) -> bool:
        """Whether its cases can be written as a questions file, and so edited."""
        return True

    def covers(self, suite: Suite, other: Suite) -> bool:
        """Whether it has the documents or data that `other`'s questions are about."""
        # A copy holds report.pdf as report.pdf.md.
        return all(name in suite.corpus or f"{name}.md" in suite.corpus for name in other.corpus)


class Scoring:
    """For the scorecard: the scorers, the accepted paths, and why a trial went wrong."""

    # One called `answer` takes the place of the judge and the reference match, where it applies.
    scorers: tuple[type[Scorer], ...] = ()
    # A graph's nodes count as steps only if they are named here or in the suite's trajectory rule.
    steps: tuple[str, ...] = ()
    # Steps that its default paths allow once. A graph is wired to those paths, so only a retry can be its detour.
    one_try: tuple[str, ...] = ()
    # The trajectory rule of a suite that gives none, where `one_try` applies.
    rule = TrajectoryRule()
    # Those of its causes that lead to bad tool calls, and so come before them.
    root_causes: tuple[str, ...] = ()
    # Those that make a trial wrong whatever its answer says, so that no reviewer is asked.
    automatic_failures: tuple[str, ...] = ()
    # Those that are no fault in a trial whose answer is right.
    causes_if_wrong: tuple[str, ...] = ()

    def cause(self, suite: Suite, case: Case, trial: Trial) -> str:
        """The first thing that went wrong that is particular to this kind, if anything did."""
        return ""

    def needs_no_work(self, suite: Suite, case: Case) -> bool:
        """Whether an agent that declines everything, and calls nothing, gets it right."""
        return case.unanswerable

    def instructions(self, suite: Suite) -> str:
        """What the agents were told to keep to, for judges and reviewers to see."""
        return suite.instructions

    def dialogue(self, trial: Trial) -> Sequence[Message]:
        """A trial's messages, if the whole conversation is the agent's work. Trace shows them as a chat."""
        return ()

    def as_judged(self, trial: Trial) -> Trial:
        """The trial as a judge should see it: a whole conversation stands in place of its last reply."""
        messages = self.dialogue(trial)
        return replace(trial, answer=as_text(list(messages))) if messages else trial

    def choice(self, case: Case, trial: Trial) -> tuple[str, str] | None:
        """The label expected and the label chosen, where that makes a confusion matrix."""
        return None


class Presentation:
    """For Results, Trace, Learn and the reports."""

    # The score that is shown beside the answer's.
    second_score = "trajectory"
    # The score that stands for the answer's on a control, which is a case with `control_for`.
    control_score = ""
    # The cause of a wrong answer when nothing went wrong on the way.
    last_cause = "right steps, wrong answer"
    # For a cause that leaves no error in the trace, the steps to look at.
    blamed_steps: Mapping[str, tuple[str, ...]] = {}
    # The language of the code in its traces, and a pattern for how a piece of that code starts.
    language = ""
    code_start = ""

    def reference(self, case: Case) -> str:
        """What is expected, as shown beside an answer."""
        return " | ".join(case.answers)

    def trace_panels(self, case: Case, trial: Trial) -> list[TracePanel]:
        """What was scored and what it was scored against, which are shown side by side, and then anything else."""
        return [TracePanel("Answer", trial.answer), TracePanel("Reference", self.reference(case))]

    def span_notes(self, case: Case, trial: Trial) -> dict[int, str]:
        """What a trace should point out, by span id. It opens at the last of these spans."""
        return {}

    def pictures(self, suite: Suite) -> list[Picture]:
        """Its own views of the results. Each is a tab on Results, and is in the reports."""
        return []

    def lesson(self) -> Lesson | None:
        """Its place on Learn, if it teaches something that no architecture does."""
        return None


class TaskType(SuiteFormat, Scoring, Presentation):
    """A kind of suite, with what a plan for it may ask."""

    name: str
    # Its Harness, as module:Class.
    harness_class: str
    # The settings that a run or a variant may change.
    options_model: type[BaseModel]
    # The pair that a new run compares.
    default_architectures: tuple[str, ...]
    # Whether `Plan.allow_code` and `Plan.web` mean anything to it.
    runs_code = False
    searches_web = False
    # Whether `Plan.user` and `Plan.max_turns` do.
    has_user = False

    @cached_property
    def harness(self) -> "Harness":
        """Imported on first use, so that reading results does not load LangChain."""
        harness: Harness = resolve_name(self.harness_class)()
        return harness

    def options(self, suite: Suite, overrides: Mapping[str, Any], where: str) -> Any:
        return validated(self.options_model, {**suite.options, **overrides}, where, form=True)

    def column_options(self, suite: Suite, variant: Variant, where: str) -> Any:
        """The suite's options as a variant sets them. Any other option of a user's agent is the agent's own."""
        own = variant.architecture.is_custom
        names = self.options_model.model_fields
        return self.options(
            suite, {key: it for key, it in variant.options.items() if key in names or not own}, where
        )

    def starts_programs(self, suite: Suite) -> bool:
        """Whether the suite names a command or server of its own, which only the host may use."""
        return False

    def changed_code(self, suite: Suite) -> str:
        """The name of the suite's own code, if that has been edited since the suite was read."""
        return ""

    def takes_free_questions(self, suite: Suite) -> bool:
        """Whether its tools are of use for a question that is not one of its own."""
        return True
