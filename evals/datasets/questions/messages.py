"""A cell that holds chat messages, as OpenAI, LangChain, Inspect or ShareGPT writes them."""

from typing import Any

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.datasets.formats.files import clean
from bakeoff.evals.datasets.questions.fields import as_list

# A role, and what was said.
Turn = tuple[str, str]

_ROLES = {
    **dict.fromkeys(("user", "human", "example_user"), "user"),
    **dict.fromkeys(("assistant", "ai", "gpt", "example_assistant"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
}


def history(text: str) -> list[Turn]:
    items = as_list(text or "[]")
    turns = [turn for turn in map(_turn, items or []) if turn and turn[0] != "system"]
    if items is None or len(turns) < len(items):
        raise InputError(
            'this is not a conversation. Write a JSON list such as [["user", "Hi"], ["assistant", "Hello"]], '
            "with only those two roles."
        )
    return turns


def conversation(text: str) -> list[Turn]:
    """The cell's messages. Nothing, if it holds something else."""
    items = as_list(text) or []
    # LangSmith records a model's input as a batch of one.
    if len(items) == 1 and isinstance(items[0], list) and not _turn(items[0]):
        items = items[0]
    turns = [turn for turn in map(_turn, items) if turn]
    if turns and len(turns) < len(items):
        raise InputError("only text from the user, the assistant or the system can be read. Remove the rest.")
    return turns


def _turn(message: Any) -> Turn | None:
    match message:
        case {"id": [*_, str(kind)], "kwargs": {"content": content}}:
            role = kind.removesuffix("Message")
        case (
            {"name": "example_user" | "example_assistant" as role, "content": content}
            | {"role": str(role), "content": content}
            | {"type": str(role), "content": content}
            | {"type": str(role), "data": {"content": content}}
            | {"from": str(role), "value": content}
            | [str(role), content]
        ):
            pass
        case _:
            return None
    parts = content if isinstance(content, list) else [content]
    texts = [part.get("text") if isinstance(part, dict) else part for part in parts]
    if role.lower() not in _ROLES or not all(isinstance(text, str) for text in texts):
        return None
    return _ROLES[role.lower()], clean("\n".join(map(str, texts)))
