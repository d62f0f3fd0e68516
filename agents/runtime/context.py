"""What belongs to the trial now running. Graphs and models are shared between trials; this is not."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar
from uuid import UUID, uuid4

from bakeoff.agents.runtime.clock import Clock, Request
from bakeoff.agents.runtime.errors import LimitReached, ProviderError
from bakeoff.agents.runtime.events import Event
from bakeoff.agents.runtime.spans import Usage

T = TypeVar("T")


@dataclass
class TrialContext:
    question: str = ""
    # Earlier turns of the conversation, as (role, text) with role "user" or "assistant".
    history: Sequence[tuple[str, str]] = ()
    # The most model calls in one turn.
    max_calls: int | None = None
    prompts: Mapping[str, str] = field(default_factory=dict)
    # The case's data for an agent that asks for it, as JSON.
    inputs: Mapping[str, Any] = field(default_factory=dict)
    # What the suite says of the reply, and the JSON Schema that it must fit.
    instructions: str = ""
    reply_schema: dict[str, Any] | None = None
    # The images and PDFs that come with the question, as blocks of a message.
    files: Sequence[dict[str, Any]] = ()
    # The same in every turn of a trial, for an agent that keeps a thread of its own.
    thread_id: str = field(default_factory=lambda: uuid4().hex)
    turn: int = 1
    clock: Clock = field(default_factory=Clock)
    calls: int = 0
    calls_in_earlier_turns: int = 0
    # By LangChain run, so that the tracer can start a model's span when the service took the call.
    requests: dict[UUID, Request] = field(default_factory=dict)
    # Requests to this URL are traced and timed by the gateway. Whatever watches an agent's own requests must skip them.
    gateway_url: str | None = None
    # The address of each call to a model that a user's code made with a client of its own.
    own_calls: list[str] = field(default_factory=list)
    # What the tools saw, for scoring afterwards.
    evidence: list[Event] = field(default_factory=list)
    # What tools and adapters keep from one call or turn to the next.
    scratch: dict[str, Any] = field(default_factory=dict)
    # Kept here as well as raised, because a graph may swallow the exception.
    outage: ProviderError | None = None
    # Requests that may have been billed but gave no count of tokens: each one's model, and the most that it can use.
    uncounted: dict[object, tuple[str, Callable[[], Usage]]] = field(default_factory=dict)
    # What a user's agent says that it spent, for when its calls cannot be seen.
    reported_usage: Usage = field(default_factory=Usage)
    reported_cost_usd: float | None = None
    # While scoring: why the judge last gave no verdict.
    judge_failure: str = ""

    @property
    def asked(self) -> str:
        """The question with the turns before it, for steps that take one text and no messages."""
        earlier = "".join(f"{role}: {text}\n" for role, text in self.history)
        return f"{earlier}user: {self.question}" if earlier else self.question

    def spend_call(self) -> None:
        if not self.can_afford(1):
            raise LimitReached(f"The agent used its budget of {self.max_calls} model calls.")
        self.calls += 1

    def can_afford(self, calls: int) -> bool:
        return self.max_calls is None or self.calls - self.calls_in_earlier_turns + calls <= self.max_calls

    def uncounted_calls(self) -> list[tuple[str, Usage]]:
        return [(model, most()) for model, most in list(self.uncounted.values())]

    def fail(self, outage: ProviderError) -> ProviderError:
        """Note a service's failure, and return it to be raised. A fatal one is never hidden by a later one."""
        if not (self.outage and self.outage.fatal):
            self.outage = outage
        return outage

    def raise_if_fatal(self) -> None:
        if self.outage and self.outage.fatal:
            raise self.outage

    def record(self, event: Event) -> None:
        self.evidence.append(event)

    def record_first(self, event: Event) -> None:
        """Record it unless there is one of its kind already."""
        if not any(type(each) is type(event) for each in self.evidence):
            self.record(event)

    @contextmanager
    def active(self) -> Iterator["TrialContext"]:
        # Imported here, since it is slow to load and reading results does not need it.
        from langsmith.run_helpers import tracing_context

        token = _current.set(self)
        try:
            # LANGSMITH_TRACING in the environment would otherwise upload every prompt.
            with tracing_context(enabled=False):
                yield self
        finally:
            _current.reset(token)


_current: ContextVar[TrialContext | None] = ContextVar("trial", default=None)


def current() -> TrialContext:
    """The running trial's context; outside a trial, a blank one with no budget."""
    return _current.get() or TrialContext()


async def together(work: Iterable[Awaitable[T]]) -> list[T]:
    """Like `asyncio.gather`, but a failure cancels the rest, so no call outlives its trial."""
    tasks = [asyncio.ensure_future(item) for item in work]
    try:
        return await asyncio.gather(*tasks)
    except BaseException:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        raise
