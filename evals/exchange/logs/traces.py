"""One answer for each of the user's requests, from the calls that served it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from bakeoff.agents.runtime.events import Retrieved
from bakeoff.agents.runtime.spans import Span, Usage
from bakeoff.agents.runtime.values import Message, ToolCall, map_texts, shorten
from bakeoff.evals.datasets.formats.json_rows import as_text
from bakeoff.evals.datasets.questions.columns import AmbiguousColumns
from bakeoff.evals.exchange.logs.calls import Call, Request, in_order, resumes
from bakeoff.evals.exchange.logs.decoding import dig, first
from bakeoff.evals.exchange.logs.entries import Entry, Log, Unread
from bakeoff.evals.exchange.logs.messages import messages_in
from bakeoff.evals.exchange.logs.outcomes import settled
from bakeoff.evals.exchange.logs.payloads import (
    ANSWER_TOOLS,
    DOCUMENTS,
    after_question,
    answer_in,
    ask,
    asked_in,
    last_turn,
    leading_to,
    passages_in,
    question_in,
    readable,
    spoken,
    steps_in,
    system_in,
)
from bakeoff.evals.records.trial import Trial

_SHOWN: dict[str, Literal["node", "model", "tool"]]
_SHOWN = {"step": "node", "agent": "node", "model": "model", "tool": "tool", "retriever": "tool"}
# How smolagents puts the user's words to its model, and the errors of a step after which it carries on.
_TASK = "New task:\n"
_SURVIVED = re.compile(r"Agent(Parsing|Execution|ToolCall|ToolExecution)Error")


@dataclass
class _Turn:
    """The outermost calls that worked on one question. `first` was asked it, and `last` answered."""

    asked: list[Message]
    first: Call
    last: Call
    calls: list[Call]
    # The calls around `first` that hold no question, such as a web server's, outermost first.
    around: Sequence[Call]


def read_request(log: Log, request: Request, columns: Mapping[str, str], bare: bool) -> str:
    """Add a request's answers to the log, or return why it has none. With `bare`, a model's call needs no root."""
    place = request.parts[0][0].place
    try:
        turns = _turns(request, columns.get("question", ""), bare)
        for number, turn in enumerate(turns):
            try:
                log.entries.append(_entry(turn, columns.get("answer", ""), f"{number} {request.traces[0]}"))
            except Unread as cause:
                if len(turns) == 1:
                    raise
                log.left_out[str(cause)].append(turn.first.place)
    except Unread as cause:
        return str(cause)
    except AmbiguousColumns as error:
        error.args = (f"{place}: " + str(error),)
        raise
    return ""


def _turns(request: Request, key: str, bare: bool) -> list[_Turn]:
    """Split a request's calls by the question that they worked on. `key` names the question in an input."""
    roots = request.parts[0]
    # An agent's parent may be in another service. Other calls without one are what is left of a cut trace.
    if not bare and all(root.parent for root in roots) and any(root.kind != "agent" for root in roots):
        roots = [_crashed(roots)]
    if resumes(roots[0], surely=True):
        raise Unread("that resume a trace which is not in the log")
    turns: list[_Turn] = []
    early: list[Call] = []
    for call, asked, around in sorted(_outermost(roots, key, ()), key=lambda each: in_order(each[0])):
        if not turns and not asked:
            early.append(call)
        elif turns and (part := _part_in(turns[-1], call, asked)) != "new":
            turns[-1].calls.append(call)
            turns[-1].last = call if part == "answers" else turns[-1].last
        else:
            turns.append(_Turn(asked, call, call, [*([] if turns else early), call], around))
    if not turns:
        raise Unread("with no question")
    for resumed in request.parts[1:]:
        turns[-1].calls += resumed
        turns[-1].last = resumed[-1]
    if any(call.paused for root in request.parts[-1] for call in root.walk()):
        raise Unread("that are waiting for a person")
    # What wraps a turn may fail after its last call has answered.
    turns[-1].last.error = turns[-1].last.failure or next(
        (call.failure for call in turns[-1].around if call.failure), ""
    )
    return turns


def _crashed(orphans: Sequence[Call]) -> Call:
    """Make the root that a run never wrote because it raised. Leaving such a run out would flatter its agent."""
    opening, last = orphans[0], max(orphans, key=lambda call: call.end or 0)
    prompts = [asked_in(it.inputs) for call in orphans for it in call.walk() if it.kind == "model"]
    if not (last.failure and prompts) or last.kind == "tool" or _SURVIVED.search(last.failure):
        raise Unread("whose trace has no root")
    tasks = (it.text for prompt in prompts for it in prompt[::-1] if it.text.startswith(_TASK))
    asked = next(tasks, "").removeprefix(_TASK) or question_in(prompts[0])
    root = replace(
        last, id=opening.parent, parent="", kind="agent", start=opening.start, inputs=asked, outputs=None
    )
    root.children = list(orphans)
    return root


def _outermost(
    calls: Sequence[Call], key: str, around: Sequence[Call]
) -> Iterator[tuple[Call, list[Message], Sequence[Call]]]:
    """Yield the outermost calls that are no mere wrappers, each with its prompt and the wrappers around it."""
    for call in calls:
        if call.kind in ("tool", "retriever", "aside", "apart"):
            yield call, [], around
        elif question_in(asked := asked_in(call.inputs, key)):
            yield call, asked, around
        elif call.kind == "model" and not call.children:
            yield call, [], around
        elif call.kind == "agent" and isinstance(call.inputs, dict) and any(call.inputs.values()):
            # Its input was recorded and not understood, so an inner prompt must not pass for the question.
            if call.outputs and not key and not asked:
                raise ask("question", list(call.inputs), "no key of the input is called question")
        else:
            inner = list(_outermost(call.children, key, (*around, call)))
            asked = next((asked for _, asked, _ in inner if asked), [])
            answered = asked and call.kind == "agent" and call.outputs is not None
            yield from [(call, asked, around)] if answered else inner


def _part_in(turn: _Turn, call: Call, asked: Sequence[Message]) -> Literal["answers", "helps", "new"]:
    """Whether a call gives the previous turn's answer, only helps with it, or starts a new turn."""
    question, before = question_in(asked), question_in(turn.asked)
    alike = (call.kind, call.name, system_in(asked)) == (
        turn.first.kind,
        turn.first.name,
        system_in(turn.asked),
    )
    said = answer_in(turn.last.outputs) if turn.last.kind == "model" else turn.last.outputs
    pending = turn.last.kind == "model" and said is None and not turn.last.failure
    if not question:
        # After a tool, a model may be sent its result alone.
        return "answers" if pending and call.kind == "model" else "helps"
    if question == before and (call.kind == "model" or not alike or call.source != turn.first.source):
        return "helps" if turn.last.kind != "model" and turn.last.holds(call) else "answers"
    if ("user", before) in spoken(asked[: last_turn(asked)]):
        return "answers" if pending else "new"
    if alike and call.kind != "model":
        return "new"
    inside = (as_text(it.inputs if it.kind == "tool" else it.outputs) for it in turn.last.walk())
    if pending or (turn.last.holds(call) and not alike):
        return "helps"
    if isinstance(said, str) and len(said) > 3 and said in question:
        return "answers"
    if alike:
        return "new"
    if any(question in text for text in inside):
        return "helps"
    raise Unread("with several prompts, and no span that says which was the user's")


def _entry(turn: _Turn, key: str, origin: str) -> Entry:
    opening, last = turn.first, turn.last
    calls = [each for call in turn.calls for each in call.walk()]
    models = sorted((call for call in calls if call.kind == "model" and not call.twin), key=in_order)
    if last.outputs in (None, "null") and not last.error:
        if not (models and models[-1].failure):
            raise Unread("whose output was not recorded")
        last.error = models[-1].failure
    inputs = opening.inputs if isinstance(opening.inputs, dict) else {}
    said = "" if last.error else answer_in(last.outputs, key, inputs)
    if said is None and last.kind == "model" and not any(call.kind == "agent" for call in turn.around):
        raise Unread("that only called a tool")
    at = last_turn(turn.asked) or 0
    own = [each for call in turn.calls for each in _own(call)]
    writer = _writer([call for call in models if call in own] or models, as_text(said))
    prompt: list[Message] = []
    with suppress(Unread):
        prompt = asked_in(writer.inputs) if writer else []
    tools = [call for call in own if call.kind in ("tool", "retriever")]
    # Where the tools were not traced, the model's last prompt shows them.
    used = [each for call in tools for each in _exchange(call)] or after_question(prompt)
    steps = [name for it in turn.calls for name in _steps(it, it.trace != opening.trace or it is opening)]
    given = {name: text for it in (*turn.around, opening)[::-1] for name, text in it.given.items() if text}
    costs = [call.cost_usd for call in models]
    cost = sum(filter(None, costs)) if models and None not in costs else None
    # A framework's own error may not say that the model's service was down.
    errors = dict.fromkeys([last.error, models[-1].failure if models and not said else ""])
    start = turn.calls[0].start
    trial = Trial(
        given.get("model") or (writer.model if writer else opening.model),
        given.get("architecture") or given.get("service", ""),
        given.get("case_id", ""),
        0,
        given.get("status") or ("agent_error" if last.error else "ok"),
        error="\n".join(filter(None, errors)),
        trajectory=tuple(steps) or steps_in(used),
        started_at=start,
        latency_s=_latency(turn.calls),
        model_calls=len(models) or None,
        usage=Usage.total([call.usage for call in models]) if models else opening.usage,
        cost_usd=cost if opening.kind == "model" or last is not opening else opening.cost_usd or cost,
        spans=_spans(calls, {opening, last} - {*models}, start),
        evidence=_retrieved(calls, last),
        messages=(*([] if system_in(turn.asked) else system_in(prompt)), *leading_to(turn.asked), *used),
        metadata={},
        log_key=origin,
    )
    return Entry(opening.place, readable(turn.asked[at].text), settled(trial, said), spoken(turn.asked[:at]))


def _own(call: Call) -> Iterator[Call]:
    """The call and those under it, without what happened inside a tool or an aside."""
    if call.kind not in ("aside", "apart") and not (call.kind == "tool" and call.name in ANSWER_TOOLS):
        yield call
        for child in call.children if call.kind not in ("tool", "retriever") else ():
            yield from _own(child)


def _writer(models: Sequence[Call], answer: str) -> Call | None:
    """The model whose reply has the answer's start, since a grader may be called after it."""
    start = re.findall(r"\w+", answer)[:8]
    wrote = [call for call in models if start and all(word in as_text(call.outputs) for word in start)]
    return (wrote or models)[-1] if models else None


def _latency(calls: Sequence[Call]) -> float | None:
    """The sum of the traces' durations. The time between two of them was spent waiting for a person."""
    traces = [[call for call in calls if call.trace == trace] for trace in {call.trace for call in calls}]
    if not all(call.start and call.end and call.start <= call.end for call in calls):
        return None
    return round(sum(max(call.end or 0 for call in each) - (each[0].start or 0) for each in traces), 6)


def _result(call: Call) -> object:
    with suppress(Unread):
        if found := messages_in(call.outputs):
            return found[-1] if call.kind == "model" else found[-1].text
    return call.outputs


def _exchange(call: Call) -> tuple[Message, Message]:
    """A tool's call and its result, as messages."""
    arguments = call.inputs if isinstance(call.inputs, dict) else {"input": call.inputs}
    result = shorten(call.failure or as_text(_result(call)))
    asked = Message("assistant", "", (ToolCall(call.id, call.name, arguments),))
    return asked, Message("tool", result, call_id=call.id, failed=bool(call.failure))


def _retrieved(calls: Sequence[Call], last: Call) -> tuple[Retrieved, ...]:
    found = [
        Retrieved(as_text(first(call.inputs, "query", "input") or call.inputs), passages)
        for call in calls
        if call.kind == "retriever"
        and (passages := passages_in(first(call.outputs, "documents", "output") or call.outputs))
    ]
    given = next(filter(None, (passages_in(dig(last.outputs, key)) for key in DOCUMENTS)), ())
    return tuple(found) or ((Retrieved("", given),) if given else ())


def _steps(call: Call, whole: bool = False) -> list[str]:
    """The outermost tools and retrievers that worked, and the nodes and helper agents that called none."""
    if call.kind in ("tool", "retriever"):
        return [] if call.error or call.name in ANSWER_TOOLS else [call.name]
    inner = [name for child in call.children if call.kind not in ("aside", "apart") for name in _steps(child)]
    failed = call.error or any(each.error for each in call.walk() if each.kind == "tool")
    return inner or ([call.name] if call.kind in ("step", "agent") and not (whole or failed) else [])


def _spans(calls: Sequence[Call], whole: set[Call], began: float | None) -> tuple[Span, ...]:
    """The calls as a trial's spans, without a framework's plumbing, those in `whole`, or any with no times."""
    spans: list[Span] = []
    nearest: dict[str, int | None] = {}
    for call in calls:
        parent = nearest[call.id] = nearest.get(call.parent)
        hidden = call.twin or call in whole or call.name in ANSWER_TOOLS
        if hidden or call.kind not in _SHOWN or not call.start or not call.end:
            continue
        nearest[call.id] = len(spans) + 1
        given = call.inputs if call.kind == "tool" else shorten(as_text(call.inputs))
        with suppress(Unread):
            given = (messages_in(call.inputs, "user") if call.kind == "model" else []) or given
        spans.append(
            Span(
                len(spans) + 1,
                parent,
                _SHOWN[call.kind],
                (call.model if call.kind == "model" else "") or call.name,
                round(max(0.0, call.start - (began or call.start)), 6),
                round(max(0.0, call.end - call.start), 6),
                given=map_texts(given, shorten),
                returned=map_texts(_result(call), shorten),
                error=shorten(call.failure),
                usage=call.usage if call.kind == "model" else Usage(),
            )
        )
    return tuple(spans)
