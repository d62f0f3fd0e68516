"""Send a call again without what its service refused, and remember that for the calls that follow."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bakeoff.agents.models.failures import ErrorReply

# A cap that a service refuses is halved, but not below this: the prompt is then what is too long.
SMALLEST_CAP = 2048

_NOT_TAKEN = (
    r"unsupported|not (\w+ )?(support|permit|allow)|n't support|unavailable|unrecogni[sz]ed|unknown"
    r"|deprecated|extra_forbidden|only|must be|should be|invalid (temperature|schema)"
)
# The call arguments that can be left out, and how services name each.
_OPTIONAL = {
    "temperature": r"\btemperature\b",
    "reply_schema": r"response_format|json_schema|text\.format|structured output|response mime type"
    r"|output_config\.format|output format|response_?json_?schema|JSON mode",
    # The client then uses the older name, max_tokens.
    "max_completion_tokens": r"max_completion_tokens(?!.*(too large|less than|at most))",
}
_CAP = r"max_(\w+_)?tokens|maxOutputTokens|in the (completion|output)|output tokens|Request too large"
CAP_NAMES = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")
_ABOUT_THE_REQUEST = (400, 402, 413, 422)


@dataclass
class Adapting:
    """One call's arguments, as they change until the service takes them. None leaves one out."""

    arguments: Mapping[str, Any]
    # The connection's own: what earlier calls learnt, and the record of what is sent.
    learnt: dict[str, Any]
    sent: dict[str, Any]
    changes: dict[str, Any] = field(default_factory=dict)

    def next_arguments(self) -> dict[str, Any]:
        self.changes = self.learnt | self.changes
        arguments = {**self.arguments, **self.changes}
        if self.arguments.get("max_tokens"):
            arguments["max_tokens"] = min(self.arguments["max_tokens"], arguments["max_tokens"])
        return arguments

    def adapt(self, error: Exception) -> bool:
        """Whether the error is a refusal that the next try can avoid."""
        reply = ErrorReply.behind(error)
        if reply is None or reply.status not in _ABOUT_THE_REQUEST:
            return False
        if re.search("Could not finish|tool_use_failed|json_validate_failed", reply.said):
            return False
        # Another call may have found the remedy while this one waited.
        if news := {
            name: value
            for name, value in self.learnt.items()
            if name not in self.changes or (value or 0) < (self.changes[name] or 0)
        }:
            self.changes |= news
            return True
        for name in refused(reply):
            if name not in self.changes and (name in self.arguments or name in self.sent):
                self.changes[name] = None
                return True
        cap = self.changes.get("max_tokens") or self.sent.get(cap_name(self.sent), 0)
        if "max_tokens" not in self.arguments and cap > SMALLEST_CAP and names_the_cap(reply):
            self.changes["max_tokens"] = max(SMALLEST_CAP, cap // 2)
            return True
        return False

    def remember(self) -> None:
        """Keep the changes for later calls. Do so only after a success, so that one hopeless prompt changes nothing."""
        for name, value in self.changes.items():
            if value is not None:
                cap = cap_name(self.sent)
                self.learnt[name] = self.sent[cap] = min(value, self.sent[cap])
            elif name not in self.learnt:
                self.learnt[name] = None
                self.sent["refused"] = sorted({*self.sent.get("refused", ()), name})
                was = self.sent.pop(name, None)
                if name == "max_completion_tokens":
                    self.sent["max_tokens"] = was


def cap_name(sent: Mapping[str, Any]) -> str:
    return next((name for name in CAP_NAMES if name in sent), "")


def refused(reply: ErrorReply) -> list[str]:
    """The optional arguments that the reply says the service does not take."""
    if not re.search(_NOT_TAKEN, reply.said, re.I):
        return []
    return [name for name, pattern in _OPTIONAL.items() if re.search(pattern, reply.said, re.I)]


def names_the_cap(reply: ErrorReply) -> bool:
    return reply.status in _ABOUT_THE_REQUEST and bool(re.search(_CAP, reply.said, re.I))
