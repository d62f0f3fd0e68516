"""Fireworks, through langchain-fireworks."""

from pathlib import Path
from typing import Any

from pydantic import SecretStr

from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.models.provider import Connection, Provider, chat_probe, is_loopback
from bakeoff.agents.models.spec import CallSettings
from bakeoff.agents.runtime.progress import Progress


class Fireworks(Provider):
    title = "Fireworks"
    key_name = "FIREWORKS_API_KEY"
    address_name = "FIREWORKS_BASE_URL"
    usual_url = "https://api.fireworks.ai/inference"
    added_path = "/v1"
    seller = "fireworks"
    takes_pdfs = False

    def list_models(self, credentials: Credentials) -> list[str]:
        # Models are listed beside /inference, not under it.
        url = f"{self.url(credentials).removesuffix('/inference')}/v1/accounts/fireworks/models"
        listing = self.fetch(url, credentials, params={"filter": "supports_serverless=true", "pageSize": 200})
        return sorted(model["name"] for model in listing.get("models", ()))

    def check(self, name: str, settings: CallSettings, credentials: Credentials, needs_tools: bool) -> None:
        body = chat_probe(name, "max_tokens", needs_tools, settings)
        self.probe(f"{self.url(credentials)}/v1/chat/completions", credentials, body)

    def connect(
        self, name: str, settings: CallSettings, credentials: Credentials, home: Path, progress: Progress
    ) -> Connection:
        from fireworks import AsyncFireworks, DefaultAioHttpClient

        from bakeoff.agents.models.fireworks_chat import CheckedChatFireworks

        sent: dict[str, Any] = {"max_tokens": settings.max_tokens}
        if settings.temperature is not None:
            sent["temperature"] = settings.temperature
        added = {
            "extra_body": {**credentials.extra_body, **settings.reasoning},
            "extra_headers": dict(credentials.headers),
        }
        key, url = credentials.key(self.key_name), self.url(credentials)
        http = DefaultAioHttpClient(trust_env=not is_loopback(url))
        sdk = AsyncFireworks(api_key=key, base_url=url, timeout=None, max_retries=0, http_client=http)
        client = CheckedChatFireworks(
            model=name,
            base_url=url,
            api_key=SecretStr(key),
            async_client=sdk.chat.completions,
            max_retries=0,
            model_kwargs=added,
            **sent,
        )
        return Connection(client, _schema_arguments, sent | settings.reasoning, sdk.close, api="fireworks")


def _schema_arguments(schema: dict[str, Any]) -> dict[str, Any]:
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}}
