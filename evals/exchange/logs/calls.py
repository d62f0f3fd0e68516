"""The common form of a trace's calls, and the grouping of traces into user requests."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from bakeoff.agents.runtime.spans import Usage
from bakeoff.evals.exchange.logs.decoding import dig, parsed
from bakeoff.evals.exchange.logs.entries import Unread, tokens
from bakeoff.evals.exchange.logs.messages import messages_in
from bakeoff.evals.exchange.logs.payloads import answer_in, asked_in, question_in

# A step is a graph's node. An aside, such as a guardrail, is paid for but was not asked the user's question.
# A call that is apart, such as an evaluator, counts for nothing.
Kind = Literal["agent", "step", "model", "tool", "retriever", "aside", "apart", "other"]
# LangGraph raises these to steer a graph. Nothing has failed.
_STEERING = ("GraphInterrupt", "NodeInterrupt", "ParentCommand")


@dataclass(eq=False)
class Call:
    """A run, a span or an observation. Its fields are stored, as JSON."""

    place: str
    trace: str
    id: str
    parent: str
    kind: Kind
    name: str
    start: float | None
    end: float | None
    # None where it was not recorded.
    inputs: Any
    outputs: Any
    error: str = ""
    model: str = ""
    input_tokens: Any = None
    output_tokens: Any = None
    cost_usd: float | None = None
    thread: str = ""
    # The instrumentation that recorded it.
    source: str = ""
    # Fields of the trial that this call names, such as its architecture.
    given: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.children: list[Call] = []
        # Another record of the same model call, which is counted in its place.
        self.twin: Call | None = None

    @property
    def usage(self) -> Usage:
        return tokens(self.input_tokens, self.output_tokens)

    @property
    def failure(self) -> str:
        return "" if any(name in self.error[:100] for name in _STEERING) else self.error

    @property
    def paused(self) -> bool:
        return bool(dig(self.outputs, "__interrupt__")) or ("Interrupt" in self.error and not self.failure)

    def holds(self, other: "Call") -> bool:
        """Whether the other began and ended while this one ran."""
        return bool(self.start and self.end and other.start and other.end) and (
            (self.start or 0) <= (other.start or 0) and (other.end or 0) <= (self.end or 0)
        )

    def walk(self) -> Iterator["Call"]:
        if self.kind != "apart":
            yield self
            for child in self.children:
                yield from child.walk()


@dataclass
class Request:
    """The outermost calls of a trace, and then those of each trace that resumed it."""

    parts: list[list[Call]]
    # The ids of those traces, and of any that only record the same calls a second time.
    traces: list[str]


def in_order(call: Call) -> tuple[float, float, str]:
    return call.start or 0, -(call.end or 0), call.id


def requests_in(calls: Iterable[Call]) -> list[Request]:
    """Link calls, given in any order, into trees, and group the trees into requests, oldest first."""
    known = {(call.trace, call.id): call for call in sorted(calls, key=in_order)}
    roots = defaultdict[str, list[Call]](list)
    for call in known.values():
        parent = known.get((call.trace, call.parent), call)
        (roots[call.trace] if parent is call else parent.children).append(call)
    _find_twins([call for call in known.values() if call.kind == "model"])
    requests: dict[str, Request] = {}
    latest: dict[str, Request] = {}
    for trace, outermost in roots.items():
        inside = [call for root in outermost for call in root.walk()]
        models = [call for call in inside if call.kind == "model"]
        twins = {call.twin.trace for call in models if call.twin} - {trace}
        if twins and all(call.twin for call in models) and min(twins) in requests:
            request = requests[min(twins)]
        else:
            thread = next((call.thread for call in inside if call.thread), "") or _topic(outermost[0])
            request = latest.get(thread) or Request([], [])
            if not (request.parts and resumes(outermost[0]) and _is_waiting(request.parts[-1])):
                request = Request([], [])
            request.parts.append(outermost)
            latest[thread] = request
        request.traces.append(trace)
        requests[trace] = request
    return [request for trace, request in requests.items() if request.traces[0] == trace]


def resumes(root: Call, *, surely: bool = False) -> bool:
    """Whether a trace resumes an interrupted graph: with a Command or, unless `surely`, with no input."""
    given = parsed(root.inputs.get("input", root.inputs)) if isinstance(root.inputs, dict) else root.inputs
    return dig(given, "resume") is not None or not (surely or given)


def _is_waiting(roots: Sequence[Call]) -> bool:
    with suppress(Unread, ValueError):
        return any(call.paused for root in roots for call in root.walk()) or (
            bool(dig(roots[-1].outputs, "messages")) and answer_in(roots[-1].outputs) is None
        )
    return False


def _topic(root: Call) -> str:
    """A stand-in for a missing thread id: the question in the graph's state, or else the trace's id."""
    with suppress(Unread):
        if isinstance(root.outputs, dict) and root.kind == "agent":
            return question_in(asked_in(root.outputs))
    return root.trace


def _find_twins(models: Sequence[Call]) -> None:
    """Set `twin` on each second record of a model call, whether it is nested or from another instrumentation."""
    for outer in reversed(models):
        inner = [it for it in outer.walk() if it.kind == "model" and it is not outer and not it.twin]
        if inner and (not outer.usage.counted or all(call.usage.counted for call in inner)):
            outer.twin = inner[-1]
            inner[-1].model = inner[-1].model or outer.model
            inner[-1].cost_usd = inner[-1].cost_usd or (outer.cost_usd if len(inner) == 1 else None)
        else:
            for call in inner:
                call.twin = outer
    if len({call.source for call in models}) < 2:
        return
    running = defaultdict[object, list[Call]](list)
    for call in [call for call in models if not call.twin]:
        with suppress(Unread):
            said = tuple((each.text, *(it.name for it in each.calls)) for each in messages_in(call.outputs))
            running[said] = [each for each in running[said] if (each.end or 0) >= (call.start or 0)]
            call.twin = next((each for each in running[said] if _same_call(each, call)), None)
            if not call.twin:
                running[said].append(call)
            elif not call.twin.usage.counted:
                call.twin.input_tokens, call.twin.output_tokens = call.input_tokens, call.output_tokens


def _same_call(outer: Call, inner: Call) -> bool:
    if outer.source == inner.source or not outer.holds(inner):
        return False
    if outer.usage.counted and inner.usage.counted:
        return outer.usage == inner.usage
    return question_in(asked_in(outer.inputs)) == question_in(asked_in(inner.inputs))
