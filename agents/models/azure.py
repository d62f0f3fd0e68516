"""Azure OpenAI, through langchain-openai. A model's name is its deployment's."""

from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, urlencode

from bakeoff.agents.models import openai
from bakeoff.agents.models.access import Access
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

    def endpoint(self, access: Access) -> tuple[str, int | None]:
        return self._root(access), None

    def list_models(self, access: Access) -> list[str]:
        headers = self._login(access)
        self.fetch(f"{self._root(access)}/openai/v1/models", access, headers=headers)
        # That list is Azure's catalogue. A key cannot list what is deployed.
        raise ListingUnavailable("Write azure:DEPLOYMENT.", fatal=True)

    def check(self, name: str, settings: CallSettings, access: Access, needs_tools: bool) -> None:
        headers = self._login(access)
        url, query = self._route(name, access)
        body = chat_probe(name, "max_completion_tokens", needs_tools, settings)
        self.probe(f"{url}/chat/completions?{urlencode(query)}".rstrip("?"), access, body, headers)

    def connect(
        self, name: str, settings: CallSettings, access: Access, home: Path, progress: Progress
    ) -> "Connection":
        url, query = self._route(name, access)
        return openai.connect(
            name,
            url,
            access.key(self.key_name),
            settings,
            default_headers=self._login(access),
            default_query=query,
            extra_body=dict(access.extra_body),
        )

    def _route(self, name: str, access: Access) -> tuple[str, dict[str, str]]:
        """Azure's v1 API has no versions. The older one, which some gateways still need, has."""
        version = access.get("OPENAI_API_VERSION", "v1")
        if version == "v1":
            return f"{self._root(access)}/openai/v1", {}
        return f"{self._root(access)}/openai/deployments/{quote(name, safe='')}", {"api-version": version}

    def _login(self, access: Access) -> dict[str, str]:
        return {"Api-Key": access.key(self.key_name), **access.headers}

    def _root(self, access: Access) -> str:
        address = access.get(self.address_name)
        if not address.startswith(("https://", "http://")):
            raise ProviderError(
                f"Set {self.address_name} to your resource's address, such as https://NAME.openai.azure.com.",
                fatal=True,
            )
        # The portal also shows the address with a whole path after it.
        return f"{address}/".rpartition("/openai/")[0] or address.rstrip("/")
