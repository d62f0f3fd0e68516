"""Clean a logged answer and assign the blame for a failure, by the rules of a run."""

import re
from dataclasses import replace
from typing import Any

from bakeoff.agents.models.failures import ErrorReply, from_reply
from bakeoff.agents.models.replies import after_thinking, is_written_call
from bakeoff.agents.runtime.errors import LimitReached, MalformedToolCall, ProviderError, TrialEnded
from bakeoff.agents.runtime.events import OwnAgent
from bakeoff.agents.runtime.values import MAX_TEXT, Message, parsed
from bakeoff.evals.datasets.formats.json_rows import as_text
from bakeoff.evals.exchange.logs.entries import NO_ANSWER, Unread
from bakeoff.evals.exchange.logs.payloads import readable
from bakeoff.evals.records.trial import Trial

_STATUS = re.compile(
    r"(?:^|\b(?:code|status|status_code|statusCode|HTTP|error)\W{1,4})([45]\d\d)\b"
    r"|\b([45]\d\d):? (?:Too Many|Service Unav|Bad Gateway|Gateway Time|Server Error|[A-Z_]{8})",
    re.MULTILINE,
)
# A log has an error's name where a run has its class. Each stands for this HTTP status.
_NAMED = {
    429: r"Rate[ _]?Limit|Too ?Many ?Requests|Throttling|Resource_?Exhausted|insufficient_quota",
    503: r"Overloaded|InternalServerError|Service[ _]?Unavailable|APITimeout|ReadTimeout|RemoteProtocolError"
    r"|Connect(ion)? ?(Error|Timeout)|Request timed out",
    401: r"Authentication_?Error|Error code: 40[34] - ",
}
# Quoted source code and the message of a plain bug may have any words, so these lines must not decide the blame.
_QUOTING = re.compile(r"\s|(Key|Index|Name|Type|Attribute|Assertion)Error\b")
# An API's error, logged where its reply would be.
_API_ERROR = re.compile(r"Error code: \d{3} - |\{(.type.: ?.error., ?)?.error.: ?\{")
# An object or a stream with a model's message somewhere inside is a wrapping, and not itself the answer.
_WRAPPING = re.compile(
    r"""([\[{]|data: |event: ).*?['"](lc.: ?1\b|role.: ?.assistant|type.: ?.(ai|AIMessage\w*)['"]"""
    r"|delta.: ?\{.(role|content|type)\b)",
    re.DOTALL,
)
_OVERRUN = re.compile(r"GraphRecursionError|MaxTurnsExceeded|UsageLimitExceeded|AgentMaxStepsError")


def settled(trial: Trial, said: Any) -> Trial:
    """The trial with `said` as its answer. Its status is ok unless the log gives another."""
    if _API_ERROR.match(text := as_text(said)) and isinstance(blame(text), ProviderError):
        trial, said = replace(trial, status="agent_error", error=text), ""
    structured = None if isinstance(said, str) else said
    if isinstance(said, dict) and ("answer" in said or len(said) == 1):
        said = said.get("answer", next(iter(said.values())))
    if _WRAPPING.match(as_text(said)):
        raise Unread("whose text is an object that cannot be read")
    answer = after_thinking(readable(as_text(said)))
    if structured is None and isinstance(value := parsed(answer), dict | list):
        structured = value
    ending = None
    tools = {call.name for message in trial.messages for call in message.calls}
    if trial.status == "agent_error" or (trial.status == "ok" and not answer):
        ending = blame(trial.error)
    elif trial.status == "ok" and is_written_call(answer, tools):
        ending = MalformedToolCall(f"A tool call written as plain text is not an answer: {answer[:300]}")
    error = trial.error or (str(ending) if ending else "")
    return replace(
        trial,
        status=ending.status if ending else trial.status,
        cause=ending.cause if ending else "",
        answer=answer,
        structured=None if ending else structured,
        error=error[:MAX_TEXT],
        messages=(*trial.messages, Message("assistant", answer)) if answer else trial.messages,
        judge_cost_usd=0.0,
        # So that documents which the log lacks count as unseen, and not as none.
        evidence=(*trial.evidence, OwnAgent(())),
    )


def blame(error: str) -> TrialEnded:
    """The ending that a run would have given to an error with this text."""
    said = "\n".join(line for line in error[:MAX_TEXT].splitlines() if not _QUOTING.match(line))
    statuses = [int(each[1] or each[2]) for each in _STATUS.finditer(said)]
    statuses += [status for status, names in _NAMED.items() if re.search(names, said, re.IGNORECASE)]
    for status in statuses:
        ending = from_reply("The service", ErrorReply(status, said))
        # A refused request is the agent's own doing.
        if not isinstance(ending, ProviderError) or ending.retryable or status in (401, 402, 429):
            return ending
    ended = LimitReached if _OVERRUN.search(said) else TrialEnded
    return ended(NO_ANSWER)
