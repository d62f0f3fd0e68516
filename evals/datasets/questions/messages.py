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
        raise InputError(
            "only text, images and PDFs from the user, the assistant or the system can be read. Remove the rest."
        )
    return turns


def files_in(text: str) -> list[str]:
    """The path or URL of each image and PDF in the cell's messages."""
    items = as_list(text) or []
    messages = [*items, *(each for item in items if isinstance(item, list) for each in item)]
    parts = (part for message in messages if (said := _said(message)) for part in said[1])
    return list(filter(None, map(_file, parts)))


def _file(part: Any) -> str:
    """The path or URL in a message's part, as OpenAI, Anthropic, LangChain or Inspect writes it. Empty if none."""
    match part:
        case {"base64": str(data)} | {"source": {"type": "base64", "data": str(data)}}:
            return f"data:;base64,{data}"
        case {"file": {"file_data": str(data)}} | {"file_data": str(data)}:
            return data if data.startswith("data:") else f"data:;base64,{data}"
        case (
            {"image_url": {"url": str(where)} | str(where)}
            | {"source": {"url": str(where)}}
            | {"type": "image" | "file", "url": str(where)}
            | {"file_url": str(where)}
            | {"image": str(where)}
            | {"document": str(where)}
        ):
            return where
    return ""


def _turn(message: Any) -> Turn | None:
    if not (said := _said(message)):
        return None
    role, parts = said
    texts = [part.get("text") if isinstance(part, dict) else part for part in parts if not _file(part)]
    if not all(isinstance(text, str) for text in texts):
        return None
    return role, clean("\n".join(map(str, texts))) or (
        "See the attached file." if any(map(_file, parts)) else ""
    )


def _said(message: Any) -> tuple[str, list[Any]] | None:
    """A message's role, and the parts of its content."""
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
    return (_ROLES[role.lower()], parts) if role.lower() in _ROLES else None
