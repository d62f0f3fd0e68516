"""The turn loop: the environment's user speaks and the agent replies, until the user ends it or the agent fails."""

import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

from langchain_core.messages import HumanMessage

from bakeoff.agents.adapters.attempt import Attempt
from bakeoff.agents.adapters.hosts import Build
from bakeoff.agents.processes.loading import own_traceback
from bakeoff.agents.runtime.attachments import user_message
from bakeoff.agents.runtime.context import TrialContext
from bakeoff.agents.runtime.errors import InputError, LimitReached, ProviderError
from bakeoff.agents.runtime.events import Handed
from bakeoff.agents.runtime.tracing import Tracer
from bakeoff.agents.runtime.values import Json
from bakeoff.evals.records.trial import Trial
from bakeoff.evals.tasks.environment import Environment
from bakeoff.evals.trial.spec import TrialSpec

T = TypeVar("T")


class EnvironmentFailed(ProviderError):
    """The environment failed. It is not the agent's fault, so the trial is missing and can be retried."""


@asynccontextmanager
async def opened(environment: Environment) -> AsyncIterator[Environment]:
    """Set it up, and tear it down however the block ends."""
    try:
        await _apart(environment.set_up())
        yield environment
    except BaseException:
        # What went wrong first, or the order to stop, must not be hidden by a failure to tidy up.
        with suppress(ProviderError):
            await _apart(environment.tear_down())
        raise
    await _apart(environment.tear_down())


async def run_turns(
    spec: TrialSpec, environment: Environment, build: Build, tracer: Tracer, clean: Callable[[str], str]
) -> Trial:
    """Run a conversation, and return its trial with no costs or scores yet. `clean` takes keys out of text."""
    key = (*spec.cell.key, spec.case.id, spec.replicate)
    started_at = time.time()
    attempt: Attempt | None = None
    state: Json = None
    try:
        async with opened(environment):
            tools = environment.tools
            attempt = Attempt(await build(tools), tracer, spec.deadline_s, [tool.name for tool in tools])
            if spec.earlier and spec.earlier.state is not None:
                await _apart(environment.restore(spec.earlier.state))
                attempt.carry_on(spec.earlier.messages)
            started_at = time.time()
            await _converse(spec, environment, attempt, tracer.context)
            state = await _apart(_state_of(environment, clean))
    except ProviderError as failure:
        tracer.context.fail(failure)
        if not attempt:
            return Trial(*key, status=failure.status, error=clean(str(failure)), started_at=started_at)
        # An agent that has failed is not excused by what it left behind.
        attempt.ending = attempt.ending or failure
    assert attempt
    return Trial(*key, **attempt.record(clean), state=state, started_at=started_at)


async def _converse(
    spec: TrialSpec, environment: Environment, attempt: Attempt, context: TrialContext
) -> None:
    while not attempt.ending and (
        message := await _apart(environment.next_message(tuple(attempt.transcript)))
    ):
        if environment.turns == spec.max_turns:
            attempt.ending = LimitReached(f"The conversation had not ended after {spec.max_turns} turns.")
            return
        if spec.handed and not environment.turns:
            texts = [passage.text for passage in spec.handed]
            message = HumanMessage("\n\n".join([*texts, f"Question: {message.text}"]))
            context.record(Handed(tuple(passage.source for passage in spec.handed)))
        if context.files and not environment.turns:
            message = user_message(message.text, context.files)
        await attempt.turn(message)
        environment.turns += 1
    if not environment.turns:
        raise EnvironmentFailed("The user ended the conversation before the agent's first turn.")


async def _state_of(environment: Environment, clean: Callable[[str], str]) -> Json:
    """A copy of the environment's state, without keys. Tearing down cannot change it."""
    return json.loads(clean(json.dumps(await environment.snapshot(), ensure_ascii=False)))


async def _apart(work: Awaitable[T]) -> T:
    """Run a step of the environment in a context of its own, where its model calls are not the agent's."""
    try:
        with TrialContext().active():
            return await work
    except (ProviderError, InputError):
        raise
    except Exception as error:
        raise EnvironmentFailed(f"The environment failed:\n{own_traceback(error)}") from None
