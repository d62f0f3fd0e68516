"""One trial's use of the gateway: its calls go to the row's model, in that trial's context."""

import asyncio
import time
from contextvars import copy_context
from uuid import uuid4

from langchain_core.messages import SystemMessage
from langchain_core.runnables.config import ensure_config, get_async_callback_manager_for_config

from bakeoff.agents.adapters.gateway.features import ask
from bakeoff.agents.adapters.gateway.protocol import (
    BAD_KEY,
    UNSUPPORTED,
    BadRequest,
    Item,
    ModelCall,
    ModelReply,
    Unsupported,
)
from bakeoff.agents.adapters.gateway.tool_spans import ToolSpans
from bakeoff.agents.adapters.gateway.transcript import Transcript
from bakeoff.agents.models.chat import ChatModel
from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.errors import LimitReached, TrialEnded
from bakeoff.agents.runtime.reply_facts import refusal_of, usage_of, was_cut_off
from bakeoff.agents.runtime.tracing import Tracer


class Session:
    """Answers one turn's requests to the gateway. Make it in the trial's context."""

    def __init__(self, model: ChatModel) -> None:
        self.model = model
        # Why the last request failed, if it did.
        self.failure: TrialEnded | None = None
        self.calls: set[asyncio.Task[ModelReply]] = set()
        self.lifetime = asyncio.create_task(asyncio.Event().wait())
        self.lifetime.add_done_callback(self._end)
        self._variables = copy_context()
        self._trial = current()
        handlers = get_async_callback_manager_for_config(ensure_config()).handlers
        tracers = (handler for handler in handlers if isinstance(handler, Tracer))
        self._spans = ToolSpans(next(tracers, Tracer(self._trial)))
        self._transcript = Transcript()
        self._conversations: dict[str, list[Item]] = {}
        self._abandoned: dict[bytes, asyncio.Task[ModelReply]] = {}
        self._over_budget: LimitReached | None = None

    async def close(self) -> None:
        if (task := asyncio.current_task()) and task.cancelling():
            self._spans.cut_short()
        self.lifetime.cancel()
        await asyncio.gather(self.lifetime, *self.calls, return_exceptions=True)

    def blame(self, told: str) -> TrialEnded | None:
        """What lies behind a crash with this traceback, if the gateway knows. Each framework has its own errors."""
        self._spans.cut_short()
        if BAD_KEY.partition(".")[2] in told:
            return TrialEnded(BAD_KEY)
        if isinstance(self.failure, Unsupported) and UNSUPPORTED not in told:
            # The agent got past that refusal, which must not excuse a crash of its own.
            return self._over_budget
        return self.failure or self._over_budget

    async def answer(self, call: ModelCall, body: bytes) -> ModelReply:
        """Ask the model. A client that times out and asks again joins its first call, which is paid for once."""
        if self.lifetime.done():
            raise BadRequest(BAD_KEY)
        task = self._abandoned.pop(body, None)
        if task is None:
            task = asyncio.create_task(self._answer(call), context=self._variables.copy())
            self.calls.add(task)
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            self._abandoned[body] = task
            raise
        self.calls.discard(task)
        if task.cancelled():
            raise BadRequest("The trial ended before the model replied.")
        return task.result()

    async def _answer(self, call: ModelCall) -> ModelReply:
        if call.previous_id and call.previous_id not in self._conversations:
            raise BadRequest("The previous_response_id is not that of a response in this trial.")
        items = [*self._conversations.get(call.previous_id or "", ()), *call.items]
        self._spans.close(call.items)
        # Bakeoff has retried already, and the agent's own retries must not start that again.
        if ending := self._trial.outage or self._over_budget:
            raise ending
        opening = [SystemMessage(call.instructions)] if call.instructions else []
        affordable = self._trial.can_afford(1)
        try:
            reply = await ask(self.model, self._transcript.messages([*opening, *items]), call)
        except LimitReached as limit:
            if not affordable:
                self._over_budget = limit
            raise
        self.failure = None
        said = self._transcript.add(reply)
        self._spans.open(said.calls, call)
        id = uuid4().hex
        self._conversations[id] = [*items, said]
        facts = (refusal_of(reply), was_cut_off(reply), usage_of(reply))
        return ModelReply(id, int(time.time()), self.model.label, said, *facts)

    def _end(self, lifetime: object) -> None:
        for task in self.calls:
            task.cancel()
        self._spans.close_the_rest()
