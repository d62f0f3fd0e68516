"""Questions, what is expected of them, and the documents they are about."""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from operator import not_
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SkipValidation, model_validator

from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.agents.runtime.messages import Message
from bakeoff.evals.records.rubric import MAX_CRITERIA, Criterion
from bakeoff.evals.records.validation import Record

UNANSWERABLE = "unanswerable"

Mode = Literal["exact", "in_order", "any_order", "subset", "superset"]


class Step(Record):
    name: str
    arguments: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"name": value.strip()} if isinstance(value, str) else value


# Written "a > b > c", or as a list of names and {name, arguments} tables.
StepPath = Annotated[tuple[Step, ...], BeforeValidator(lambda v: v.split(">") if isinstance(v, str) else v)]


class TrajectoryRule(Record):
    mode: Mode = "exact"
    # The paths accepted for each route. A question with no route may take any of them.
    accepted: dict[str, tuple[StepPath, ...]] = {}
    neutral: tuple[str, ...] = ()
    forbidden: tuple[str, ...] = ()
    collapse_repeats: bool = True
    check_arguments: bool = True
    partial_credit: bool = False
    # A user's own node and tool names, and the steps they count as.
    step_map: dict[str, str] = {}


class FieldRules(Record):
    """How a reference that is an object is compared. A field is named by its keys, as in `items.price`."""

    ignore: tuple[str, ...] = ()
    # How far a number may be from the reference's, either way.
    tolerance: dict[str, Annotated[float, Field(ge=0, allow_inf_nan=False)]] = {}
    # Lists whose order does not matter.
    unordered: tuple[str, ...] = ()


class CaseFile(Record):
    """An image or a PDF that comes with a question."""

    name: str
    media_type: str
    sha256: str
    # Its bytes. The store keeps them apart, once, so a suite that is read without its documents lacks them.
    base64: str = Field(default="", exclude=True, repr=False)
    # The path that it was read from, and that file's time of change.
    origin: tuple[str, int] | None = Field(default=None, exclude=True, repr=False)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CaseFile) and self.model_dump() == other.model_dump()

    def __hash__(self) -> int:
        return hash(self.sha256)


class Case(Record):
    """One question. Fields with `exclude_if` are left out where unused, so that older suites keep their hashes."""

    id: str
    question: str
    # Alternatives: any one is right.
    answers: tuple[str, ...] = ()
    route: Literal["index", "web"] | None = None
    sources: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    history: tuple[tuple[Literal["user", "assistant"], str], ...] = ()
    # This question's own accepted paths, in place of its route's.
    paths: tuple[StepPath, ...] = ()
    # Whatever else its kind of suite needs.
    details: dict[str, Any] = {}
    # This question's own criteria, for a judge.
    rubric: tuple[Criterion, ...] = Field(default=(), max_length=MAX_CRITERIA, exclude_if=not_)
    # The further columns of its row. No agent sees them.
    metadata: dict[str, str] = Field(default={}, exclude_if=not_)
    # Data for an agent that asks for it, such as which customer is asking.
    inputs: dict[str, Any] = Field(default={}, exclude_if=not_)
    files: tuple[CaseFile, ...] = Field(default=(), exclude_if=not_)
    # The id of the case that it is a control for. A sample takes the two together.
    control_for: str = Field(default="", exclude_if=not_)

    @property
    def unanswerable(self) -> bool:
        return UNANSWERABLE in self.tags


class Misreading(Message):
    """A warning that the references may not be the ones that were meant. It puts the answer score in doubt."""

    def __new__(cls, text: str) -> Self:
        return super().__new__(cls, text, getattr(text, "on_page", text))


class Suite(Record):
    name: str
    kind: str = "rag"
    # What the documents are about, in a few words. Routers and ReAct's tool descriptions are told.
    subject: str = ""
    cases: tuple[Case, ...]
    trajectory: TrajectoryRule = TrajectoryRule()
    # These four are left out where unused, so that a suite keeps the hash under which it was first stored.
    fields: FieldRules = Field(default=FieldRules(), exclude_if=lambda rules: rules == FieldRules())
    # The closed set that its references come from, as listed in its settings or found among all its questions.
    labels: tuple[str, ...] = Field(default=(), exclude_if=not_)
    # What a reply must be, in words and as a JSON Schema.
    instructions: str = Field(default="", exclude_if=not_)
    reply_schema: dict[str, Any] | None = Field(default=None, exclude_if=not_)
    # Defaults for the settings that a run or a variant may change, such as the retriever.
    options: dict[str, Any] = {}
    # Whatever else its kind needs, which a run may not change.
    details: dict[str, Any] = {}
    corpus: dict[str, str] = {}
    web: dict[str, str] = {}
    # What was skipped or doubtful when it was read. Validation would drop a page's wording of each.
    warnings: tuple[SkipValidation[str], ...] = ()

    @cached_property
    def hash(self) -> str:
        return fingerprint(self.model_dump(mode="json", exclude={"warnings"}))

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        copied = super().model_copy(update=update, deep=deep)
        vars(copied).pop("hash", None)
        return copied


def sample(cases: Sequence[Case], limit: int | None, seed: int) -> list[Case]:
    """The cases in a seeded order in which every prefix keeps the routes' proportions."""
    by_route = defaultdict(list)
    for case in cases:
        by_route[case.route or ""].append(case)
    places = {}
    shuffler = random.Random(seed)
    for route in sorted(by_route):
        group = by_route[route]
        shuffler.shuffle(group)
        for number, case in enumerate(group):
            # Each named route's first case goes to the front, so that even a tiny sample has both.
            places[case.id] = (number + 0.5) / len(group) - (number == 0 and route != "")

    def place(case: Case) -> tuple[float, str, bool]:
        return places.get(case.control_for, places[case.id]), case.route or "", bool(case.control_for)

    return sorted(cases, key=place)[:limit]
