"""What a request can ask for on each provider's API, and how it is put to that provider.

A feature is honoured, by the provider or by the gateway, or else the request is refused as unsupported and its trial
is missing. None is dropped, and none counts against the agent.
"""

import inspect
import json
import re
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage

from bakeoff.agents.adapters.gateway.protocol import SAMPLING, Json, ModelCall, Unsupported
from bakeoff.agents.models.chat import ChatModel
from bakeoff.agents.runtime.errors import NotSent, TrialEnded

JSON_ONLY = "Reply with one JSON object, and nothing else."


@dataclass(frozen=True)
class Features:
    # The sampling fields that the API has. Where it lacks `stop`, the gateway cuts the reply itself.
    sampling: frozenset[str]
    # The arguments that ask for any JSON object. Where there are none, the model is told to write one.
    json_object: Json


_JSON_OBJECT = {"type": "json_object"}
# By a connection's `api`.
FEATURES = {
    "chat": Features(SAMPLING, {"extra_body": {"response_format": _JSON_OBJECT}}),
    "responses": Features(frozenset({"top_p"}), {"text": {"format": _JSON_OBJECT}}),
    "fireworks": Features(SAMPLING, {"response_format": _JSON_OBJECT}),
    "ollama": Features(SAMPLING - {"logit_bias"}, {"format": "json"}),
    "google": Features(SAMPLING - {"logit_bias"}, {"response_mime_type": "application/json"}),
    # Claude refuses top_p beside a temperature, and while it thinks.
    "anthropic": Features(frozenset({"stop"}), {}),
}


async def ask(model: ChatModel, messages: list[BaseMessage], call: ModelCall) -> AIMessage:
    """The model's reply, with all that the call asked for."""
    features = FEATURES[model.connection.api]
    native = features.sampling - set(model.connection.ignored)
    if lacking := call.sampling.keys() - native - {"stop"}:
        raise Unsupported(f"{', '.join(sorted(lacking))} on {model.label}")
    arguments = {name: value for name, value in call.sampling.items() if name in native}
    held = _format_arguments(call, model, features)
    arguments |= _tool_arguments(call, model) | held
    json_by_prompt = call.format is not None and not held
    if json_by_prompt:
        fitting = f" It must fit this schema: {json.dumps(call.format['schema'])}" if call.format else ""
        messages = [*messages, SystemMessage(JSON_ONLY + fitting)]
    try:
        reply = await model.ainvoke(messages, **arguments)
    except NotSent as error:
        # The gateway has read the request as OpenAI would, so the limit is this provider's client's.
        raise Unsupported(f"this request on {model.label}. {error.args[0].rstrip('.')}") from None
    except TrialEnded as error:
        # One model may refuse what its API has, as a reasoning model does top_p.
        if type(error) is TrialEnded and (refused := _named_in(str(error), call)):
            raise Unsupported(f"{refused} on {model.label}. {str(error).rstrip('.')}") from None
        raise
    if json_by_prompt:
        reply = _with_text(reply, re.sub(r"\A\s*```\w*\n|\n```\s*\Z", "", reply.text))
    if "stop" in call.sampling and "stop" not in native:
        reply = _with_text(reply, re.split("|".join(map(re.escape, call.sampling["stop"])), reply.text)[0])
    return _with_calls_as_asked(reply, call, arguments, model.label)


def _tool_arguments(call: ModelCall, model: ChatModel) -> Json:
    if not call.tools:
        return {}
    client = model.connection.client
    options: Json = {"tool_choice": call.forced or "any"} if call.must_call else {}
    if not call.parallel and "parallel_tool_calls" in inspect.signature(client.bind_tools).parameters:
        options["parallel_tool_calls"] = False
    tools = [call.tools[call.forced]] if call.forced else list(call.tools.values())
    try:
        arguments: Json = getattr(client.bind_tools(tools, **options), "kwargs", {})
    except (ValueError, TypeError, KeyError) as error:
        raise Unsupported(f"these tools on {model.label}: {error}") from None
    # Anthropic's client leaves out a tool whose schema its API would refuse.
    if model.connection.api == "anthropic" and len(arguments["tools"]) < len(tools):
        raise Unsupported(f"a tool's schema with anyOf, oneOf or allOf at its top on {model.label}")
    return arguments


def _format_arguments(call: ModelCall, model: ChatModel, features: Features) -> Json:
    if call.format is None:
        return {}
    if not call.format:
        return features.json_object
    # Not as `reply_schema`, which is left out for a service that refuses it.
    arguments = model.connection.schema_arguments(call.format["schema"])
    return dict(_with_strict(arguments, call.format["strict"]))


def _with_strict(arguments: Any, strict: bool) -> Any:
    """The arguments with the schema's `strict` flag set as the agent chose."""
    if not isinstance(arguments, dict):
        return arguments
    if isinstance(arguments.get("strict"), bool):
        return arguments | {"strict": strict}
    return {name: _with_strict(value, strict) for name, value in arguments.items()}


def _named_in(refusal: str, call: ModelCall) -> str:
    """The feature of the call that a service's refusal names, in snake case or camel case."""
    switches = {"tool_choice": call.must_call, "parallel_tool_calls": not call.parallel}
    asked = [*call.sampling, *filter(switches.get, switches)]
    return next((name for name in asked if re.search(rf"\b{name.replace('_', '_?')}\b", refusal, re.I)), "")


def _with_text(reply: AIMessage, text: str) -> AIMessage:
    return reply if text == reply.text or reply.tool_calls else reply.model_copy(update={"content": text})


def _with_calls_as_asked(reply: AIMessage, call: ModelCall, sent: Json, label: str) -> AIMessage:
    """Enforce a required call, or a single one, where the service could not be told to."""
    calls = len(reply.tool_calls) + len(reply.invalid_tool_calls)
    if call.must_call and not calls and not {"tool_choice", "tool_config"} & sent.keys():
        raise Unsupported(f"a required tool call on {label}, which cannot be made to call one and did not")
    if call.parallel or calls < 2 or "parallel_tool_calls" in sent:
        return reply
    first = reply.tool_calls[:1]
    return reply.model_copy(
        update={"tool_calls": first, "invalid_tool_calls": [] if first else reply.invalid_tool_calls[:1]}
    )
