"""Read and write the Responses API."""

import json
from collections.abc import Iterator

from openai.types.responses import ResponseFunctionToolCallParam, ResponseOutputMessageParam
from openai.types.responses.response_output_message_param import Content

from bakeoff.agents.adapters.gateway.protocol import (
    Item,
    Json,
    ModelCall,
    ModelReply,
    Result,
    Said,
    Unsupported,
    read_call,
    read_content,
    read_message,
    read_tool_call,
    text_of,
)
from bakeoff.agents.runtime.spans import Usage

_OWN = {"input", "instructions", "previous_response_id", "text", "include"}
_ID = "resp_"


def read(fields: Json) -> ModelCall:
    # Reasoning stays with the gateway, which sends it back by itself.
    if others := set(fields.get("include", ())) - {"reasoning.encrypted_content"}:
        raise Unsupported(f"including {', '.join(sorted(others))}")
    given = fields.get("input", ())
    items: list[Item] = []
    for item in map(_item, [{"role": "user", "content": given}] if isinstance(given, str) else given):
        last = items[-1] if items else None
        # One reply comes back as several items.
        if isinstance(item, Said) and isinstance(last, Said) and (item.calls or last.calls):
            items[-1] = Said(last.text + item.text, last.calls + item.calls)
        else:
            items.append(item)
    return read_call(
        fields,
        _OWN,
        items,
        fields.get("text", {}).get("format"),
        instructions=text_of(fields.get("instructions", "")),
        previous_id=fields.get("previous_response_id", "").removeprefix(_ID) or None,
    )


def write(reply: ModelReply, fields: Json) -> Json:
    return {
        "id": f"{_ID}{reply.id}",
        "object": "response",
        "created_at": reply.created,
        "model": reply.model,
        "status": "incomplete" if reply.cut_off else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if reply.cut_off else None,
        "error": None,
        "output": list(_output(reply)),
        "usage": _usage(reply.usage),
        "tools": fields.get("tools", []),
        "tool_choice": fields.get("tool_choice", "auto"),
        "parallel_tool_calls": fields.get("parallel_tool_calls", True),
    }


def stream(reply: ModelReply, fields: Json) -> Iterator[str]:
    for number, (name, event) in enumerate(_events(write(reply, fields))):
        data = json.dumps({"type": f"response.{name}", "sequence_number": number, **event})
        yield f"event: response.{name}\ndata: {data}\n\n"


def _item(item: Json) -> Item:
    match item.get("type") or "message":
        case "message":
            return read_message(item)
        case "function_call":
            return Said("", (read_tool_call(item["call_id"], item),))
        case "function_call_output":
            return Result(text_of(item["call_id"]), read_content(item["output"]))
    raise Unsupported(f"input of type {item['type']}")


def _output(reply: ModelReply) -> Iterator[ResponseOutputMessageParam | ResponseFunctionToolCallParam]:
    said = reply.said
    parts: list[Content] = []
    if said.text or not (said.calls or reply.refusal):
        parts.append({"type": "output_text", "text": said.text, "annotations": []})
    if reply.refusal:
        parts.append({"type": "refusal", "refusal": reply.refusal})
    if parts:
        yield ResponseOutputMessageParam(
            type="message", id=f"msg_{reply.id}", role="assistant", status="completed", content=parts
        )
    for call in said.calls:
        yield ResponseFunctionToolCallParam(
            type="function_call",
            id=f"fc_{call.id}",
            call_id=call.id,
            name=call.name,
            arguments=call.arguments,
            status="completed",
        )


def _events(response: Json) -> Iterator[tuple[str, Json]]:
    begun: Json = dict(response, status="in_progress", output=[], usage=None, incomplete_details=None)
    yield "created", {"response": begun}
    yield "in_progress", {"response": begun}
    for index, item in enumerate(response["output"]):
        place = {"output_index": index, "item_id": item["id"]}
        empty: Json = {"content": []} if item["type"] == "message" else {"arguments": ""}
        yield "output_item.added", {"output_index": index, "item": item | empty | {"status": "in_progress"}}
        if item["type"] == "function_call":
            yield "function_call_arguments.delta", place | {"delta": item["arguments"]}
            yield "function_call_arguments.done", dict(place, name=item["name"], arguments=item["arguments"])
        for number, part in enumerate(item.get("content", ())):
            yield from _part_events(part, place | {"content_index": number})
        yield "output_item.done", {"output_index": index, "item": item}
    yield response["status"], {"response": response}


def _part_events(part: Json, place: Json) -> Iterator[tuple[str, Json]]:
    kind = part["type"]
    field = "refusal" if kind == "refusal" else "text"
    yield "content_part.added", place | {"part": part | {field: ""}}
    yield f"{kind}.delta", place | {"delta": part[field], "logprobs": []}
    yield f"{kind}.done", place | {field: part[field], "logprobs": []}
    yield "content_part.done", place | {"part": part}


def _usage(usage: Usage) -> Json | None:
    if usage.input_tokens is None or usage.output_tokens is None:
        return None
    return {
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        "input_tokens_details": {
            "cached_tokens": usage.cached_tokens or 0,
            "cache_write_tokens": getattr(usage, "cache_write_tokens", 0),
        },
        "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens or 0},
    }
