"""Azure OpenAI, through langchain-openai. A model's name is its deployment's."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, urlencode

from bakeoff.agents.models import openai
from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.models.provider import ListingUnavailable, Provider, chat_probe
from bakeoff.agents.models.spec import CallSettings
from bakeoff.agents.runtime.errors import ProviderError
from bakeoff.agents.runtime.progress import Progress

if TYPE_CHECKING:
    from bakeoff.agents.models.chat import Connection


class Azure(Provider):
    title = "Azure OpenAI"
    key_name = "AZURE_OPENAI_API_KEY"
    address_name = "AZURE_OPENAI_ENDPOINT"
    seller = "azure"

    def endpoint(self, credentials: Credentials) -> tuple[str, int | None]:
        return self._root(credentials), None

    def list_models(self, credentials: Credentials) -> list[str]:
        headers = self._login(credentials)
        self.fetch(f"{self._root(credentials)}/openai/v1/models", credentials, headers=headers)
        # That list is Azure's catalogue. A key cannot list what is deployed.
        raise ListingUnavailable("Write azure:DEPLOYMENT.", fatal=True)

    def check(self, name: str, settings: CallSettings, credentials: Credentials, needs_tools: bool) -> None:
        headers = self._login(credentials)
        url, query = self._route(name, credentials)
        body = chat_probe(name, "max_completion_tokens", needs_tools, settings)
        self.probe(f"{url}/chat/completions?{urlencode(query)}".rstrip("?"), credentials, body, headers)

    def connect(
        self, name: str, settings: CallSettings, credentials: Credentials, home: Path, progress: Progress
    ) -> "Connection":
        url, query = self._route(name, credentials)
        connection = openai.connect(
            name,
            url,
            credentials.key(self.key_name),
            settings,
            default_headers=self._login(credentials),
            default_query=query,
            extra_body=dict(credentials.extra_body),
        )
        return replace(connection, named_by_user=True)

    def _route(self, name: str, credentials: Credentials) -> tuple[str, dict[str, str]]:
        """Azure's v1 API has no versions. The older one, which some gateways still need, has."""
        version = credentials.get("OPENAI_API_VERSION", "v1")
        if version == "v1":
            return f"{self._root(credentials)}/openai/v1", {}
        return f"{self._root(credentials)}/openai/deployments/{quote(name, safe='')}", {
            "api-version": version
        }

    def _login(self, credentials: Credentials) -> dict[str, str]:
        return {"Api-Key": credentials.key(self.key_name), **credentials.headers}

    def _root(self, credentials: Credentials) -> str:
        address = credentials.get(self.address_name)
        if not address.startswith(("https://", "http://")):
            raise ProviderError(
                f"Set {self.address_name} to your resource's address, such as https://NAME.openai.azure.com.",
                fatal=True,
            )
        # The portal also shows the address with a whole path after it.
        return f"{address}/".rpartition("/openai/")[0] or address.rstrip("/")
