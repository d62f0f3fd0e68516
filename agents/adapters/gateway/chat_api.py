"""Read and write Chat Completions."""

import json
from collections.abc import Iterator

from openai.types.chat import ChatCompletionMessageFunctionToolCallParam

from bakeoff.agents.adapters.gateway.protocol import (
    Call,
    Item,
    Json,
    Result,
    ToolCall,
    Turn,
    read_call,
    read_content,
    read_message,
    text_of,
)
from bakeoff.agents.runtime.spans import Usage


def read(fields: Json) -> Call:
    items = [_item(message) for message in fields["messages"]]
    return read_call(fields, {"messages", "response_format"}, items, fields.get("response_format"))


def write(turn: Turn, fields: Json) -> Json:
    choice = {"index": 0, "message": _message(turn), "finish_reason": _finish(turn), "logprobs": None}
    return _head(turn, "chat.completion") | {"choices": [choice], "usage": _usage(turn.usage)}


def stream(turn: Turn, fields: Json) -> Iterator[str]:
    delta = _message(turn)
    for index, call in enumerate(delta.get("tool_calls", ())):
        call["index"] = index
    chunks: list[Json] = [
        {"choices": [{"index": 0, "delta": {"role": delta.pop("role")}, "finish_reason": None}]},
        {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": _finish(turn)}]},
    ]
    options = fields.get("stream_options")
    if isinstance(options, dict) and options.get("include_usage"):
        chunks.append({"choices": [], "usage": _usage(turn.usage)})
    for chunk in chunks:
        yield f"data: {json.dumps(_head(turn, 'chat.completion.chunk') | chunk)}\n\n"
    yield "data: [DONE]\n\n"


def _item(message: Json) -> Item:
    if message["role"] == "tool":
        return Result(text_of(message["tool_call_id"]), read_content(message["content"]))
    return read_message(message)


def _head(turn: Turn, kind: str) -> Json:
    return {"id": f"chatcmpl-{turn.id}", "object": kind, "created": turn.created, "model": turn.model}


def _message(turn: Turn) -> Json:
    said = turn.said
    content = said.text or (None if said.calls or turn.refusal else "")
    message: Json = {"role": "assistant", "content": content, "refusal": turn.refusal}
    if said.calls:
        message["tool_calls"] = [_call(call) for call in said.calls]
    return message


def _call(call: ToolCall) -> ChatCompletionMessageFunctionToolCallParam:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}


def _finish(turn: Turn) -> str:
    if turn.cut_off:
        return "length"
    return "tool_calls" if turn.said.calls else "stop"


def _usage(usage: Usage) -> Json | None:
    if usage.input_tokens is None or usage.output_tokens is None:
        return None
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens or 0},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens or 0},
    }
