"""Azure OpenAI, through langchain-openai. A model's name is its deployment's."""

from dataclasses import replace
from pathlib import Path
from urllib.parse import quote, urlencode

from bakeoff.agents.models import openai
from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.models.provider import Connection, ListingUnavailable, Provider, chat_probe
from bakeoff.agents.models.spec import CallSettings
from bakeoff.agents.runtime.errors import ProviderError
from bakeoff.agents.runtime.progress import Progress


class Azure(Provider):
    title = "Azure OpenAI"
    key_name = "AZURE_OPENAI_API_KEY"
    address_name = "AZURE_OPENAI_ENDPOINT"
    seller = "azure"

    def list_models(self, credentials: Credentials) -> list[str]:
        # A missing key is told before a missing address.
        credentials.key(self.key_name)
        self.fetch(f"{self.url(credentials)}/openai/v1/models", credentials)
        # That list is Azure's catalogue. A key cannot list what is deployed.
        raise ListingUnavailable("Write azure:DEPLOYMENT.", fatal=True)

    def check(self, name: str, settings: CallSettings, credentials: Credentials, needs_tools: bool) -> None:
        url, query = self._route(name, credentials)
        body = chat_probe(name, "max_completion_tokens", needs_tools, settings)
        self.probe(f"{url}/chat/completions?{urlencode(query)}".rstrip("?"), credentials, body)

    def connect(
        self, name: str, settings: CallSettings, credentials: Credentials, home: Path, progress: Progress
    ) -> Connection:
        url, query = self._route(name, credentials)
        connection = openai.connect(
            name,
            url,
            credentials.key(self.key_name),
            settings,
            default_headers=self.login(credentials),
            default_query=query,
            extra_body=dict(credentials.extra_body),
        )
        return replace(connection, named_by_user=True)

    def _route(self, name: str, credentials: Credentials) -> tuple[str, dict[str, str]]:
        """The base URL and its query. Only the older API, which some gateways still need, takes a version."""
        version = credentials.get("OPENAI_API_VERSION", "v1")
        if version == "v1":
            return f"{self.url(credentials)}/openai/v1", {}
        deployment = f"{self.url(credentials)}/openai/deployments/{quote(name, safe='')}"
        return deployment, {"api-version": version}

    def login(self, credentials: Credentials) -> dict[str, str]:
        return {"Api-Key": credentials.key(self.key_name), **credentials.headers}

    def url(self, credentials: Credentials) -> str:
        address = credentials.get(self.address_name)
        if not address.startswith(("https://", "http://")):
            raise ProviderError(
                f"Set {self.address_name} to your resource's address, such as https://NAME.openai.azure.com.",
                fatal=True,
            )
        # The portal also shows the address with a whole path after it.
        return f"{address}/".rpartition("/openai/")[0] or address.rstrip("/")
