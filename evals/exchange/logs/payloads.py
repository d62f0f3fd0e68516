"""Find the question, the answer and the documents in what a program was given and gave back."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from bakeoff.agents.runtime.events import Passage
from bakeoff.agents.runtime.messages import worded
from bakeoff.agents.runtime.values import Message
from bakeoff.evals.datasets.formats.json_rows import as_text
from bakeoff.evals.datasets.questions.columns import AmbiguousColumns
from bakeoff.evals.datasets.questions.messages import Turn
from bakeoff.evals.exchange.logs.decoding import PRINTED, dig, first, parsed
from bakeoff.evals.exchange.logs.entries import Unread
from bakeoff.evals.exchange.logs.messages import messages_in

QUESTIONS = ("question", "user_input", "user_message", "user_query", "query", "input", "prompt")
ANSWERS = (
    "answer", "final_answer", "response", "generation", "completion", "reply", "output", "output_text",
    "actual_output", "model_answer", "model_output", "assistant_message", "prediction", "result",
)  # fmt: skip
HISTORIES = ("history", "chat_history")
DOCUMENTS = (
    "documents",
    "retrieved_contexts",
    "contexts",
    "retrieval_context",
    "source_documents",
    "context",
)
# pydantic-ai and smolagents take the answer as a call to a tool of this name.
ANSWER_TOOLS = ("final_result", "final_answer")
STRUCTURED = "structured_response"
# A long conversation's every answer would otherwise repeat all that came before it.
MAX_HISTORY = 40
_WITHHELD = re.compile(
    r"(__|\[|<)(\w+ )?(redacted|masked|hidden|omitted|filtered|truncated)( [\w ]{1,60})?(__|\]|>)",
    re.IGNORECASE,
)
_OPAQUE = re.compile(
    r"<.* at 0x[0-9a-f]+>|<\w*(Response|[gG]enerator|Stream)>|\[object \w+\]|RunResult\w*:\n- [\s\S]*"
    r"|[\[{].{0,40}['\"](role|messages|choices)['\"]: ?\S.*"
)


def readable(text: str) -> str:
    """Return the text, or raise Unread if it is only a redaction mark or an unreadable object."""
    if _WITHHELD.fullmatch(text):
        raise Unread("whose text was redacted or cut out")
    if PRINTED.match(text) or (_OPAQUE.fullmatch(text) and parsed(text) is text):
        raise Unread("whose text is an object that cannot be read")
    return text


def spoken(messages: Sequence[Message], most: int = MAX_HISTORY) -> tuple[Turn, ...]:
    """The last `most` messages of the user and the assistant, each as a role and a text."""
    turns = [(each.role, each.text) for each in messages if each.role in ("user", "assistant") and each.text]
    return tuple(turns[-most:])


def leading_to(messages: Sequence[Message]) -> list[Message]:
    """The system messages, and then what was said up to and including the question."""
    said = [each for each in messages[: (last_turn(messages) or 0) + 1] if spoken([each])]
    return [*system_in(messages), *(Message(each.role, each.text) for each in said[-MAX_HISTORY - 1 :])]


def system_in(messages: Sequence[Message]) -> list[Message]:
    return [each for each in messages if each.role == "system" and each.text]


def after_question(messages: Sequence[Message]) -> Sequence[Message]:
    return messages[(last_turn(messages) or 0) + 1 :]


def steps_in(messages: Sequence[Message]) -> tuple[str, ...]:
    """The names of the tools that were called and did not fail."""
    failed = {each.call_id for each in messages if each.failed}
    calls = (call for each in messages for call in each.calls if call.id not in failed)
    return tuple(call.name for call in calls if call.name not in ANSWER_TOOLS)


def last_turn(messages: Sequence[Message]) -> int | None:
    """The index of the user's last message."""
    return next((at for at in reversed(range(len(messages))) if messages[at].role == "user"), None)


def asked_in(value: Any, key: str = "") -> list[Message]:
    """The conversation that an input holds. A lone question is a conversation of one message."""
    value = parsed(value)
    if isinstance(value, dict):
        named = key if key in value else next((name for name in (*QUESTIONS, "task") if value.get(name)), "")
        if named and not (isinstance(value[named], list) and named != key and messages_in(value)):
            return [*messages_in(parsed(first(value, *HISTORIES))), *asked_in(value[named], key)]
    if messages := messages_in(value, "user"):
        return messages
    match value:
        # How tracing decorators record a function's arguments.
        case {"inputs": inner} | {"args": [inner], "kwargs": _} | {"args": [], "kwargs": inner} | [inner]:
            return asked_in(inner, key)
        case dict() if len(value) == 1:
            return asked_in(next(iter(value.values())), key)
    return [Message("user", as_text(value))] if isinstance(value, str) and value.strip() else []


def question_in(messages: Sequence[Message]) -> str:
    return "" if (at := last_turn(messages)) is None else messages[at].text


def reply_in(messages: Sequence[Message]) -> Any:
    """What was said after the user last spoke and the last tool was called. None if it ends on that call."""
    at = last_turn(messages)
    replies = [each for each in messages[0 if at is None else at + 1 :] if each.role == "assistant"]
    final = max((place + 1 for place, each in enumerate(replies) if each.calls), default=0)
    if final and final == len(replies):
        return next(
            (each.arguments for each in replies[-1].calls if each.name.startswith(ANSWER_TOOLS)), None
        )
    return "\n\n".join(each.text for each in replies[final:] if each.text)


def answer_in(value: Any, key: str = "", inputs: Collection[str] = ()) -> Any:
    """The answer in an output: a text or a structure. None if the output ends on a call for a tool."""
    match value := parsed(value):
        # A graph's stream of updates, and CrewAI's result.
        case [*_, dict(update)] if any(dig(each, "messages") for each in update.values()):
            return answer_in(update, key)
        case {"raw": raw, "tasks_output": _} if not key:
            return raw
    if not isinstance(value, dict):
        return reply_in(messages) if (messages := messages_in(value)) else value
    if (named := key if key in value else STRUCTURED) in value and (named == key or value[named] is not None):
        return reply_in(messages) if (messages := messages_in(parsed(value[named]))) else value[named]
    given = {name: value[name] for name in (*ANSWERS, "outputs") if first(value, name) is not None}
    if given and "role" not in value:
        if len(set(map(as_text, given.values()))) > 1:
            raise ask("answer", list(given), "more than one key could be the answer")
        return answer_in(next(iter(given.values())))
    if messages := messages_in(value):
        return reply_in(messages)
    if not value or value.keys() & {*ANSWERS, "messages", "choices"}:
        return ""
    if len(value) == 1 and isinstance(only := next(iter(value.values())), dict):
        return answer_in(only)
    # A graph's state repeats its input beside its drafts, so it is not an answer as a whole.
    if value.keys() & {*inputs, *QUESTIONS}:
        raise ask("answer", list(value), "no key of the output is called answer")
    return value


def ask(field: str, choices: Sequence[str], problem: str) -> AmbiguousColumns:
    """The error that asks the user to name a field's column or key."""
    among = ", ".join(choices) or "its columns"
    message = worded(
        f"{problem}.",
        terminal=f"Choose among {among} with `--column {field}=NAME`.",
        page=f"Choose the {field} under Columns.",
    )
    return AmbiguousColumns(message, field, tuple(choices))


def passages_in(value: Any) -> tuple[Passage, ...]:
    """Read texts, or LangChain's or a tracing convention's documents, as passages. Empty ones are skipped."""
    found = []
    for number, item in enumerate(value if isinstance(value, list) else [value], 1):
        body = first(item, "kwargs", "document") or item
        text = (
            first(body, "page_content", "pageContent", "content", "text") if isinstance(body, dict) else body
        )
        source = dig(parsed(dig(body, "metadata")), "source") or first(body, "source", "id")
        if as_text(text) and not _WITHHELD.fullmatch(as_text(text)):
            found.append(Passage(as_text(source) or f"document {number}", as_text(text)))
    return tuple(found)
