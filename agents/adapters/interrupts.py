"""Answer a graph's interrupts as a column's setting says, in place of a person."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bakeoff.agents.adapters.options import Options
from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.tools.toolbox import REFUSED


@dataclass(frozen=True)
class Person:
    approves: bool
    # What to resume with, for a graph that expects something other than True or False.
    says: Any = None

    @classmethod
    def of(cls, options: Options) -> "Person | None":
        setting = options.text("interrupts")
        if setting not in ("", "approve", "refuse"):
            raise InputError(
                f"interrupts must be approve or refuse, not '{setting}'. To resume with a value, give @resume=VALUE."
            )
        says = options.get("resume")
        return cls(setting != "refuse", says) if setting or says is not None else None

    def answer(self, asked: Any) -> Any:
        """What to resume with, in the form that LangChain's human-in-the-loop middleware or Agent Inbox expects."""
        decision = {"type": "approve"} if self.approves else {"type": "reject", "message": REFUSED}
        if self.says is not None:
            return self.says
        if isinstance(asked, Mapping) and "action_requests" in asked:
            return {"decisions": [decision for _ in asked["action_requests"]]}
        if isinstance(asked, Mapping) and asked.get("type") == "tool_approval":
            return decision
        if isinstance(asked, list) and all(
            isinstance(it, Mapping) and "action_request" in it for it in asked
        ):
            return [{"type": "accept" if self.approves else "ignore", "args": None} for _ in asked]
        return self.approves
