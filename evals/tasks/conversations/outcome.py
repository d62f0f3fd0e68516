"""What a conversation did and should have done. It is the trial's `state`, so scoring needs no code of the suite's."""

from dataclasses import replace
from typing import Any, Self

from pydantic import BaseModel

from bakeoff.agents.runtime.spans import Usage
from bakeoff.agents.runtime.values import Message
from bakeoff.evals.records.trial import Trial
from bakeoff.evals.tasks.conversations.changes import Changes, differing

_POLICY_START, _POLICY_END = "<policy>\n", "\n</policy>\n\n"


class Action(BaseModel):
    """A call that changed the state."""

    name: str
    arguments: dict[str, Any]
    turn: int
    paths: list[str]
    # A fingerprint of what it left at those paths.
    effect: str

    def does(self, other: "Action") -> bool:
        """Arguments can differ and do the same, and an effect can depend on the order of the calls."""
        return self.name == other.name and (self.arguments == other.arguments or self.effect == other.effect)


class Work(BaseModel):
    changes: Changes = {}
    actions: list[Action] = []


class UserBill(BaseModel):
    model: str
    calls: int
    usage: Usage
    cost_usd: float | None


class Outcome(BaseModel):
    done: Work = Work()
    expected: Work = Work()
    # Why the conversation ended, as a sentence. Empty if the agent failed.
    ending: str = ""
    user: UserBill | None = None

    @classmethod
    def of(cls, trial: Trial) -> Self:
        return cls.model_validate(trial.state or {})

    def unmatched(self) -> tuple[list[Action], list[Action]]:
        """The actions that were needless, and the reference's that were not made. Their order is free."""
        needless, undone = [], list(self.expected.actions)
        for action in self.done.actions:
            if same := next(filter(action.does, undone), None):
                undone.remove(same)
            else:
                needless.append(action)
        return needless, undone

    def first_wrong(self) -> Action | None:
        """The first needless action that changed a part of the state which ended up wrong."""
        wrong = {*differing(self.done.changes, self.expected.changes)} & {*self.done.changes}
        return next((action for action in self.unmatched()[0] if wrong.intersection(action.paths)), None)


def with_policy(policy: str, text: str) -> str:
    return f"{_POLICY_START}{policy}{_POLICY_END}{text}"


def without_policy(text: str) -> str:
    return text.rpartition(_POLICY_END)[2] if text.startswith(_POLICY_START) else text


def dialogue(trial: Trial) -> list[Message]:
    """The messages as the user wrote them, so that every agent's read alike."""
    return [
        replace(each, text=without_policy(each.text)) if each.role == "user" else each
        for each in trial.messages
    ]
