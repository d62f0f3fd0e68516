"""Read the answer, and any documents or usage beside it, from whatever an agent returned."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass
from math import inf
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from bakeoff.agents.runtime.agent import Reply
from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.documents import passages_of
from bakeoff.agents.runtime.errors import TrialEnded
from bakeoff.agents.runtime.events import Retrieved, WroteFrom
from bakeoff.agents.runtime.recording import Recorder
from bakeoff.agents.runtime.spans import Usage
from bakeoff.agents.runtime.values import MAX_TEXT, Json

ANSWER_KEYS = (
    "answer", "structured_response", "final_answer", "final_output", "output", "response", "result",
    "generation", "reply",
)  # fmt: skip
DOCUMENT_KEYS = ("documents", "source_documents", "docs", "context", "contexts", "sources")
_BESIDE = (*DOCUMENT_KEYS, "usage", "cost_usd")
_SAID = ("content", "tool_calls", "parts")
# How Python prints an object that has no text of its own.
_ADDRESS = re.compile(r"<.* at 0x[0-9a-fA-F]+>")
NAME_IT = "Name the answer's field with @answer_key=NAME."


def read_reply(returned: Any, answer_key: str = "") -> Reply:
    """Make a Reply of what an agent returned. `answer_key` is a dotted path to the answer, if the user gave one."""
    if isinstance(returned, tuple) and len(returned) == 2 and isinstance(returned[1], list | tuple):
        returned = {"answer": returned[0], "documents": returned[1]}
    elif type(returned) is tuple and returned and isinstance(returned[0], str) and not answer_key:
        # What follows the text, such as a confidence or its sources, must not be scored with it.
        returned = returned[0]
    record_documents(returned)
    _record_usage(returned)
    answer = follow(returned, answer_key) if answer_key else _answer_in(returned)
    # An object with no field for the answer is itself the answer.
    if answer is None and not answer_key and _is_data(returned) and not _is_state(returned):
        return Reply(json.dumps(output_of(returned), ensure_ascii=False), output=output_of(returned))
    if answer is None and isinstance(returned, Mapping):
        return Reply("", why_empty=f"Its reply has: {', '.join(map(str, returned)) or 'nothing'}. {NAME_IT}")
    text = text_of(answer)
    if not isinstance(answer, str) and _ADDRESS.fullmatch(text):
        return Reply("", why_empty=f"It returned a {type(answer).__name__}, which is not text. {NAME_IT}")
    if answer_key or not _is_data(returned) or _only_wraps(returned):
        return Reply("[]" if returned == [] else text, output=output_of(answer))
    output = output_of(returned)
    empty = not text and not isinstance(answer, str)
    return Reply(json.dumps(output, ensure_ascii=False) if empty else text, output=output)


def _is_data(value: Any) -> bool:
    """Whether it is an object of the user's own, and neither a message nor a client's reply."""
    if not isinstance(value, Mapping | BaseModel) or _role(value):
        return False
    return all(follow(value, path) is None for path in ("messages", "choices.0.message", "output_text"))


def _only_wraps(value: Mapping[str, Any] | BaseModel) -> bool:
    """Whether it has nothing but the answer, and perhaps documents and usage."""
    rest = dict(value).keys() - {*_BESIDE}
    return len(rest) == 1 and rest <= {*ANSWER_KEYS}


def _is_state(value: Mapping[str, Any]) -> bool:
    """Whether it lacks its answer, or holds the question, as a graph's state does beside its drafts."""
    asked = (current().question, current().asked)
    rest = [item for key, item in value.items() if key not in _BESIDE]
    return (
        "answer" in value or bool(value and not rest) or any(type(it) is str and it in asked for it in rest)
    )


def output_of(answer: Any) -> Json:
    """An answer that is more than text, as plain JSON."""
    structured = isinstance(answer, int | float | BaseModel | Mapping | list) or is_dataclass(answer)
    return Recorder().plain(answer, inf) if structured and not _is_message(answer) else None


def _is_message(value: Any) -> bool:
    return isinstance(value, BaseMessage) or _role(value) in ("ai", "assistant", "tool")


def joined(pieces: Sequence[Any]) -> str:
    """The text of a stream. Events and states are refused, since they hold drafts and documents too."""
    texts = list(map(_text_in_piece, pieces))
    # Some streams, such as Gradio's, send the whole answer so far each time.
    grows = len(set(texts)) > 2 and all(map(str.startswith, texts[1:], texts))
    return texts[-1] if grows else "".join(texts)


def _text_in_piece(piece: Any) -> str:
    if piece is None or isinstance(piece, str | bytes | AIMessage):
        return text_of(piece)
    # The events of OpenAI's two protocols.
    if follow(piece, "choices") is not None:
        return text_of(follow(piece, "choices.0.delta.content"))
    if (event := str(follow(piece, "type"))).startswith("response."):
        return text_of(follow(piece, "delta")) if event == "response.output_text.delta" else ""
    raise TrialEnded(f"The agent streamed a {type(piece).__name__}. Yield only text, or return the answer.")


def _answer_in(returned: Any) -> Any:
    if isinstance(returned, str | BaseMessage):
        return returned
    # A reply of OpenAI's Responses API has an `output` too, which is not its text.
    for path in ("output_text", *ANSWER_KEYS, "choices.0.message"):
        if (found := follow(returned, path)) is not None:
            return _answer_in(found) if path != "answer" and _is_wrapper(found) else found
    last = follow(returned, "messages.-1") or follow(returned, "-1")
    if _role(last):
        return last if _role(last) in ("ai", "assistant", "tool") else None
    if not isinstance(returned, Mapping) or _role(returned):
        return returned
    rest = [value for key, value in returned.items() if key not in _BESIDE]
    return rest[0] if len(rest) == 1 else None


def _is_wrapper(value: Any) -> bool:
    return isinstance(value, Mapping) and any(key in value for key in (*ANSWER_KEYS, "messages"))


def _role(value: Any) -> Any:
    """A message's role, or None if it is no message. An object of the user's own may have a `role` too."""
    if isinstance(value, BaseMessage):
        return value.type
    said = (key in value if isinstance(value, Mapping) else hasattr(value, key) for key in _SAID)
    return follow(value, "role") if any(said) else None


def text_of(answer: Any) -> str:
    """An answer as text, even 0 or False. A structure gives its `answer` or its only field, or else its JSON."""
    if isinstance(answer, BaseMessage):
        return str(answer.text)
    if isinstance(answer, bytes):
        return answer.decode(errors="replace")
    if _role(answer) == "assistant":
        content = follow(answer, "content")
        if isinstance(content, list):
            # Of its blocks, thinking and tool calls have no `text`.
            return "".join(
                each if isinstance(each, str) else text_of(follow(each, "text")) for each in content
            )
        return text_of(content)
    if not (isinstance(answer, BaseModel | Mapping | list) or is_dataclass(answer)):
        return "" if answer is None else str(answer)
    plain = to_jsonable_python(answer, fallback=str)
    if isinstance(plain, dict) and ("answer" in plain or len(plain) == 1):
        only = plain["answer"] if "answer" in plain else next(iter(plain.values()))
        # {"items": []} says that there are none.
        if "answer" in plain or only not in (None, [], {}):
            return text_of(only)
    return json.dumps(plain, ensure_ascii=False) if plain else ""


def follow(value: Any, path: str) -> Any:
    """What is at a dotted path of keys, attributes and list positions, or None."""
    for key in path.split("."):
        if isinstance(value, Mapping):
            value = value.get(key)
        elif isinstance(value, list | tuple) and key.removeprefix("-").isdecimal():
            value = value[int(key)] if -len(value) <= int(key) < len(value) else None
        else:
            value = getattr(value, key, None)
    # LangChain's text, which StrOutputParser returns, can be called.
    return None if callable(value) and not isinstance(value, str) else value


def record_documents(returned: Any) -> None:
    """Record returned documents as the answer's sources, and as what was retrieved if no retriever was seen."""
    context = current()
    for key in DOCUMENT_KEYS:
        found = follow(returned, key)
        if not isinstance(found, list | tuple) or any(map(_role, found)):
            continue
        passages = tuple(each for each in passages_of(found) if each.text or each.source)
        if passages or (key == "documents" and not found):
            context.record_first(Retrieved(context.question[-MAX_TEXT:], passages))
            context.record_first(WroteFrom(passages))
            return


def _record_usage(returned: Any) -> None:
    def number(*paths: str) -> Any:
        found = (follow(returned, path) for path in paths)
        return next((each for each in found if type(each) in (int, float) and 0 <= each < inf), None)

    context = current()
    tokens_in = number("usage.input_tokens", "usage.prompt_tokens")
    tokens_out = number("usage.output_tokens", "usage.completion_tokens")
    # Servers that count nothing send zeros.
    usage = Usage(int(tokens_in), int(tokens_out)) if tokens_in and tokens_out is not None else Usage()
    cost = number("cost_usd", "usage.cost")
    if context.turn > 1:
        # A turn that reported nothing leaves the whole unknown.
        usage = Usage.total([context.reported_usage, usage])
        cost = None if cost is None or context.reported_cost_usd is None else cost + context.reported_cost_usd
    context.reported_usage, context.reported_cost_usd = usage, cost
