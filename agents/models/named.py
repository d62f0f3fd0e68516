"""A named endpoint: one of the providers, pointed at the user's own server with its own key."""

from pathlib import Path
from typing import TYPE_CHECKING

from bakeoff.agents.models.credentials import VARIABLE, Credentials, Server
from bakeoff.agents.models.provider import Connection, Provider
from bakeoff.agents.models.spec import CallSettings, ModelRef
from bakeoff.agents.runtime.progress import Progress

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings


class Named(Provider):
    def __init__(self, name: str, server: Server, provider: Provider) -> None:
        self.title = name
        self._server = server
        self._provider = provider
        self.efforts = provider.efforts
        self.takes = provider.takes
        self._address = Credentials({provider.address_name: server.base_url})

    def _own(self, credentials: Credentials) -> Credentials:
        """Credentials with only this server's address and secrets, so that no other key can be sent to it."""
        server = self._server
        # Its address is in the settings, so no .env decides where these go.
        secrets = {variable: Credentials(credentials.values).key(variable) for variable in server.variables}
        # The other clients will not go without a key, even to a server that wants none.
        keyless = "" if server.provider in ("openai", "ollama") else "none"
        values = {
            # No provider reads these names. They are here to be cleaned from errors.
            **{f"secret {variable}": secret for variable, secret in secrets.items()},
            self._provider.address_name: server.base_url,
            self._provider.key_name: secrets.get(server.api_key_env, keyless),
            "OLLAMA_NUM_PARALLEL": str(server.slots or 1),
        }
        headers = {
            name.title(): VARIABLE.sub(lambda found: secrets[found[1]], value)
            for name, value in server.headers.items()
        }
        return Credentials(values, headers=headers, extra_body=server.extra_body)

    def endpoint(self, credentials: Credentials) -> tuple[str, int | None]:
        address, slots = self._provider.endpoint(self._own(credentials))
        return address, self._server.slots or slots

    def objection(self, spec: ModelRef, settings: CallSettings) -> str:
        return self._provider.objection(spec, settings)

    def usual_cap(self, name: str, settings: CallSettings, credentials: Credentials) -> int:
        return self._provider.usual_cap(name, settings, self._address)

    def is_free(self, name: str, credentials: Credentials) -> bool:
        return self._provider.is_free(name, self._address)

    def prefers_own_temperature(self, name: str) -> bool:
        return self._provider.prefers_own_temperature(name)

    def list_models(self, credentials: Credentials) -> list[str]:
        return self._provider.list_models(self._own(credentials))

    def check(self, name: str, settings: CallSettings, credentials: Credentials, needs_tools: bool) -> None:
        self._provider.check(name, settings, self._own(credentials), needs_tools)

    def check_files(self, name: str, media_type: str, credentials: Credentials) -> None:
        self._provider.check_files(name, media_type, self._own(credentials))

    def connect(
        self, name: str, settings: CallSettings, credentials: Credentials, home: Path, progress: Progress
    ) -> Connection:
        connection = self._provider.connect(name, settings, self._own(credentials), home, progress)
        added = {"headers": sorted(self._server.headers), "extra_body": self._server.extra_body}
        connection.sent.update({what: value for what, value in added.items() if value})
        return connection

    def embeddings(self, name: str, credentials: Credentials) -> "Embeddings":
        return self._provider.embeddings(name, self._own(credentials))
