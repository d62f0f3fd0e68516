"""What experiments in one process share, and what each job opens for itself."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

from bakeoff.agents.models.billing import Ledger, Role
from bakeoff.agents.models.chat import ChatModel
from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.models.endpoint import Endpoint, Service
from bakeoff.agents.models.providers import check_settings, provider_of, settings_for
from bakeoff.agents.models.spec import CallSettings, ModelRef
from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.agents.runtime.progress import Progress, silent

T = TypeVar("T")


class Once:
    """Does keyed work once, however many ask at a time. A failure is not remembered."""

    def __init__(self) -> None:
        self._results: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, asyncio.Lock] = {}

    async def __call__(self, key: Hashable, make: Callable[[], Awaitable[T]]) -> T:
        async with self._locks.setdefault(key, asyncio.Lock()):
            if key not in self._results:
                self._results[key] = await make()
        result: T = self._results[key]
        return result


@dataclass(frozen=True)
class Shared:
    """The endpoints, embedders and indexes that all experiments on one event loop share."""

    home: Path
    endpoints: dict[str, Endpoint] = field(default_factory=dict)
    once: Once = field(default_factory=Once)


@dataclass(frozen=True)
class Resources:
    """Opens one job's models and services, with its credentials and its ledger."""

    shared: Shared
    credentials: Credentials
    settings: CallSettings = field(default_factory=CallSettings)
    progress: Progress = silent
    once: Once = field(default_factory=Once)
    closers: list[Callable[[], Awaitable[None]]] = field(default_factory=list)
    waits: dict[object, str] = field(default_factory=dict)
    ledger: Ledger | None = None
    # Whether its models' calls may be replayed.
    cached: bool = False

    def service(self, title: str, address: str, slots: int | None = None) -> Service:
        endpoint = self.shared.endpoints.setdefault(address, Endpoint(slots))
        return Service(title, endpoint, self.settings, self.credentials, self.waits, self.ledger)

    def service_of(self, spec: ModelRef) -> Service:
        provider = provider_of(spec, self.credentials)
        return self.service(provider.title, *provider.endpoint(self.credentials))

    def address_of(self, name: str) -> str:
        return self.credentials.clean(
            provider_of(ModelRef.stored(name), self.credentials).endpoint(self.credentials)[0]
        )

    async def model(self, name: str, settings: CallSettings | None = None, role: Role = "agent") -> ChatModel:
        spec = ModelRef.parse(name)
        chosen = settings_for(spec, settings or self.settings, self.credentials)
        provider = provider_of(spec, self.credentials)
        by_user = "temperature" in spec.own or (role == "agent" and chosen.temperature_chosen)
        if not by_user and provider.prefers_own_temperature(spec.name):
            chosen = replace(chosen, temperature=None)
        check_settings(spec, chosen, self.credentials)

        async def connect() -> ChatModel:
            connection = await asyncio.to_thread(
                provider.connect, spec.name, chosen, self.credentials, self.shared.home, self.progress
            )
            if chosen.temperature is not None and "temperature" not in connection.sent:
                # The client knows that this model takes none.
                connection.sent["refused"] = ["temperature"]
            self.closers.append(connection.close)
            service = replace(self.service_of(spec), settings=chosen)
            check_files = cache(partial(provider.check_files, spec.name, credentials=self.credentials))
            model = ChatModel(
                label=spec,
                role=role,
                settings=chosen,
                connection=connection,
                service=service,
                check_files=check_files,
            )
            if self.cached:
                model.identity = await asyncio.to_thread(self._identity, model)
            return model

        return await self.once(("model", spec, chosen, role), connect)

    def _identity(self, model: ChatModel) -> str:
        """A fingerprint of the model and its settings. It leaves out the key, so a new one finds the same replies."""
        spec = ModelRef.stored(model.label)
        server = self.credentials.servers.get(spec.provider)
        return fingerprint(
            version("agent-bakeoff"),
            spec.plain,
            model.role,
            self.address_of(spec),
            server and server.model_dump(include={"provider", "headers", "extra_body"}),
            repr(replace(model.settings, timeout_s=None, retries=0)),
            model.connection.revision(),
        )

    async def close(self) -> None:
        for close in self.closers:
            await close()
