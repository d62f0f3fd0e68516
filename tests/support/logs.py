"""Logs as other tools write them. Their text is model-written."""

import json
from pathlib import Path

QUESTION = "How many ride the ferry?"
ANSWER = "It carries 140."
PASSAGE = "The ferry carries 140 passengers."


def write_lines(name, records):
    Path(name).write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return name


def table(text, name="log.csv"):
    Path(name).write_text(text)
    return name


def lc(kind, content, **more):
    return {"lc": 1, "id": ["langchain", "schema", "messages", kind], "kwargs": {"content": content, **more}}


def run(id, parent, run_type, name, inputs, outputs, at, took=1, **more):
    return {
        "id": id,
        "trace_id": id[0],
        "parent_run_id": parent,
        "run_type": run_type,
        "name": name,
        "inputs": inputs,
        "outputs": outputs,
        "start_time": f"2026-03-01T10:00:{at:02}.000000",
        "end_time": f"2026-03-01T10:00:{at + took:02}.000000",
        **more,
    }


def model_run(id, parent, model, reply, at, **more):
    asked = {"messages": [[lc("HumanMessage", f"Use this: {PASSAGE}")]]}
    said = reply and {"generations": [[{"text": reply, "message": lc("AIMessage", reply)}]]}
    facts = {"extra": {"metadata": {"ls_model_name": model}}, "prompt_tokens": 30, "completion_tokens": 5}
    return run(id, parent, "llm", "ChatOpenAI", asked, said, at, **facts, **more)


def langsmith_runs():
    """One answer, which a small model checks, and one trace that fails in that small model."""
    found = {"documents": [{"page_content": PASSAGE, "metadata": {"source": "ferry.md"}}]}
    state = {"question": QUESTION, "generation": ANSWER}
    return [
        run("a1", "a", "retriever", "search", {"query": "ferry"}, found, 0),
        model_run("a2", "a", "big", ANSWER, 1),
        model_run("a3", "a", "small", "yes", 2),
        run("a", None, "chain", "Helpdesk v2", {"question": QUESTION}, state, 0, 4, total_cost="0.002"),
        run(
            "b", None, "chain", "Helpdesk v2", {"question": "And bikes?"}, None, 9, error="KeyError('score')"
        ),
        model_run("b1", "b", "small", "maybe", 9),
    ]


def typed(value):
    if isinstance(value, list):
        return {"arrayValue": {"values": [typed(each) for each in value]}}
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}


def pairs(attributes):
    return [{"key": key, "value": typed(value)} for key, value in attributes.items()]


def otlp(*spans):
    """Each span is its id, its parent's, its name, its start and its attributes."""
    written = [
        {
            "traceId": "ab" * 16,
            "spanId": f"{id:016x}",
            "parentSpanId": f"{parent:016x}" if parent else "",
            "name": name,
            "startTimeUnixNano": str((1_780_000_000 + at) * 10**9),
            "endTimeUnixNano": str((1_780_000_001 + at) * 10**9),
            "attributes": pairs(attributes),
        }
        for id, parent, name, at, attributes in spans
    ]
    resource = {"attributes": pairs({"service.name": "helpdesk"})}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": written}]}]}
