"""Put one question to an agent, within its budget and deadline, and say how that ended."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, is_dataclass
from time import perf_counter
from typing import Any

from langchain_core.messages import AIMessage, convert_to_messages

from bakeoff.agents.adapters.graph import GraphAgent
from bakeoff.agents.adapters.isolated import IsolatedAgent
from bakeoff.agents.adapters.user_code import own_traceback
from bakeoff.agents.models.failures import service_failure
from bakeoff.agents.models.replies import after_thinking
from bakeoff.agents.runtime.agent import Agent, Reply
from bakeoff.agents.runtime.clock import Clock, within
from bakeoff.agents.runtime.errors import MalformedToolCall, OutOfRoom, Refused, TrialEnded
from bakeoff.agents.runtime.events import CutOff, Event, OwnAgent
from bakeoff.agents.runtime.reply_facts import refusal_of, was_cut_off
from bakeoff.agents.runtime.spans import Span
from bakeoff.agents.runtime.tracing import Tracer

# Where stalls may account for more than both of these, the latency is unknown.
UNSURE_S = 1.0
UNSURE_SHARE = 0.25


@dataclass(frozen=True)
class Attempt:
    status: str
    answer: str
    error: str
    latency_s: float | None
    wait_s: float
    spans: tuple[Span, ...]
    evidence: tuple[Event, ...]
    cause: str


async def attempt(
    agent: Agent,
    tracer: Tracer,
    *,
    deadline_s: float,
    tool_names: Collection[str],
    clean: Callable[[str], str],
) -> Attempt:
    context = tracer.context
    context.clock = Clock()
    ending: TrialEnded | None = None
    answer = ""
    try:
        answer = _final_answer(await _run(agent, tracer, deadline_s), tracer, tool_names)
    except TrialEnded as error:
        ending = error
    except Exception as crash:
        ending = service_failure(crash) or TrialEnded(own_traceback(crash))
    ending = context.outage or ending
    ended = perf_counter()
    latency = context.clock.at(ended)
    cut_off = list(map(was_cut_off, tracer.replies()))
    if any(cut_off):
        context.record(CutOff(sum(cut_off), cut_off[-1]))
    if isinstance(agent, IsolatedAgent):
        context.record(_reach_of(agent.agent, tracer, set(tool_names)))
    spoilt = context.clock.unsure_s > max(UNSURE_S, UNSURE_SHARE * latency)
    return Attempt(
        status=ending.status if ending else "ok",
        answer="" if ending else clean(answer),
        error=clean(str(ending or "")),
        latency_s=None if spoilt else round(latency, 6),
        wait_s=round(max(0.0, ended - context.clock.origin - latency), 6),
        spans=tracer.spans(ended, clean),
        evidence=_cleaned(tuple(context.evidence), clean),
        cause=ending.cause if ending else "",
    )


def _reach_of(agent: Agent, tracer: Tracer, of_suite: set[str]) -> OwnAgent:
    tools = tracer.tools_in_reach()
    nodes = agent.graph.nodes if isinstance(agent, GraphAgent) else ()
    own = (tools - of_suite) | {node for node in nodes if not node.startswith("__")}
    return OwnAgent(tuple(sorted(tools & of_suite)), tuple(sorted(own)))


def _cleaned(value: Any, clean: Callable[[str], str]) -> Any:
    if isinstance(value, tuple):
        return tuple(_cleaned(item, clean) for item in value)
    if is_dataclass(value) and not isinstance(value, type):
        return type(value)(*_cleaned(tuple(vars(value).values()), clean))
    return clean(value) if isinstance(value, str) else value


async def _run(agent: Agent, tracer: Tracer, deadline_s: float) -> Reply:
    context = tracer.context
    messages = convert_to_messages([*context.history, context.question])
    with tracer.active():
        return await within(deadline_s, context.clock, agent.reply(messages), "The agent")


def _final_answer(reply: Reply, tracer: Tracer, tool_names: Collection[str]) -> str:
    answer = after_thinking(reply.text)
    if not answer:
        raise _why_no_answer(reply, tracer.replies())
    if not reply.from_tool and _is_written_call(answer, tool_names):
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


def _is_written_call(answer: str, tool_names: Collection[str]) -> bool:
    if re.search(r"<tool_call>|<function=|\[TOOL_CALLS\]|<\|python_tag\|>", answer):
        return True
    names = "|".join(map(re.escape, tool_names))
    as_json = rf"""["'](?:name|tool|function|action)["']\s*:\s*["'](?:{names})["']"""
    as_code = rf"^(?:```\w*\s*|Action:\s*)?[`\[]?(?:{names})(?!\(\)`? \w)(?:\s*[({{]|$)"
    # Once a reply has defined a function it is a program, and a call in it is the program's own.
    opening = re.split(r"^(?:def|class) \w+[(:]", answer, maxsplit=1, flags=re.MULTILINE)[0]
    return bool(names and (re.search(as_json, answer) or re.search(as_code, opening, re.MULTILINE)))
