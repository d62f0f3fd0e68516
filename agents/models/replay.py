"""Answer a trial's model calls from the cache where it can, and keep the replies to the others."""

import asyncio
import hashlib
import json
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.utils.function_calling import convert_to_json_schema
from pydantic import BaseModel

from bakeoff.agents.models.billing import Role
from bakeoff.agents.models.cache import Cache, Recording
from bakeoff.agents.models.endpoint import Service
from bakeoff.agents.runtime.clock import Clock
from bakeoff.agents.runtime.context import TrialContext, current

# A replay waits this long for other calls that the agent is making at the same time. With a shorter wait,
# trials would come so fast that they held each other up, which would add to their latencies.
QUIET_S = 0.15

replaying: ContextVar["Replay | None"] = ContextVar("replaying", default=None)


def request_key(
    model: str, messages: Sequence[BaseMessage], stop: list[str] | None, arguments: Mapping[str, Any]
) -> str | None:
    """A hash of what a call sends, less the ids that differ from run to run. None if it is not all data."""
    ids: dict[str | None, int] = {}

    def sent(message: BaseMessage) -> list[Any]:
        extra = {name: it for name, it in message.additional_kwargs.items() if name != "tool_calls"}
        parts = [message.type, getattr(message, "role", ""), message.name, message.content, extra]
        if isinstance(message, AIMessage):
            parts += [
                (it["name"], it["args"], ids.setdefault(it["id"], len(ids))) for it in message.tool_calls
            ]
        if isinstance(message, ToolMessage):
            parts += [message.status, ids.setdefault(message.tool_call_id, len(ids))]
        return parts

    try:
        # Only the arguments are sorted: the order of a schema's fields changes what a model writes.
        return _hash(model, list(map(sent, messages)), stop, sorted(arguments.items()))
    except (TypeError, ValueError):
        return None


def _hash(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=_as_data).encode()).hexdigest()[:32]


def _as_data(value: object) -> object:
    if isinstance(value, BaseModel):
        return value.model_dump(exclude_none=True)
    if isinstance(value, type):
        return convert_to_json_schema(value)
    if isinstance(value, bytes):
        return value.hex()
    raise TypeError(type(value))


class Replay:
    """One trial's use of the cache.

    Statistics take questions and replicates to be independent, so `scope` keeps them apart even where their
    requests are the same. Cells may share a reply, since they are compared in pairs.
    """

    def __init__(self, cache: Cache, scope: object, trial: TrialContext, clean: Callable[[str], str]) -> None:
        self.replayed = 0
        self._cache = cache
        self._scope = scope
        self._trial = trial
        self._clean = clean
        self._asked: Counter[tuple[str, str]] = Counter()
        self._used: list[tuple[Role, str]] = []
        self._sending = 0
        # When each replay under way ends, on the trial's clock.
        self._ends: list[float] = []
        self._changed = asyncio.Event()

    @contextmanager
    def active(self) -> Iterator[None]:
        token = replaying.set(self)
        try:
            yield
        finally:
            replaying.reset(token)

    async def call(
        self,
        request: str,
        role: Role,
        service: Service,
        run_id: UUID,
        ask: Callable[[], Awaitable[Recording]],
    ) -> tuple[Recording, bool]:
        """The reply, and whether it was replayed. Each repeat of a request in one trial has a reply of its own."""
        # A trial that is begun again has a new thread, and counts from the start.
        asked = self._trial.thread_id, request
        self._asked[asked] += 1
        key = _hash(self._scope, request, self._asked[asked])
        self._used.append((role, key))
        context = current()
        with context.clock.request() as timing:
            with self._counted_as_sending():
                async with self._cache.lock(key):
                    recording = self._cache.read(key)
                    if not recording or recording.seconds > service.settings.request_timeout_s:
                        recording = await ask()
                        await self._keep(key, recording)
                        return recording, False
            context.requests[run_id] = timing
            async with service.endpoint.requests:
                timing.replay()
                if role == "agent":
                    await self._pass(recording.seconds, context.clock, alone=service.endpoint.slots == 1)
        self.replayed += 1
        return recording, True

    @property
    def last_role(self) -> Role | None:
        return self._used[-1][0] if self._used else None

    def forget(self, *roles: Role) -> None:
        """Drop this trial's replies in the roles that failed it, so that another try asks again."""
        for role, key in self._used:
            if role in roles:
                self._cache.forget(key)

    async def _keep(self, key: str, recording: Recording) -> None:
        """Store a reply, unless it quotes a key or holds an object, which would not come back as it was."""
        with suppress(TypeError, ValueError):
            text = json.dumps(recording.model_dump(warnings=False), ensure_ascii=False)
            parsed = any(each.additional_kwargs.get("parsed") for each in recording.messages)
            if not parsed and self._clean(text) == text:
                await self._cache.write(key, text)

    async def _pass(self, seconds: float, clock: Clock, *, alone: bool) -> None:
        """Let a call's time pass on the clock. It is skipped once nothing that overlaps it can end sooner."""
        if alone:
            clock.skip(seconds)
            return
        self._ends.append(end := clock.now() + seconds)
        self._wake_others()
        try:
            while (left := end - clock.now()) > 0:
                try:
                    async with asyncio.timeout(min(left, QUIET_S)):
                        await self._changed.wait()
                except TimeoutError:
                    if end == min(self._ends) and not self._sending:
                        clock.skip(max(0.0, end - clock.now()))
        finally:
            self._ends.remove(end)
            self._wake_others()

    @contextmanager
    def _counted_as_sending(self) -> Iterator[None]:
        self._sending += 1
        try:
            yield
        finally:
            self._sending -= 1
            self._wake_others()

    def _wake_others(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
