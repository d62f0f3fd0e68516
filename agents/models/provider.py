"""What a provider must say about itself."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any

import httpx

from bakeoff.agents.models.access import Access
from bakeoff.agents.models.failures import from_exception
from bakeoff.agents.models.spec import CallSettings
from bakeoff.agents.runtime.errors import ProviderError
from bakeoff.agents.runtime.progress import Progress

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings

    from bakeoff.agents.models.chat import Connection

# Local servers share one set of cores, so they share one endpoint and take turns.
THIS_MACHINE = "this machine"
LISTING_TIMEOUT_S = 5


class Provider(ABC):
    """Clients are imported inside `connect`: each takes a second, and most runs need only one."""

    title: str

    @abstractmethod
    def endpoint(self, access: Access) -> tuple[str, int | None]:
        """The server's name, and how many requests it works on at once if that is limited."""

    @abstractmethod
    def list_models(self, access: Access) -> list[str]: ...

    @abstractmethod
    def connect(
        self, name: str, settings: CallSettings, access: Access, home: Path, progress: Progress
    ) -> "Connection":
        """May block, to download or load the model."""

    def embeddings(self, name: str, access: Access) -> "Embeddings":
        raise ProviderError(f"{self.title} cannot embed. Use local, ollama:NAME or openai:NAME.", fatal=True)

    def check(self, name: str, access: Access, needs_tools: bool) -> None:
        """Raise a ProviderError that names the fix if a run on this model cannot work."""
        try:
            self.list_models(access)
        except ListingUnavailable:
            return

    def fetch(self, url: str, access: Access, method: str = "GET", **request: Any) -> dict[str, Any]:
        try:
            response = httpx.request(
                method, url, timeout=LISTING_TIMEOUT_S, trust_env=not is_loopback(url), **request
            )
            return dict(response.raise_for_status().json())
        except Exception as error:
            message = access.clean(str(from_exception(f"{self.title} at {_origin(url)}", error)))[:600]
            answered = isinstance(error, httpx.HTTPStatusError) and error.response.status_code != 401
            raise (ListingUnavailable if answered else ProviderError)(message, fatal=True) from None


class ListingUnavailable(ProviderError):
    """The server is up and did not refuse the key. Chat may well work without a list of models."""


def is_loopback(url: str) -> bool:
    """Such a server must not be reached through the environment's proxy."""
    return httpx.URL(url).host in ("localhost", "127.0.0.1", "::1")


def _origin(url: str) -> str:
    return "/".join(url.split("/")[:3])
