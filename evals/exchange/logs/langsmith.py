"""LangSmith's runs, as its SDK, its downloads and its bulk export write them."""

from collections.abc import Iterator
from typing import Any

from bakeoff.evals.datasets.formats.json_rows import as_text
from bakeoff.evals.exchange.logs.calls import Call, Kind
from bakeoff.evals.exchange.logs.decoding import dig, first, objects, parsed
from bakeoff.evals.exchange.logs.entries import amount, moment

NAME = "LangSmith runs"
_KINDS: dict[str, Kind] = {
    "llm": "model", "chat_model": "model", "tool": "tool", "retriever": "retriever", "embedding": "apart",
}  # fmt: skip


def reads(record: Any) -> bool:
    return bool(dig(record, "run_type")) and bool({"inputs", "trace_id"} & record.keys())


def calls_of(place: str, run: Any, above: Call | None = None) -> Iterator[Call]:
    """The run, and any that it holds."""
    name = as_text(run.get("name"))
    id = as_text(run.get("id")) or f"{above.id if above else place}/{name}/{run.get('start_time')}"
    parent = as_text(run.get("parent_run_id")) or (above.id if above else "")
    extra = parsed(run.get("extra"))
    metadata = dig(extra, "metadata") or parsed(run.get("metadata"))
    is_node = dig(metadata, "langgraph_node") == name and not name.startswith("__")
    kind = _KINDS.get(as_text(run.get("run_type")).lower(), "step" if is_node else "other")
    kind = "agent" if kind in ("step", "other") and not parent else kind
    outputs = parsed(run.get("outputs")) or None
    # The service adds the totals. A run that was saved before it was sent has its counts elsewhere.
    usage = dig(metadata, "usage_metadata") or dig(outputs, "usage_metadata")
    usage = run if run.get("prompt_tokens") else usage or dig(outputs, "llm_output", "token_usage")
    model = dig(metadata, "ls_model_name") or first(dig(extra, "invocation_params"), "model", "model_name")
    call = Call(
        place,
        as_text(run.get("trace_id")) or (above.trace if above else "" if parent else id),
        id,
        parent,
        kind,
        name,
        moment(run.get("start_time")),
        moment(run.get("end_time")),
        parsed(run.get("inputs")),
        outputs,
        as_text(run.get("error")) or ("It failed." if run.get("status") == "error" else ""),
        as_text(model),
        first(usage, "prompt_tokens", "input_tokens"),
        first(usage, "completion_tokens", "output_tokens"),
        # It writes 0 for a model whose price it does not know.
        amount(run.get("total_cost")) or None,
        as_text(first(metadata, "thread_id", "session_id", "conversation_id")),
        given={
            "architecture": as_text(dig(metadata, "architecture")) or (name if kind == "agent" else ""),
            "case_id": as_text(run.get("reference_example_id")),
        },
    )
    yield call
    for child in objects(parsed(run.get("child_runs"))):
        yield from calls_of(place, child, call)
