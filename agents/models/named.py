"""A named endpoint: one of the providers, pointed at the user's own server with its own key."""

from pathlib import Path
from typing import TYPE_CHECKING

from bakeoff.agents.models.access import Access, Server
from bakeoff.agents.models.provider import Provider
from bakeoff.agents.models.spec import CallSettings
from bakeoff.agents.runtime.progress import Progress

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings

    from bakeoff.agents.models.chat import Connection


class Named(Provider):
    def __init__(self, name: str, server: Server, provider: Provider) -> None:
        self.title = name
        self._server = server
        self._provider = provider

    def _own(self, access: Access) -> Access:
        """Only this server's address and key, so that no other key can be sent to it."""
        server = self._server
        prefix = self._server.provider.upper()
        # Fireworks' client will not go without a key, even to a server that wants none.
        keyless = "none" if server.provider == "fireworks" else ""
        return Access(
            {
                "OLLAMA_HOST" if server.provider == "ollama" else f"{prefix}_BASE_URL": server.base_url,
                "OLLAMA_NUM_PARALLEL": str(server.slots or 1),
                f"{prefix}_API_KEY": access.key(server.api_key_env) if server.api_key_env else keyless,
            }
        )

    def endpoint(self, access: Access) -> tuple[str, int | None]:
        address, slots = self._provider.endpoint(self._own(access))
        return address, self._server.slots or slots

    def list_models(self, access: Access) -> list[str]:
        return self._provider.list_models(self._own(access))

    def check(self, name: str, access: Access, needs_tools: bool) -> None:
        self._provider.check(name, self._own(access), needs_tools)

    def connect(
        self, name: str, settings: CallSettings, access: Access, home: Path, progress: Progress
    ) -> "Connection":
        return self._provider.connect(name, settings, self._own(access), home, progress)

    def embeddings(self, name: str, access: Access) -> "Embeddings":
        return self._provider.embeddings(name, self._own(access))
