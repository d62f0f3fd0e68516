"""Read and write Chat Completions."""

import json
from collections.abc import Iterator

from openai.types.chat import ChatCompletionMessageFunctionToolCallParam

from bakeoff.agents.adapters.gateway.protocol import (
    Item,
    Json,
    ModelCall,
    ModelReply,
    Result,
    ToolCall,
    read_call,
    read_content,
    read_message,
    text_of,
)
from bakeoff.agents.runtime.spans import Usage


def read(fields: Json) -> ModelCall:
    items = [_item(message) for message in fields["messages"]]
    return read_call(fields, {"messages", "response_format"}, items, fields.get("response_format"))


def write(reply: ModelReply, fields: Json) -> Json:
    choice = {"index": 0, "message": _message(reply), "finish_reason": _finish(reply), "logprobs": None}
    return _head(reply, "chat.completion") | {"choices": [choice], "usage": _usage(reply.usage)}


def stream(reply: ModelReply, fields: Json) -> Iterator[str]:
    delta = _message(reply)
    for index, call in enumerate(delta.get("tool_calls", ())):
        call["index"] = index
    chunks: list[Json] = [
        {"choices": [{"index": 0, "delta": {"role": delta.pop("role")}, "finish_reason": None}]},
        {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": _finish(reply)}]},
    ]
    options = fields.get("stream_options")
    if isinstance(options, dict) and options.get("include_usage"):
        chunks.append({"choices": [], "usage": _usage(reply.usage)})
    for chunk in chunks:
        yield f"data: {json.dumps(_head(reply, 'chat.completion.chunk') | chunk)}\n\n"
    yield "data: [DONE]\n\n"


def _item(message: Json) -> Item:
    if message["role"] == "tool":
        return Result(text_of(message["tool_call_id"]), read_content(message["content"]))
    return read_message(message)


def _head(reply: ModelReply, kind: str) -> Json:
    return {"id": f"chatcmpl-{reply.id}", "object": kind, "created": reply.created, "model": reply.model}


def _message(reply: ModelReply) -> Json:
    said = reply.said
    content = said.text or (None if said.calls or reply.refusal else "")
    message: Json = {"role": "assistant", "content": content, "refusal": reply.refusal}
    if said.calls:
        message["tool_calls"] = [_call(call) for call in said.calls]
    return message


def _call(call: ToolCall) -> ChatCompletionMessageFunctionToolCallParam:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}


def _finish(reply: ModelReply) -> str:
    if reply.cut_off:
        return "length"
    return "tool_calls" if reply.said.calls else "stop"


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
