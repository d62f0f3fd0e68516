"""What the Playground page and the worker say to each other."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, PlainSerializer, PlainValidator

from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.trial import Trial
from bakeoff.evals.records.validation import Record
from bakeoff.evals.storage.traces import decode_trial, encode_trial

MAX_PAIRS = 4
MAX_TURNS = 30
MAX_QUESTION = 10_000

History = tuple[tuple[Literal["user", "assistant"], str], ...]
# In its stored form, since plain JSON could not tell a message from any other object.
SentTrial = Annotated[
    Trial,
    PlainValidator(lambda sent: sent if isinstance(sent, Trial) else decode_trial(sent)),
    PlainSerializer(encode_trial),
]


class Setup(Record):
    """What a conversation runs. Of the plan's grid, only the `pairs` of model and architecture are used."""

    plan: Plan
    pairs: tuple[tuple[str, str], ...] = Field(min_length=1, max_length=MAX_PAIRS)


class Call(Record):
    id: str
    tool: str
    # As JSON, for the person to read and edit.
    arguments: str


class Turn(BaseModel):
    """One pair's work on one question, so far."""

    # The question, with the history that this pair was given.
    case: Case
    # Empty once it has finished.
    doing: str = "Starting"
    dot: str = ""
    waiting: list[Call] = []
    decided: list[str] = []
    trial: SentTrial | None = None
    # Why there is no trial, or no scores.
    error: str = ""

    @property
    def answered(self) -> bool:
        return self.trial is not None and self.trial.status == "ok"

    @property
    def doubts(self) -> list[str]:
        """The scores that flag the answer. A retriever seldom finds only relevant passages, so one is enough."""
        return [
            name
            for name, score in (self.trial.scores if self.trial else {}).items()
            if score.value is not None
            and (score.value == 0 if name == "context_relevance" else score.value < 1)
        ]


def history_after(last: Turn | None) -> History:
    """What one pair remembers, from the last turn that it answered."""
    if not (last and last.trial):
        return ()
    return (*last.case.history, ("user", last.case.question), ("assistant", last.trial.answer))


LOST = "The worker process ended, or let go of this turn. Ask again: the conversation so far is kept."
