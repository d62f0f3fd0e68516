"""OTLP JSON, with OpenTelemetry's GenAI attributes, or those of OpenInference, OpenLLMetry, ADK or pydantic-ai."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

from bakeoff.evals.datasets.formats.grids import column_name
from bakeoff.evals.datasets.formats.json_rows import as_text
from bakeoff.evals.exchange.logs.calls import Call, Kind
from bakeoff.evals.exchange.logs.decoding import dig, first, objects, parsed
from bakeoff.evals.exchange.logs.entries import amount, moment
from bakeoff.evals.exchange.logs.payloads import STRUCTURED
from bakeoff.evals.records.trial import STATUSES

NAME = "OTLP traces"
_KIND_KEYS = ("openinference.span.kind", "gen_ai.operation.name", "traceloop.span.kind", "llm.request.type")
_SPELLINGS: dict[Kind, str] = {
    "model": "llm chat text_completion completion generate_content",
    "tool": "tool execute_tool",
    "retriever": "retriever retrieval",
    "agent": "agent invoke_agent workflow invoke_workflow",
    "aside": "guardrail reranker",
    "apart": "embedding embeddings evaluator",
}
_KINDS = {name: kind for kind, names in _SPELLINGS.items() for name in names.split()}
_ADK = "gcp.vertex.agent"
_INPUTS = (
    "gen_ai.input.messages", "gen_ai.tool.call.arguments", "gen_ai.retrieval.query.text", "tool_arguments",
    f"{_ADK}.tool_call_args", f"{_ADK}.llm_request",
)  # fmt: skip
_OUTPUTS = (
    "gen_ai.output.messages", "gen_ai.tool.call.result", "gen_ai.retrieval.documents", "tool_response",
    f"{_ADK}.tool_response", f"{_ADK}.llm_response",
)  # fmt: skip
_INPUT_TOKENS = ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt")
_OUTPUT_TOKENS = (
    "gen_ai.usage.output_tokens",
    "gen_ai.usage.completion_tokens",
    "llm.token_count.completion",
)
_underscored = cache(column_name)


def reads(record: Any) -> bool:
    return bool(_items(record, "resourceSpans") or _items(record, "batches"))


def calls_of(place: str, request: Any) -> Iterator[Call]:
    for group in _items(request, "resourceSpans") or _items(request, "batches"):
        service = as_text(_attributes(dig(group, "resource")).get("service.name"))
        for scope in _items(group, "scopeSpans") or _items(group, "instrumentationLibrarySpans"):
            for span in _items(scope, "spans"):
                yield _call(place, span, service, as_text(dig(scope, "scope", "name")))


def _call(place: str, span: dict[str, Any], service: str, source: str) -> Call:
    events = [_attributes(each) | {"event.name": each.get("name")} for each in _items(span, "events")]
    facts = {key: value for event in events for key, value in event.items()} | _attributes(span)
    events += objects(parsed(facts.get("events")))
    id, parent = (as_text(_field(span, key)) for key in ("spanId", "parentSpanId"))
    parent = parent if parent.strip("0") else ""
    name = as_text(first(facts, "gen_ai.tool.name", "tool.name") or span.get("name"))
    model = as_text(first(facts, "gen_ai.request.model", "llm.model_name", "gen_ai.response.model"))
    kind = _KINDS.get(as_text(first(facts, *_KIND_KEYS)).lower() or ("llm" if model else ""), "other")
    inputs: Any = _side(facts, kind, _INPUTS, "input", "gen_ai.prompt") or _from_events(events, ".message")
    outputs = _side(facts, kind, _OUTPUTS, "output", "gen_ai.completion")
    if outputs is None:
        outputs = _listed(facts, "retrieval.documents") or _from_events(events, ".choice")
    if "final_result" in facts:
        outputs = {STRUCTURED: parsed(facts["final_result"])}
    elif "pydantic_ai.all_messages" in facts:
        # A failed call to a model is recorded without its prompt.
        inputs = parsed(facts["pydantic_ai.all_messages"])
    if isinstance(inputs, list) and (told := parsed(facts.get("gen_ai.system_instructions"))):
        inputs = [{"role": "system", "content": told}, *inputs]
    if kind == "tool" and dig(inputs, "args") == [] and "kwargs" in inputs:
        inputs = inputs["kwargs"]
    metadata = parsed(facts.get("metadata"))
    if kind in ("other", "agent") and dig(metadata, "langgraph_node") == name:
        kind = "step"
    elif kind == "other" and inputs is not None and not parent:
        kind = "agent"
    given = {
        "architecture": first(facts, "gen_ai.agent.name", "agent.name"),
        "service": "" if service.startswith("unknown_service") else service,
        "model": model if facts.get("gen_ai.operation.name") == "invoke_agent" else "",
        "case_id": facts.get("bakeoff.case_id"),
        "status": facts["bakeoff.status"] if facts.get("bakeoff.status") in STATUSES else "",
    }
    return Call(
        f"{place}, span {id}",
        as_text(_field(span, "traceId")) or place,
        id,
        parent,
        kind,
        name,
        moment(_field(span, "startTimeUnixNano")),
        moment(_field(span, "endTimeUnixNano")),
        inputs,
        outputs,
        _error(span, facts),
        model,
        first(facts, *_INPUT_TOKENS),
        first(facts, *_OUTPUT_TOKENS),
        amount(first(facts, "bakeoff.cost_usd", "llm.cost.total")),
        as_text(dig(metadata, "thread_id") or first(facts, "session.id", "gen_ai.conversation.id")),
        source,
        {key: as_text(value) for key, value in given.items()},
    )


def _side(facts: dict[str, Any], kind: Kind, keys: tuple[str, ...], way: str, older: str) -> Any:
    """A span's input or output."""
    role = "user" if way == "input" else "assistant"
    messages = [
        _message(each, role) for key in (f"llm.{way}_messages", older) for each in _listed(facts, key)
    ]
    plain = parsed(first(facts, f"{way}.value", f"traceloop.entity.{way}", older))
    # On a graph's span, OpenInference lists only the first message.
    listed = (messages or plain) if kind == "model" or plain is None else plain
    return next((value for key in keys if (value := parsed(facts.get(key)))), listed)


def _from_events(events: list[dict[str, Any]], ending: str) -> list[dict[str, Any]] | None:
    """The messages of events such as gen_ai.user.message and gen_ai.choice."""
    found = []
    for event in events:
        if (name := as_text(event.get("event.name"))).startswith("gen_ai.") and name.endswith(ending):
            body = parsed(first(event, "gen_ai.event.content", "body")) or event
            body = parsed(dig(body, "message")) or body
            role = name.split(".")[1].replace("choice", "assistant")
            found.append({"role": role} | (body if isinstance(body, dict) else {"content": body}))
    return found or None


def _error(span: dict[str, Any], facts: dict[str, Any]) -> str:
    message = as_text(dig(span, "status", "message") or facts.get("exception.message"))
    kinds = [as_text(facts.get(key)) for key in ("error.type", "exception.type")]
    failed = as_text(dig(span, "status", "code")) in ("2", "STATUS_CODE_ERROR") or kinds[0]
    # OpenInference marks an interrupted span as fine, and records the interrupt as its exception.
    if not failed and "Interrupt" not in kinds[1]:
        return ""
    said = [*(kind for kind in kinds if kind not in message), message]
    return ": ".join(filter(None, said)) or "It failed."


def _message(flat: dict[str, Any], role: str) -> dict[str, Any]:
    fields = {key.removeprefix("message."): value for key, value in flat.items()}
    parts = [each for each in _listed(fields, "contents") if each.get("message_content.type") != "reasoning"]
    return {
        "role": fields.get("role") or role,
        "content": fields.get("content") or [each.get("message_content.text") for each in parts],
        "tool_call_id": fields.get("tool_call_id"),
        "tool_calls": [
            {key.rpartition(".")[2]: value for key, value in each.items()}
            for each in _listed(fields, "tool_calls")
        ],
    }


def _listed(facts: dict[str, Any], prefix: str) -> list[dict[str, Any]]:
    """The objects that were flattened to `prefix.0.key`."""
    found = defaultdict[int, dict[str, Any]](dict)
    for key, value in facts.items():
        if key.startswith(f"{prefix}."):
            number, _, rest = key.removeprefix(f"{prefix}.").partition(".")
            if number.isdecimal() and len(number) < 9 and rest:
                found[int(number)][rest.removeprefix("document.")] = value
    return [found[number] for number in sorted(found)]


def _field(record: Any, name: str) -> Any:
    """A field by its camel-case name, or with the underscores that protobuf's printers may keep."""
    return first(record, name, _underscored(name))


def _items(record: Any, name: str) -> list[dict[str, Any]]:
    return objects(_field(record, name))


def _attributes(record: Any, name: str = "attributes") -> dict[str, Any]:
    return {as_text(pair.get("key")): _value(pair.get("value")) for pair in _items(record, name)}


def _value(typed: Any) -> Any:
    if not isinstance(typed, dict):
        return typed
    if (array := _field(typed, "arrayValue")) is not None:
        return [_value(each) for each in _items(array, "values")]
    if (table := _field(typed, "kvlistValue")) is not None:
        return _attributes(table, "values")
    return next(iter(typed.values()), None)
