"""Langfuse's observations: one a row, or inside their trace."""

from collections.abc import Iterator
from typing import Any

from bakeoff.evals.datasets.formats.grids import column_name
from bakeoff.evals.datasets.formats.json_rows import as_text
from bakeoff.evals.exchange.logs.calls import Call, Kind
from bakeoff.evals.exchange.logs.decoding import dig, first, objects, parsed
from bakeoff.evals.exchange.logs.entries import amount, moment

NAME = "Langfuse observations"
_KINDS: dict[str, Kind] = {
    "generation": "model", "tool": "tool", "retriever": "retriever", "agent": "agent", "guardrail": "aside",
    "embedding": "apart", "evaluator": "apart", "event": "apart",
}  # fmt: skip


def reads(record: Any) -> bool:
    keys = {*map(column_name, record)} if isinstance(record, dict) else set()
    return {"type", "parent_observation_id"} <= keys or bool(objects(dig(record, "observations")))


def calls_of(place: str, record: Any) -> Iterator[Call]:
    observations = objects(record.get("observations"))
    trace = (dig(record, "trace") or record) if observations else {}
    # Older SDKs put the question and the answer on the trace alone.
    above = as_text(dig(trace, "id")) if dig(trace, "input") else ""
    calls = [_call(place, each, as_text(dig(trace, "id"))) for each in observations or [record]]
    if above and not any(not call.parent and call.inputs == parsed(trace["input"]) for call in calls):
        for call in calls:
            call.parent = call.parent or f"trace {above}"
        root = _call(place, trace | {"id": f"trace {above}", "type": "agent"}, above)
        root.start = min((call.start for call in calls if call.start), default=None)
        root.end = max((call.end for call in calls if call.end), default=None)
        yield root
    yield from calls


def _call(place: str, written: dict[str, Any], trace: str) -> Call:
    row = {column_name(key): value for key, value in written.items()}
    name, parent = as_text(row.get("name")), as_text(row.get("parent_observation_id"))
    metadata, outputs = parsed(row.get("metadata")), parsed(first(row, "output"))
    kind = _KINDS.get(as_text(row.get("type")).lower(), "other" if parent else "agent")
    if kind == "other" and dig(outputs, "type") == "tool":
        kind = "tool"
    elif kind in ("other", "agent") and parent and dig(metadata, "langgraph_node") == name:
        kind = "step"
    usage = parsed(first(row, "usage_details", "usage"))
    given, made = first(row, "input_usage", "prompt_tokens"), first(row, "output_usage", "completion_tokens")
    if isinstance(usage, dict) and (total := amount(usage.get("total"))):
        # Cached and reasoning tokens are listed apart from the rest.
        made = sum(amount(count) or 0 for key, count in usage.items() if key.startswith("output"))
        given = total - made
    cost = first(row, "total_cost", "calculated_total_cost") or dig(parsed(row.get("cost_details")), "total")
    return Call(
        place,
        as_text(row.get("trace_id")) or trace,
        as_text(row.get("id")) or place,
        parent,
        kind,
        name,
        moment(row.get("start_time")),
        moment(row.get("end_time")),
        parsed(first(row, "input")),
        outputs,
        (as_text(row.get("status_message")) or "It failed.") if row.get("level") == "ERROR" else "",
        as_text(first(row, "model", "provided_model_name")),
        given or dig(usage, "input"),
        made or dig(usage, "output"),
        amount(cost) or None,
        as_text(dig(metadata, "thread_id") or row.get("session_id")),
        as_text(dig(metadata, "scope", "name")),
        {"architecture": name if kind == "agent" else ""},
    )
