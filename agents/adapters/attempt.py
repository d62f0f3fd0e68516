"""An agent's turns in one trial, each within its budget and deadline, and the record that they leave."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import is_dataclass
from time import perf_counter
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage, convert_to_messages

from bakeoff.agents.adapters.hosts import CustomAgent
from bakeoff.agents.models.failures import service_failure
from bakeoff.agents.models.replies import after_thinking, is_written_call
from bakeoff.agents.processes.loading import own_traceback
from bakeoff.agents.runtime.agent import Agent, Reply
from bakeoff.agents.runtime.clock import Clock, within
from bakeoff.agents.runtime.errors import LimitReached, MalformedToolCall, OutOfRoom, Refused, TrialEnded
from bakeoff.agents.runtime.events import CutOff, OwnAgent
from bakeoff.agents.runtime.recording import MAX_VALUE, Recorder
from bakeoff.agents.runtime.reply_facts import refusal_of, was_cut_off
from bakeoff.agents.runtime.tracing import Tracer
from bakeoff.agents.runtime.values import Json, Message, as_text

# Where stalls may account for more than both of these, the latency is unknown.
UNSURE_S = 1.0
UNSURE_SHARE = 0.25
# In characters. A longer answer ends the trial, since scoring a part of it could flatter it.
MAX_ANSWER = MAX_VALUE


class Attempt:
    """An agent's side of one trial. Call `turn` for each user message while `ending` is None, and then `record`."""

    def __init__(self, agent: Agent, tracer: Tracer, deadline_s: float, tool_names: Collection[str]) -> None:
        self._agent = agent
        self._tracer = tracer
        self._context = tracer.context
        self._deadline_s = deadline_s
        self._tool_names = tool_names
        self.transcript: list[BaseMessage] = convert_to_messages(self._context.history)
        self.ending: TrialEnded | None = None
        self._answer = ""
        self._output: Json = None
        self._latencies: list[float] = []
        self._wall_s = 0.0
        self._ended = perf_counter()

    def carry_on(self, messages: Sequence[Message]) -> None:
        """Start from an earlier trial's record, with its tool calls, in place of the case's history."""
        spoken = [each for each in messages if each.role != "tool" and not each.calls]
        self._context.history = [(each.role, each.text) for each in spoken]
        self.transcript = list(map(_revived, messages))

    async def turn(self, message: HumanMessage) -> None:
        context = self._context
        began = perf_counter()
        if self._latencies:
            context.history = [*context.history, ("user", context.question), ("assistant", self._answer)]
            context.turn += 1
            context.calls_in_earlier_turns = context.calls
            context.clock.leave_out(self._ended, began)
        else:
            context.clock = Clock()
            began = context.clock.origin
        context.question = str(message.text)
        self.transcript.append(message)
        try:
            with self._tracer.active():
                # Copies, because a graph gives ids to the messages that it is handed, and an agent may edit them.
                work = self._agent.reply([each.model_copy() for each in self.transcript])
                reply = await within(self._deadline_s, context.clock, work, "The agent")
            self._answer = _final_answer(reply, self._tracer, self._tool_names)
            self._output = reply.output
            self.transcript += _exchange(reply, self._answer, self._tracer)
        except Exception as error:
            known = error if isinstance(error, TrialEnded) else service_failure(error)
            self.ending = known or TrialEnded(own_traceback(error))
            self.transcript += _traced_calls(self._tracer)
        self.ending = context.outage or self.ending
        self._ended = perf_counter()
        self._wall_s += self._ended - began
        self._latencies.append(context.clock.at(self._ended) - sum(self._latencies))

    def record(self, clean: Callable[[str], str]) -> dict[str, Any]:
        """The fields of a Trial that say what the agent did. `clean` takes keys out of text."""
        context, ending, recorder = self._context, self.ending, Recorder(clean, self._context.files)
        cut_off = list(map(was_cut_off, self._tracer.replies()))
        if any(cut_off):
            context.record(CutOff(sum(cut_off), cut_off[-1]))
        if isinstance(self._agent, CustomAgent):
            context.record(_reach_of(self._agent.nodes, self._tracer, set(self._tool_names)))
        latency = sum(self._latencies)
        known = self._latencies and context.clock.unsure_s <= max(UNSURE_S, UNSURE_SHARE * latency)
        return {
            "status": ending.status if ending else "ok",
            "cause": ending.cause if ending else "",
            "error": recorder.value(str(ending or "")),
            "answer": "" if ending else clean(self._answer),
            "structured": None if ending else recorder.plain(self._output, 2 * MAX_ANSWER),
            "messages": tuple(map(recorder.message, self.transcript)),
            "latency_s": round(latency, 6) if known else None,
            "turn_latencies_s": tuple(round(each, 6) for each in self._latencies) if known else (),
            "wait_s": round(max(0.0, self._wall_s - latency), 6),
            "spans": self._tracer.spans(self._ended, recorder),
            "evidence": _cleaned(tuple(context.evidence), clean),
        }


def _revived(message: Message) -> BaseMessage:
    """A stored message as LangChain's."""
    if message.role in ("user", "system"):
        return HumanMessage(message.text)
    if message.role == "tool":
        status = "error" if message.failed else "success"
        return ToolMessage(message.text, tool_call_id=message.call_id, status=status)
    calls = [
        {"id": call.id, "name": call.name, "args": call.arguments if isinstance(call.arguments, dict) else {}}
        for call in message.calls
    ]
    return AIMessage(message.text, tool_calls=calls)


def _exchange(reply: Reply, answer: str, tracer: Tracer) -> list[BaseMessage]:
    """What a turn adds to the transcript: tool calls, their results, and the answer. Drafts are left out."""
    asked = [each for each in reply.messages if isinstance(each, AIMessage) and each.tool_calls]
    results = [each for each in reply.messages if isinstance(each, ToolMessage)]
    ids = [call["id"] for each in asked for call in (*each.tool_calls, *each.invalid_tool_calls)]
    # Providers refuse a transcript in which a call lacks its result.
    if results and set(ids) == {each.tool_call_id for each in results}:
        kept = set(map(id, (*asked, *results)))
        return [*(each for each in reply.messages if id(each) in kept), AIMessage(answer)]
    return [*_traced_calls(tracer), AIMessage(answer)]


def _traced_calls(tracer: Tracer) -> Iterator[BaseMessage]:
    for name, given, output, error in tracer.tool_calls():
        id = f"call_{uuid4().hex[:24]}"
        arguments = given if isinstance(given, dict) else {"input": given}
        yield AIMessage("", tool_calls=[{"id": id, "name": name, "args": arguments}])
        result = error or as_text(Recorder().plain(output))
        yield ToolMessage(result, tool_call_id=id, name=name, status="error" if error else "success")


def _reach_of(nodes: Collection[str], tracer: Tracer, of_suite: set[str]) -> OwnAgent:
    tools = tracer.tools_in_reach()
    own = (tools - of_suite) | {node for node in nodes if not node.startswith("__")}
    return OwnAgent(tuple(sorted(tools & of_suite)), tuple(sorted(own)))


def _cleaned(value: Any, clean: Callable[[str], str]) -> Any:
    if isinstance(value, tuple):
        return tuple(_cleaned(item, clean) for item in value)
    if is_dataclass(value) and not isinstance(value, type):
        return type(value)(*_cleaned(tuple(vars(value).values()), clean))
    return clean(value) if isinstance(value, str) else value


def _final_answer(reply: Reply, tracer: Tracer, tool_names: Collection[str]) -> str:
    if len(reply.text) > MAX_ANSWER:
        raise LimitReached(f"The answer has {len(reply.text):,} characters, and the limit is {MAX_ANSWER:,}.")
    answer = after_thinking(reply.text)
    if not answer:
        raise _why_no_answer(reply, tracer.replies())
    if not reply.from_tool and is_written_call(answer, tool_names):
        raise MalformedToolCall(
            f"The model wrote a tool call as plain text, which is not an answer: {answer[:300]}"
        )
    return answer


def _why_no_answer(reply: Reply, replies: list[AIMessage]) -> TrialEnded:
    if replies and (refusal := refusal_of(replies[-1])):
        return Refused(f"The model refused to answer: {refusal[:300]}")
    if replies and was_cut_off(replies[-1]):
        return OutOfRoom(
            "The agent gave no answer, since the model's reply was cut off. Raise the output cap."
        )
    return TrialEnded(f"The agent gave no answer. {reply.why_empty}".strip())
