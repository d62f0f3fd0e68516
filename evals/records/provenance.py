"""What is recorded about an experiment beside its plan: how it was made, and what happened to it since."""

from typing import Annotated, Any, NamedTuple, Self

from pydantic import BeforeValidator, Field, PlainSerializer

from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.rubric import Rubric
from bakeoff.evals.records.validation import Record

_PlanAsText = Annotated[
    Plan,
    BeforeValidator(lambda plan: Plan.model_validate_json(plan) if isinstance(plan, str) else plan),
    PlainSerializer(lambda plan: plan.model_dump_json()),
]


class Version(NamedTuple):
    value: str | None
    # How many trials came before it, or None if it scored some old trials again.
    after: int | None


class ScoringPass(NamedTuple):
    # A fingerprint of the judge, its address and its wording.
    setup: str
    # The id of the last score that was stored before the pass began.
    since: int


class ImportedLog(Record):
    file: str
    answers: int
    # Stored by 0.2, and not read.
    print: str = ""


class Project(Record):
    """The user's project when a run began."""

    # Empty outside a git repository.
    commit: str = ""
    # Whether it had uncommitted edits.
    edited: bool = False
    # A version of each file, by its path in the repository, or else from the agent's folder.
    files: dict[str, str] = {}


class Terms(Record):
    """What a user has chosen to decide by. None means the usual score or margin, and no limit."""

    score: str | None = None
    # How far below the best cell is still good enough.
    margin: float | None = Field(default=None, ge=0, le=1)
    # The most that a mean trial may cost, and that the median one may take.
    cost_usd: float | None = Field(default=None, ge=0)
    median_s: float | None = Field(default=None, ge=0)


class Provenance(Record):
    """The fields' names are stored. A new field needs a default, which older experiments take."""

    # Sentences that say how it was run, such as that web search was offline.
    conditions: tuple[str, ...] = ()
    # By topic. An empty one has been settled.
    warnings: dict[str, str] = {}
    # The version of each architecture, built-in prompt and package when it began.
    code: dict[str, str | None] = {}
    projects: dict[str, Project] = {}
    prompts: dict[str, str] = {}
    packages: dict[str, str] = {}
    machine: str = ""
    python: str = ""
    setup_s: float | None = None
    # The endpoint and settings that each model was really called with.
    sent: dict[str, dict[str, Any]] = {}
    # Every version, oldest first, of what can change between a run and its resume, such as "code of react".
    versions: dict[str, list[Version]] = {}
    # For each user's agent, by `code_name`: the files that it read and did not write, each with its last two versions.
    files_read: dict[str, dict[str, list[str]]] = {}
    # How many trials of each cell had a reply cut off by the output cap.
    cut_off: dict[str, int] = {}
    # How late Bakeoff's own event loop ran, as a share of the median model call. 0 if too little to matter.
    lag_share: float = 0.0
    # How many of its model calls were answered from the cache.
    replayed_calls: int = 0
    # How many times it could have been decided: once, and once more for each time that it was extended.
    looks: int = 1
    # The spending cap under which an agent's cost could not be known. No more trials run until it is changed.
    unmetered_cap_usd: float | None = None
    terms: Terms = Terms()

    # Set by scoring it again. The rubrics are all that it has had, oldest first, as last worded.
    rubrics: dict[str, Rubric] = {}
    passes: dict[str, ScoringPass] = {}

    # Only for logged answers: their files, and the plan that scores them.
    logs: tuple[ImportedLog, ...] | None = None
    scoring: _PlanAsText | None = None

    # Only for one that came in an archive: its id where it was made. What its plan names is never run here.
    origin: str = ""

    # Only for an imported CSV, which has no plan or task type to say these.
    race_margin: float | None = None
    last_cause: str = ""

    def changed(self, **facts: Any) -> Self:
        return self.model_validate(vars(self) | facts)

    def recorded(self) -> dict[str, Any]:
        """The fields that hold something, as they are stored."""
        unset = {
            name for name, field in type(self).model_fields.items() if getattr(self, name) == field.default
        }
        return self.model_dump(mode="json", exclude=unset)
