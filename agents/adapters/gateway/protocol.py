"""What Chat Completions and Responses have in common: a call, its reply, and the fields that both take."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage

from bakeoff.agents.runtime.errors import ProviderError, TrialEnded
from bakeoff.agents.runtime.spans import Usage
from bakeoff.agents.runtime.values import PDF, file_block

Json = dict[str, Any]

BAD_KEY = (
    "The gateway's key is wrong or has expired. It is good for one trial, "
    "so make the client inside your function, from the base_url and api_key that it is given."
)
UNSUPPORTED = "gateway does not support"
# The row decides these, or its columns would not be running on the same model.
_THE_ROWS = {
    *("model", "temperature", "max_tokens", "max_completion_tokens", "max_output_tokens"),
    *("reasoning", "reasoning_effort", "verbosity", "service_tier"),
}
# These are for OpenAI's own records and cache, and change no reply.
_BOOKKEEPING = {
    *("user", "metadata", "store", "safety_identifier"),
    *("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"),
}
SAMPLING = frozenset({"stop", "top_p", "seed", "presence_penalty", "frequency_penalty", "logit_bias"})
_COMMON = {"tools", "tool_choice", "parallel_tool_calls", "stream", "stream_options"}
_TOOL_FIELDS = {"name", "description", "parameters", "strict"}
# Values that ask for nothing. Some clients send them all.
_DEFAULTS = {
    "n": 1,
    "top_p": 1,
    "presence_penalty": 0,
    "frequency_penalty": 0,
    "logit_bias": {},
    "stop": [],
    "logprobs": False,
    "top_logprobs": 0,
    "modalities": ["text"],
    "background": False,
    "truncation": "disabled",
}
_ROLES = {"system": SystemMessage, "developer": SystemMessage, "user": HumanMessage}


class BadRequest(TrialEnded):
    """The agent sent what OpenAI would refuse too."""


class Unsupported(ProviderError):
    """The limit is Bakeoff's, so a trial that it ends says nothing of the agent."""

    def __init__(self, what: str) -> None:
        super().__init__(f"Bakeoff's {UNSUPPORTED} {what}.")


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    # As the model wrote them, which may not be JSON.
    arguments: str

    def parsed(self) -> Json | None:
        try:
            found = json.loads(self.arguments or "{}")
        except (ValueError, RecursionError):
            return None
        return found if isinstance(found, dict) else None


@dataclass(frozen=True)
class Said:
    """An assistant's message, as an agent sees it."""

    text: str
    calls: tuple[ToolCall, ...] = ()


@dataclass(frozen=True)
class Result:
    call_id: str
    content: str | list[Any]


Item = BaseMessage | Said | Result


@dataclass(frozen=True)
class ModelCall:
    items: list[Item]
    # By name, in Chat Completions' form.
    tools: dict[str, Json]
    must_call: bool
    # The one tool that it must call, if it names one.
    forced: str | None
    parallel: bool
    # The `schema` of the reply, and `strict`. Empty asks for any JSON object.
    format: Json | None
    sampling: Json
    instructions: str = ""
    previous_id: str | None = None


@dataclass(frozen=True)
class ModelReply:
    id: str
    created: int
    model: str
    said: Said
    refusal: str | None
    cut_off: bool
    usage: Usage


def read_call(
    fields: Json, own: Collection[str], items: list[Item], format: Json | None, **more: Any
) -> ModelCall:
    """Read the fields that both APIs share, and refuse unknown ones. `own` are those that the caller has read."""
    asked = {name: value for name, value in fields.items() if value != _DEFAULTS.get(name)}
    if unknown := asked.keys() - _THE_ROWS - _BOOKKEEPING - SAMPLING - _COMMON - set(own):
        raise Unsupported(f"the field {', '.join(sorted(unknown))}")
    if not items and not more.get("previous_id"):
        raise BadRequest("The request to the gateway has no messages.")
    tools = {tool["function"]["name"]: tool for tool in map(_tool, fields.get("tools", ()))}
    choice = fields.get("tool_choice", "auto")
    forced = None if choice in ("auto", "none", "required") else _function(choice, "tool_choice")["name"]
    if (forced and forced not in tools) or (choice == "required" and not tools):
        raise BadRequest("The request's tool_choice asks for a tool that is not among its tools.")
    sampling = {name: asked[name] for name in SAMPLING & asked.keys()}
    stop = sampling.pop("stop", [])
    # An empty one would cut every reply to nothing.
    if stops := [each for each in ([stop] if isinstance(stop, str) else stop) if each]:
        sampling["stop"] = stops
    return ModelCall(
        items,
        tools={} if choice == "none" else tools,
        must_call=choice not in ("auto", "none"),
        forced=forced,
        parallel=bool(fields.get("parallel_tool_calls", True)),
        format=_format(format or {"type": "text"}),
        sampling=sampling,
        **more,
    )


def read_message(message: Json) -> Item:
    role = message["role"]
    if role not in (*_ROLES, "assistant"):
        raise Unsupported(f"messages with the role {role}")
    content = read_content(message.get("content") or message.get("refusal"))
    if role != "assistant":
        item: BaseMessage = _ROLES[role](content, name=message.get("name"))
        return item
    if not isinstance(content, str):
        raise Unsupported("images in an assistant's message")
    calls = [(call["id"], _function(call, "tool calls")) for call in message.get("tool_calls") or ()]
    return Said(content, tuple(read_tool_call(id, function) for id, function in calls))


def read_tool_call(id: object, function: Json) -> ToolCall:
    return ToolCall(text_of(id), text_of(function["name"]), text_of(function["arguments"]))


def read_content(content: Any) -> str | list[Any]:
    """A message's content, as plain text where it can be, since every provider takes that."""
    if content is None or isinstance(content, str):
        return content or ""
    parts = [_part(part) for part in content]
    return "\n".join(part["text"] for part in parts) if all("text" in part for part in parts) else parts


def text_of(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"expected a string, not {type(value).__name__}")
    return value


def _part(part: Json) -> Json:
    match part["type"]:
        case "text" | "input_text" | "output_text":
            return {"type": "text", "text": part["text"]}
        case "refusal":
            return {"type": "text", "text": part["refusal"]}
        case "image_url":
            return {"type": "image_url", "image_url": part["image_url"]}
        case "input_image" if part.get("image_url"):
            image = {"url": part["image_url"], "detail": part.get("detail") or "auto"}
            return {"type": "image_url", "image_url": image}
        case "file" | "input_file":
            file = part.get("file", part)
            kind, _, data = (file.get("file_data") or "").rpartition(",")
            if not data or kind not in ("", f"data:{PDF};base64"):
                raise Unsupported("a file other than a PDF in file_data")
            return file_block(PDF, data, file.get("filename") or "document.pdf")
    raise Unsupported(f"content of type {part['type']}")


def _function(given: Mapping[str, Any], what: str) -> Json:
    """A function's fields, which Chat Completions nests and Responses does not."""
    if given.get("type", "function") != "function":
        raise Unsupported(f"{what} of type {given['type']}, only functions")
    flat = given.get("function", given)
    return {name: value for name, value in flat.items() if name != "type" and value is not None}


def _tool(tool: Json) -> Json:
    function = _function(tool, "tools")
    if unknown := {name for name in function if function[name]} - _TOOL_FIELDS:
        raise Unsupported(f"a tool's {', '.join(sorted(unknown))}")
    text_of(function["name"])
    return {"type": "function", "function": {"parameters": {"type": "object", "properties": {}}} | function}


def _format(format: Json) -> Json | None:
    match format["type"]:
        case "text":
            return None
        case "json_object":
            return {}
        case "json_schema":
            named = format.get("json_schema", format)
            described = {"description": named["description"]} if named.get("description") else {}
            return {"schema": described | named["schema"], "strict": bool(named.get("strict"))}
    raise Unsupported(f"replies in the format {format['type']}")
