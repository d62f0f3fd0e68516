"""Which of a graph's or a runnable's input keys takes the question."""

from collections.abc import Collection
from typing import Any

from langchain_core.messages import BaseMessage

from bakeoff.agents.adapters.answers import ANSWER_KEYS
from bakeoff.agents.runtime.attachments import refuse_files
from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.errors import InputError

QUESTION_KEYS = ("question", "input", "query", "user_input", "user_query", "prompt", "message", "text", "q")
HISTORY_KEYS = ("history", "chat_history")


def find_question_key(keys: Collection[str], name: str) -> str:
    """Find the key that takes the question. Raises InputError if several could."""
    if usual := [key for key in ("question", "messages") if key in keys]:
        return usual[0]
    others = [key for key in keys if key not in (*ANSWER_KEYS, *HISTORY_KEYS, "inputs")]
    likely = [key for key in keys if key in QUESTION_KEYS]
    plain = likely or others or ["inputs" if "inputs" in keys else "question"]
    if len(plain) > 1:
        raise InputError(
            f"It is not plain which input of {name} takes the question: {', '.join(plain)}. "
            "Name it with @question_key=NAME."
        )
    return plain[0]


def inputs_for(
    question_key: str, keys: Collection[str], messages: list[BaseMessage], remembers: bool
) -> dict[str, Any]:
    """An agent's input. The earlier turns go in a key of their own if there is one, or else before the question.

    An agent that `remembers` them is given only the new message.
    """
    history: dict[str, Any] = {key: messages[:-1] for key in HISTORY_KEYS if key in keys}
    question = current().question if history or remembers else current().asked
    new = messages[-1:] if remembers else messages
    as_messages = {"messages": new} if "messages" in (*keys, question_key) else {}
    if not as_messages:
        refuse_files(messages, "Give it the input `messages`.")
    data = {"inputs": dict(current().inputs)} if "inputs" in keys else {}
    return history | data | {question_key: question} | as_messages
