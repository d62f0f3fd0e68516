"""OTLP JSON, with OpenTelemetry's GenAI attributes, OpenInference's or OpenLLMetry's."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

from bakeoff.evals.datasets.formats.grids import column_name
from bakeoff.evals.datasets.formats.json_rows import as_text
from bakeoff.evals.exchange.logs.entries import amount, moment, tokens
from bakeoff.evals.exchange.logs.payloads import dig, parsed, passages_in
from bakeoff.evals.exchange.logs.traces import Call
from bakeoff.evals.records.trial import STATUSES

_KIND_KEYS = ("openinference.span.kind", "gen_ai.operation.name", "traceloop.span.kind", "llm.request.type")
_KINDS = {
    **dict.fromkeys(("llm", "chat", "text_completion", "completion", "generate_content"), "model"),
    **dict.fromkeys(("tool", "execute_tool"), "tool"),
    **dict.fromkeys(("retriever", "retrieval"), "retriever"),
    **dict.fromkeys(("agent", "invoke_agent", "workflow", "invoke_workflow"), "agent"),
    # Their inputs are not questions to the system.
    **dict.fromkeys(("embedding", "embeddings", "evaluator", "guardrail", "reranker"), "aside"),
}
_INPUTS = ("gen_ai.input.messages", "gen_ai.tool.call.arguments", "gen_ai.retrieval.query.text")
_OUTPUTS = ("gen_ai.output.messages", "gen_ai.tool.call.result")
_underscored = cache(column_name)


def is_otlp(record: Any) -> bool:
    return bool(_items(record, "resourceSpans") or _items(record, "batches"))


def calls_of(place: str, request: Any) -> Iterator[Call]:
    for group in _items(request, "resourceSpans") or _items(request, "batches"):
        service = _pairs(_items(dig(group, "resource"), "attributes")).get("service.name")
        for scope in _items(group, "scopeSpans") or _items(group, "instrumentationLibrarySpans"):
            for span in _items(scope, "spans"):
                yield _call(f"{place}, span {_field(span, 'spanId')}", span, as_text(service))


def _call(place: str, span: dict[str, Any], service: str) -> Call:
    attributes = _pairs(_items(span, "attributes"))
    events = {
        as_text(each.get("name")): _pairs(_items(each, "attributes")) for each in _items(span, "events")
    }
    attributes = events.get("gen_ai.client.inference.operation.details", {}) | attributes

    def first(*keys: str) -> Any:
        return next((attributes[key] for key in keys if attributes.get(key) is not None), None)

    def side(newest: tuple[str, ...], listed: tuple[str, str], role: str, way: str) -> Any:
        messages = [_message(each, role) for prefix in listed for each in _listed(attributes, prefix)]
        plain = first(f"{way}.value", f"traceloop.entity.{way}", listed[1])
        # On a graph's span, OpenInference lists only the first message.
        return parsed(first(*newest) or ((messages or plain) if kind == "model" else (plain or messages)))

    trace = as_text(_field(span, "traceId"))
    parent = as_text(_field(span, "parentSpanId")).strip("0")
    name = as_text(first("gen_ai.tool.name", "tool.name") or span.get("name"))
    model = as_text(first("gen_ai.request.model", "llm.model_name", "gen_ai.response.model"))
    kind: Any = _KINDS.get(as_text(first(*_KIND_KEYS)).lower() or ("llm" if model else ""), "other")
    inputs = side(_INPUTS, ("llm.input_messages", "gen_ai.prompt"), "user", "input")
    if kind == "aside":
        kind = "other"
        inputs = None
    elif kind != "model" and dig(parsed(first("metadata")), "langgraph_node") == name:
        kind = "step"
    elif kind == "other" and inputs is not None and not parent:
        kind = "agent"
    documents = parsed(first("gen_ai.retrieval.documents")) or _listed(attributes, "retrieval.documents")
    status = first("bakeoff.status")
    given = {
        "architecture": first("gen_ai.agent.name", "agent.name")
        or ("" if service.startswith("unknown_service") else service),
        "model": model if first("gen_ai.operation.name") == "invoke_agent" else "",
        "case_id": first("bakeoff.case_id"),
        "status": status if status in STATUSES else "",
    }
    return Call(
        place,
        trace or place,
        f"{trace}/{as_text(_field(span, 'spanId')).strip('0')}",
        parent and f"{trace}/{parent}",
        kind,
        name,
        moment(_field(span, "startTimeUnixNano")),
        moment(_field(span, "endTimeUnixNano")),
        inputs,
        side(_OUTPUTS, ("llm.output_messages", "gen_ai.completion"), "assistant", "output"),
        _error(span, attributes, events.get("exception", {})),
        model,
        tokens(
            first("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
            first(
                "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"
            ),
        ),
        amount(first("bakeoff.cost_usd", "llm.cost.total")),
        passages_in(documents),
        {key: as_text(value) for key, value in given.items()},
    )


def _error(span: dict[str, Any], attributes: dict[str, Any], exception: dict[str, Any]) -> str:
    if as_text(dig(span, "status", "code")) not in ("2", "STATUS_CODE_ERROR"):
        return ""
    kind = as_text(exception.get("exception.type") or attributes.get("error.type"))
    message = as_text(dig(span, "status", "message") or exception.get("exception.message"))
    return (message if kind in message else f"{kind}: {message}".removesuffix(": ")) or "It failed."


def _message(flat: dict[str, Any], role: str) -> dict[str, Any]:
    fields = {key.removeprefix("message."): value for key, value in flat.items()}
    parts = [each.get("message_content.text") for each in _listed(fields, "contents")]
    calls = [
        each.get("tool_call.function.name") or each.get("name") for each in _listed(fields, "tool_calls")
    ]
    return {
        "role": fields.get("role") or role,
        "content": fields.get("content") or parts,
        "tool_calls": [{"name": name} for name in calls],
    }


def _listed(attributes: dict[str, Any], prefix: str) -> list[dict[str, Any]]:
    """The objects that were flattened to `prefix.0.key`."""
    found = defaultdict[int, dict[str, Any]](dict)
    for key, value in attributes.items():
        if key.startswith(f"{prefix}."):
            number, _, rest = key.removeprefix(f"{prefix}.").partition(".")
            if number.isdecimal() and len(number) < 9 and rest:
                found[int(number)][rest.removeprefix("document.")] = value
    return [found[number] for number in sorted(found)]


def _field(record: Any, name: str) -> Any:
    """The protocol has camel case, and protobuf's own printers may keep the underscores."""
    return record.get(name, record.get(_underscored(name))) if isinstance(record, dict) else None


def _items(record: Any, name: str) -> list[dict[str, Any]]:
    found = _field(record, name)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def _pairs(pairs: list[dict[str, Any]]) -> dict[str, Any]:
    return {as_text(pair.get("key")): _value(pair.get("value")) for pair in pairs}


def _value(typed: Any) -> Any:
    if not isinstance(typed, dict):
        return typed
    if (array := _field(typed, "arrayValue")) is not None:
        return [_value(each) for each in _items(array, "values")]
    if (table := _field(typed, "kvlistValue")) is not None:
        return _pairs(_items(table, "values"))
    return next(iter(typed.values()), None)
