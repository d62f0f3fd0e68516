"""Find the question, the answer and the documents in what a program was given and gave back."""

import ast
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.events import Passage
from bakeoff.agents.runtime.messages import worded
from bakeoff.evals.datasets.formats.json_rows import DECODER, as_text
from bakeoff.evals.datasets.questions.columns import AmbiguousColumns
from bakeoff.evals.datasets.questions.messages import Turn
from bakeoff.evals.exchange.logs.entries import MAX_HISTORY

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
_MESSAGE_LISTS = ("messages", "choices", "generations", "candidates", "contents")
_ROLES = {
    **dict.fromkeys(("user", "human", "customer"), "user"),
    **dict.fromkeys(("assistant", "ai", "gpt", "model", "bot", "agent"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function", "observation", "function_call_output"), "tool"),
}
_TEXT_PARTS = (None, "text", "input_text", "output_text", "refusal")


@dataclass(frozen=True)
class Message:
    role: str
    text: str
    # The names of the tools that it calls.
    calls: tuple[str, ...] = ()


def parsed(value: Any) -> Any:
    """The object or list that a text holds, as JSON or as Python prints it. Anything else is left as it is."""
    if not isinstance(value, str) or not value.lstrip().startswith(("{", "[")):
        return value
    with suppress(ValueError, RecursionError):
        return DECODER.decode(value)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        found = ast.literal_eval(value.strip())
        return found if isinstance(found, dict | list) else value
    return value


def dig(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def messages_in(value: Any) -> list[Message]:
    """As OpenAI, Anthropic, Gemini, LangChain, ShareGPT and OpenTelemetry write them."""
    return list(_messages(value))


def _messages(value: Any) -> Iterator[Message]:
    match value:
        case {"id": [*_, str(kind)], "kwargs": dict(body)} if "Message" in kind:
            yield from _message(kind.partition("Message")[0], body)
        case {"type": str(role), "data": dict(body)}:
            yield from _message(role, body)
        case {"type": "function_call", "name": name}:
            yield Message("assistant", "", (as_text(name),))
        case {"role": str(role)} | {"from": str(role)}:
            yield from _message(role, value)
        case {"type": str(role)} if role.lower().partition("message")[0] in _ROLES:
            yield from _message(role.lower().partition("message")[0], value)
        case {"message": dict(inner)} | {"kwargs": {"message": dict(inner)}} | {"content": dict(inner)}:
            yield from _messages(inner)
        case [str(role), content] if role.lower() in _ROLES:
            yield from _message(role, {"content": content})
        case list():
            for item in value:
                yield from _messages(item)
        case {"messages": inner} | {"contents": inner}:
            yield from _messages(inner)
        # The others are further tries at the same reply.
        case (
            {"choices": [one, *_]} | {"candidates": [one, *_]} | {"generations": [[one, *_], *_] | [one, *_]}
        ):
            found = messages_in(one)
            yield from found or _message("assistant", one if isinstance(one, dict) else {})


def _message(role: str, body: dict[str, Any]) -> Iterator[Message]:
    content: Any = next(
        (body[key] for key in ("content", "parts", "value", "text", "refusal", "output") if body.get(key)), []
    )
    texts = []
    listed = parsed(body.get("tool_calls") or dig(body, "additional_kwargs", "tool_calls"))
    listed = listed if isinstance(listed, list) else []
    calls = [dig(call, "function", "name") or dig(call, "name") for call in listed if isinstance(call, dict)]
    role = _ROLES.get(role.strip().lower(), "")
    for part in content if isinstance(content, list) else [content]:
        match part:
            case {"type": "tool_use" | "tool_call", "name": name} | {"functionCall": {"name": name}}:
                calls.append(name)
            # Anthropic and Gemini send a tool's result as the user's.
            case {"type": "tool_result" | "tool_call_response"} | {"functionResponse": _}:
                role = "tool"
                texts.append(part.get("content") or part.get("response") or part.get("functionResponse"))
            case dict():
                if part.get("type") in _TEXT_PARTS and not part.get("thought"):
                    texts.append(part.get("text") or part.get("content") or part.get("refusal"))
            case _:
                texts.append(part)
    if role:
        text = "\n".join(filter(None, map(as_text, texts)))
        yield Message(role, text, tuple(as_text(name) or "tool" for name in calls))


def check_roles(value: Any) -> None:
    """Passing over one message could give its reply to another question."""
    for message in value if isinstance(value, list) else ():
        role = as_text(dig(message, "role") or dig(message, "from"))
        if role and role.lower() not in _ROLES:
            raise InputError(f"{role[:60]!r} is not a known role. Write user, assistant, system or tool.")


def spoken(messages: Sequence[Message]) -> tuple[Turn, ...]:
    """What the user and the assistant said to each other."""
    turns = [(each.role, each.text) for each in messages if each.role in ("user", "assistant") and each.text]
    return tuple(turns[-MAX_HISTORY:])


def last_turn(messages: Sequence[Message]) -> int | None:
    """Where the user last spoke."""
    return next((at for at in reversed(range(len(messages))) if messages[at].role == "user"), None)


def question_in(value: Any, key: str = "") -> tuple[str, tuple[Turn, ...]]:
    """With the turns before it. The question is empty where there is none."""
    if isinstance(value, dict):
        named = [key] if key in value else [name for name in QUESTIONS if value.get(name)][:1]
        if not named and len(value) == 1:
            named = list(value)
        if named and not (len(value) == 1 and messages_in(value)):
            question, history = question_in(value[named[0]], key)
            earlier = [parsed(value[name]) for name in HISTORIES if name in value]
            return question, history or spoken(messages_in(earlier))
    messages = messages_in(value)
    if (at := last_turn(messages)) is not None:
        return messages[at].text, spoken(messages[:at])
    if isinstance(value, list) and len(value) == 1:
        return question_in(value[0], key)
    return (as_text(value) if isinstance(value, str) else ""), ()


def answer_in(value: Any, key: str = "") -> str | None:
    """None for a model's call for a tool, which is a step on the way to an answer."""
    if isinstance(value, dict) and key in value:
        inner = value[key]
        return answer_in(inner) if messages_in(inner) else as_text(inner)
    if isinstance(value, dict) and not {"role", "lc"} & value.keys():
        given = {name: value[name] for name in ANSWERS if value.get(name) not in (None, "", [], {})}
        if len(set(map(as_text, given.values()))) > 1:
            raise _ask(list(given), "more than one key could be the answer")
        if given:
            return answer_in(next(iter(given.values())))
    if messages := messages_in(value):
        # A graph gives back the whole conversation, whose earlier answers are not this one's.
        at = last_turn(messages)
        replies = messages[0 if at is None else at + 1 :]
        if replies and replies[-1].calls and at is None:
            return None
        return replies[-1].text if replies and not replies[-1].calls else ""
    if not isinstance(value, dict):
        return as_text(value or "") if isinstance(value, list) else as_text(value)
    if len(value) == 1:
        return answer_in(next(iter(value.values())))
    if value and not value.keys() & {*ANSWERS, *_MESSAGE_LISTS}:
        raise _ask(list(value), "no key of the output is called answer")
    return ""


def _ask(keys: Sequence[str], problem: str) -> AmbiguousColumns:
    choices = tuple(map(str, keys))
    return AmbiguousColumns(
        worded(f"{problem}.", terminal=f"Choose among {', '.join(choices)} with `--column answer=NAME`."),
        "answer",
        choices,
    )


def passages_in(value: Any) -> tuple[Passage, ...]:
    """Texts, or documents as LangChain and the tracing conventions write them. One with no text is left out."""
    found = []
    for number, item in enumerate(value if isinstance(value, list) else [value], 1):
        body = dig(item, "kwargs") or dig(item, "document") or item
        text = body
        source = None
        if isinstance(body, dict):
            text = next(
                (body[key] for key in ("page_content", "pageContent", "content", "text") if key in body), ""
            )
            source = dig(parsed(body.get("metadata")), "source") or body.get("source") or body.get("id")
        if as_text(text):
            found.append(Passage(as_text(source) or f"document {number}", as_text(text)))
    return tuple(found)
