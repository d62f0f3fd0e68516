"""Put one question to a graph, within its budget and deadline, and say how that ended."""

import asyncio
import json
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from time import perf_counter
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, ToolMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphRecursionError

from bakeoff.agents.adapters.user_code import own_traceback
from bakeoff.agents.architectures import Graph
from bakeoff.agents.models.replies import after_thinking
from bakeoff.agents.runtime.clock import Clock
from bakeoff.agents.runtime.context import TrialContext
from bakeoff.agents.runtime.errors import DeadlinePassed, LimitReached, TrialEnded
from bakeoff.agents.runtime.spans import Span
from bakeoff.agents.runtime.tracing import Tracer

# Bounds a loop that never calls a model, and so never runs out of budget.
STEPS_PER_CALL = 5


@dataclass(frozen=True)
class Attempt:
    status: str
    answer: str
    error: str
    latency_s: float
    wait_s: float
    spans: tuple[Span, ...]
    evidence: list[dict[str, Any]]


async def attempt(
    graph: Graph,
    context: TrialContext,
    tracer: Tracer,
    *,
    deadline_s: float,
    tool_names: Collection[str],
    clean: Callable[[str], str],
) -> Attempt:
    status = "ok"
    answer = ""
    error = ""
    context.clock = Clock()
    try:
        answer = _final_answer(await _run(graph, context, tracer, deadline_s), tool_names)
    except TrialEnded as ending:
        status = ending.status
        error = str(ending)
    except Exception as crash:
        status = "agent_error"
        error = own_traceback(crash)
    if context.outage:
        status = context.outage.status
        answer = ""
        error = str(context.outage)
    ended = perf_counter()
    latency = context.clock.at(ended)
    return Attempt(
        status=status,
        answer=clean(answer),
        error=clean(error),
        latency_s=round(latency, 6),
        wait_s=round(max(0.0, ended - context.clock.origin - latency), 6),
        spans=tracer.spans(ended, clean),
        evidence=json.loads(json.dumps(context.evidence), object_hook=lambda facts: _cleaned(facts, clean)),
    )


def _cleaned(facts: dict[str, Any], clean: Callable[[str], str]) -> dict[str, Any]:
    return {name: clean(fact) if isinstance(fact, str) else fact for name, fact in facts.items()}


async def _run(graph: Graph, context: TrialContext, tracer: Tracer, deadline_s: float) -> Any:
    given = {"question": context.asked, "messages": convert_to_messages([*context.history, context.question])}
    steps = STEPS_PER_CALL * (context.max_calls or 100) + 10
    thread = {"thread_id": uuid4().hex}
    config: RunnableConfig = {"callbacks": [tracer], "recursion_limit": steps, "configurable": thread}
    with context.active():
        task = asyncio.create_task(graph.ainvoke(given, config))
    try:
        while (left := deadline_s - context.clock.now()) > 0:
            if task.done():
                return task.result()
            await asyncio.wait([task], timeout=max(left, 0.02))
        raise DeadlinePassed(f"The agent overran its deadline of {deadline_s:g} s.")
    except GraphRecursionError:
        raise LimitReached(f"The graph was still looping after {steps} steps.") from None
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


def _final_answer(state: Any, tool_names: Collection[str]) -> str:
    """A graph answers in its state's `answer`, or else with its last message, which may be a tool's."""
    last = (state.get("messages") or [None])[-1]
    text = state.get("answer") or (last.text if isinstance(last, AIMessage | ToolMessage) else "")
    answer = after_thinking(str(text))
    if not answer:
        raise TrialEnded("The agent gave no answer. A thinking model may need a higher output cap.")
    if not isinstance(last, ToolMessage) and _is_written_call(answer, tool_names):
        raise TrialEnded(f"The model wrote a tool call as plain text, which is not an answer: {answer[:300]}")
    return answer


def _is_written_call(answer: str, tool_names: Collection[str]) -> bool:
    if re.search(r"<tool_call>|<function=|\[TOOL_CALLS\]|<\|python_tag\|>", answer):
        return True
    names = "|".join(map(re.escape, tool_names))
    as_json = rf"""["'](?:name|tool|function|action)["']\s*:\s*["'](?:{names})["']"""
    as_code = rf"^(?:```\w*\s*|Action:\s*)?[`\[]?(?:{names})(?:\s*[({{]|$)"
    return bool(names and re.search(f"{as_json}|{as_code}", answer, re.MULTILINE))
