"""Logged answers from trees of calls, whichever tool recorded them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from bakeoff.agents.runtime.events import Passage, Retrieved
from bakeoff.agents.runtime.spans import Span, Usage
from bakeoff.agents.runtime.values import MAX_TEXT, parsed
from bakeoff.evals.datasets.formats.json_rows import as_text
from bakeoff.evals.datasets.questions.columns import AmbiguousColumns
from bakeoff.evals.exchange.logs.entries import Entry, Log
from bakeoff.evals.exchange.logs.payloads import DOCUMENTS, answer_in, dig, passages_in, question_in

# In the error of a call to a model, these put the fault with the service and not the agent.
_OUTAGE = re.compile(
    r"RateLimit|Overloaded|InternalServer|ServiceUnavailable|APIConnection|APITimeout|AuthenticationError"
    r"|(?:code|status):? (?:401|429|5\d\d)\b"
)


@dataclass(eq=False)
class Call:
    """A run or a span."""

    place: str
    trace: str
    id: str
    parent: str
    # An agent is a whole system. A step is a graph's node, and other is whatever else was traced.
    kind: Literal["agent", "step", "model", "tool", "retriever", "other"]
    name: str
    start: float | None
    end: float | None
    # None where it was not recorded.
    inputs: Any
    outputs: Any
    error: str = ""
    model: str = ""
    usage: Usage = field(default_factory=Usage)
    cost_usd: float | None = None
    passages: tuple[Passage, ...] = ()
    # What the tool says of the whole answer, by the names of an entry's fields.
    given: dict[str, str] = field(default_factory=dict)
    children: list["Call"] = field(default_factory=list)

    def walk(self) -> Iterator["Call"]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass
class _Turn:
    """The outermost calls that worked on one question."""

    first: Call
    last: Call
    calls: list[Call]


def read_traces(calls: Iterable[Call], columns: Mapping[str, str]) -> Log:
    log = Log()
    traces = _trees(calls)
    # An export of model calls alone has no whole trace, and each call then stands for itself.
    whole = [roots for roots in traces if any(not root.parent or root.kind == "agent" for root in roots)]
    if whole:
        log.left_out["whose trace has no root in the file"] += len(traces) - len(whole)
    helpers = set()
    for roots in whole or traces:
        turns = _turns(roots, columns.get("question", ""))
        log.left_out["with no question"] += not turns
        for turn in turns:
            if isinstance(entry := _entry(turn, columns), str):
                log.left_out[entry] += 1
                continue
            log.entries.append(entry)
            if entry.answer:
                helpers |= {(entry.architecture, span.name) for span in entry.spans if span.kind == "model"}
    # A trace that failed in a router or a grader belongs with the model that would have answered.
    helpers -= {(entry.architecture, entry.model) for entry in log.entries if entry.answer}
    log.entries = [
        replace(entry, model="") if (entry.architecture, entry.model) in helpers else entry
        for entry in log.entries
    ]
    log.entries.sort(key=lambda entry: entry.started_at or 0)
    return log


def _trees(calls: Iterable[Call]) -> list[list[Call]]:
    """Each trace's outermost calls. A call that was exported twice is read once, as last written."""
    known = {call.id: call for call in calls}
    traces = defaultdict(list)
    for call in sorted(known.values(), key=lambda call: call.start or 0):
        if call.parent in known and call.parent != call.id:
            known[call.parent].children.append(call)
        else:
            traces[call.trace].append(call)
    return list(traces.values())


def _turns(roots: Sequence[Call], key: str) -> list[_Turn]:
    """Calls that hold no question, such as a web server's, are looked into."""
    turns: list[_Turn] = []
    loose: list[Call] = []
    asked = None

    def visit(call: Call) -> None:
        nonlocal asked
        if call.kind in ("tool", "retriever"):
            loose.append(call)
            return
        question = question_in(call.inputs, key)
        if not question[0]:
            # Its own input was recorded and not understood, so an inner prompt must not pass for the question.
            if (
                isinstance(call.inputs, dict)
                and call.inputs
                and call.outputs
                and call.kind == "agent"
                and not key
            ):
                raise _ask_for_question(call)
            for child in call.children:
                visit(child)
            return
        # Only a bare model takes several calls to answer once.
        if question != asked or call.kind != "model":
            turns.append(_Turn(call, call, []))
        asked = question if call.kind == "model" else None
        turns[-1].calls += [*loose, call]
        turns[-1].last = call
        loose.clear()

    for root in roots:
        visit(root)
        # What wraps a turn may fail after its last call has answered.
        if turns and root.error and not turns[-1].last.error and turns[-1].last in root.walk():
            turns[-1].last.error = root.error
    return turns


def _ask_for_question(call: Call) -> AmbiguousColumns:
    keys = tuple(map(str, call.inputs))
    return AmbiguousColumns(
        f"{call.place}: no key of the input is called question. "
        f"Choose among {', '.join(keys)} with `--column question=NAME`.",
        "question",
        keys,
    )


def _entry(turn: _Turn, columns: Mapping[str, str]) -> Entry | str:
    """Or else why there is none."""
    first = turn.first
    last = turn.last
    if last.outputs is None and not last.error:
        return "whose output was not recorded"
    try:
        answer = "" if last.error else answer_in(last.outputs, columns.get("answer", ""))
    except AmbiguousColumns as error:
        raise AmbiguousColumns(f"{last.place}: {error}", error.field, error.choices) from None
    if answer is None and last.kind == "model":
        return "that only called a tool"
    question, history = question_in(first.inputs, columns.get("question", ""))
    calls = [each for call in turn.calls for each in call.walk()]
    # Two instrumentations may each record one request, one inside the other.
    inner = {child for call in calls if call.kind == "model" for child in call.children}
    models = [call for call in calls if call.kind == "model" and call not in inner]
    costs = [call.cost_usd for call in models]
    cost = sum(filter(None, costs)) if models and None not in costs else None
    outage = last.error and models and _OUTAGE.search(models[-1].error)
    start = turn.calls[0].start
    return Entry(
        first.place,
        question,
        answer or "",
        history,
        last.error[:MAX_TEXT],
        first.given.get("status") or ("provider_error" if outage else ""),
        first.given.get("model") or _writer(models, answer or "") or first.model,
        first.given.get("architecture", ""),
        first.given.get("case_id", ""),
        retrieved=_retrieved(calls, last),
        steps=tuple(name for call in turn.calls for name in _steps(call)),
        spans=_spans([call for call in calls if call not in inner], start or 0),
        started_at=start,
        latency_s=round(last.end - start, 6) if start and last.end and last.end >= start else None,
        usage=Usage.total([call.usage for call in models]) if models else first.usage,
        cost_usd=cost if first.kind == "model" or first.cost_usd is None else first.cost_usd,
    )


def _writer(models: Sequence[Call], answer: str) -> str:
    """The model whose reply has the answer's start, since a grader may be called after it."""
    start = re.findall(r"\w+", answer)[:8]
    wrote = [call for call in models if start and all(word in as_text(call.outputs) for word in start)]
    return (wrote or models)[-1].model if models else ""


def _retrieved(calls: Sequence[Call], last: Call) -> tuple[Retrieved, ...]:
    found = [Retrieved(question_in(call.inputs)[0], call.passages) for call in calls if call.passages]
    given = next(filter(None, (passages_in(dig(last.outputs, key)) for key in DOCUMENTS)), ())
    return tuple(found) or ((Retrieved("", given),) if given else ())


def _steps(call: Call) -> list[str]:
    """The outermost tools and retrievers that worked, and the nodes that called none."""
    if call.kind in ("tool", "retriever"):
        return [] if call.error else [call.name]
    inner = [name for child in call.children for name in _steps(child)]
    return inner or ([call.name] if call.kind == "step" and not call.error else [])


def _spans(calls: Sequence[Call], began: float) -> tuple[Span, ...]:
    """A framework's own plumbing is left out, and so is a call with no times."""
    kinds: dict[str, Literal["node", "model", "tool"]]
    kinds = {"step": "node", "model": "model", "tool": "tool", "retriever": "tool"}
    spans: list[Span] = []
    nearest: dict[str, int | None] = {}
    for call in calls:
        parent = nearest[call.id] = nearest.get(call.parent)
        if call.kind not in kinds or not call.start or not call.end:
            continue
        nearest[call.id] = len(spans) + 1
        spans.append(
            Span(
                len(spans) + 1,
                parent,
                kinds[call.kind],
                (call.model if call.kind == "model" else "") or call.name,
                round(max(0.0, call.start - began), 6),
                round(max(0.0, call.end - call.start), 6),
                given=parsed(as_text(call.inputs))
                if call.kind == "tool"
                else as_text(call.inputs)[:MAX_TEXT],
                returned=("\n\n".join(each.text for each in call.passages) or as_text(call.outputs))[
                    :MAX_TEXT
                ],
                error=call.error[:MAX_TEXT],
                usage=call.usage if call.kind == "model" else Usage(),
            )
        )
    return tuple(spans)
