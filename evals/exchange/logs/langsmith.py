"""LangSmith's runs, as its SDK, its downloads and its bulk export write them."""

from collections.abc import Iterator
from typing import Any

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.datasets.formats.json_rows import as_text
from bakeoff.evals.exchange.logs.entries import amount, moment, tokens
from bakeoff.evals.exchange.logs.payloads import dig, parsed, passages_in
from bakeoff.evals.exchange.logs.traces import Call

_KINDS = {"llm": "model", "chat_model": "model", "tool": "tool", "retriever": "retriever"}


def is_run(record: Any) -> bool:
    return isinstance(record, dict) and "run_type" in record and "inputs" in record


def calls_of(place: str, run: Any, above: str = "") -> Iterator[Call]:
    """The run, and any that it holds."""
    if not isinstance(run, dict) or "run_type" not in run:
        raise InputError(f"{place}: this is not a run, as the first one is. Keep only runs in the file.")
    run_type = as_text(run["run_type"]).lower()
    if run_type == "embedding":
        return
    id = as_text(run.get("id")) or f"{place}/{above}/{run.get('name')}/{run.get('start_time')}"
    parent = as_text(run.get("parent_run_id")) or above
    extra = parsed(run.get("extra"))
    metadata = dig(extra, "metadata") or parsed(run.get("metadata"))
    name = as_text(run.get("name"))
    is_node = dig(metadata, "langgraph_node") == name and not name.startswith("__")
    kind: Any = _KINDS.get(run_type) or ("agent" if not parent else "step" if is_node else "other")
    outputs = parsed(run.get("outputs"))
    found = dig(outputs, "documents") or dig(outputs, "output")
    # The service adds the totals. A run saved before it was sent has only this.
    usage = dig(metadata, "usage_metadata") or dig(outputs, "usage_metadata")
    given = {
        "architecture": dig(metadata, "architecture") or (name if kind == "agent" else ""),
        "case_id": run.get("reference_example_id"),
    }
    yield Call(
        place,
        as_text(run.get("trace_id")) or parent or id,
        id,
        parent,
        kind,
        name,
        moment(run.get("start_time")),
        moment(run.get("end_time")),
        parsed(run.get("inputs")),
        outputs or None,
        as_text(run.get("error")) or ("It failed." if run.get("status") == "error" else ""),
        as_text(
            dig(metadata, "ls_model_name")
            or dig(extra, "invocation_params", "model")
            or dig(extra, "invocation_params", "model_name")
        ),
        tokens(run.get("prompt_tokens"), run.get("completion_tokens"))
        if run.get("prompt_tokens")
        else tokens(dig(usage, "input_tokens"), dig(usage, "output_tokens")),
        # It writes 0 for a model whose price it does not know.
        amount(run.get("total_cost")) or None,
        passages_in(found) if kind == "retriever" else (),
        {key: as_text(value) for key, value in given.items()},
    )
    children = parsed(run.get("child_runs"))
    for child in children if isinstance(children, list) else ():
        yield from calls_of(place, child, id)
