"""Fireworks."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import SecretStr

from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.models.provider import Provider, chat_probe
from bakeoff.agents.models.spec import CallSettings
from bakeoff.agents.runtime.progress import Progress

if TYPE_CHECKING:
    from bakeoff.agents.models.chat import Connection


class Fireworks(Provider):
    title = "Fireworks"
    key_name = "FIREWORKS_API_KEY"
    address_name = "FIREWORKS_BASE_URL"
    seller = "fireworks"
    takes_pdfs = False

    def endpoint(self, credentials: Credentials) -> tuple[str, int | None]:
        return _url(credentials), None

    def list_models(self, credentials: Credentials) -> list[str]:
        listing = self.fetch(
            # Models are listed beside /inference, not under it.
            f"{_url(credentials).removesuffix('/inference')}/v1/accounts/fireworks/models",
            credentials,
            headers=_login(credentials),
            params={"filter": "supports_serverless=true", "pageSize": 200},
        )
        return sorted(model["name"] for model in listing.get("models", ()))

    def check(self, name: str, settings: CallSettings, credentials: Credentials, needs_tools: bool) -> None:
        body = chat_probe(name, "max_tokens", needs_tools, settings)
        self.probe(f"{_url(credentials)}/v1/chat/completions", credentials, body, _login(credentials))

    def connect(
        self, name: str, settings: CallSettings, credentials: Credentials, home: Path, progress: Progress
    ) -> "Connection":
        from bakeoff.agents.models.chat import Connection
        from bakeoff.agents.models.fireworks_chat import CheckedChatFireworks

        sent: dict[str, Any] = {"max_tokens": settings.max_tokens}
        if settings.temperature is not None:
            sent["temperature"] = settings.temperature
        added = {
            "extra_body": {**credentials.extra_body, **settings.reasoning},
            "extra_headers": dict(credentials.headers),
        }
        key = SecretStr(credentials.key("FIREWORKS_API_KEY"))
        client = CheckedChatFireworks(
            model=name, base_url=_url(credentials), api_key=key, max_retries=0, model_kwargs=added, **sent
        )
        return Connection(
            client, _schema_arguments, sent | settings.reasoning, client.aclose, api="fireworks"
        )


def _schema_arguments(schema: dict[str, Any]) -> dict[str, Any]:
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}}


def _login(credentials: Credentials) -> dict[str, str]:
    return {"Authorization": f"Bearer {credentials.key('FIREWORKS_API_KEY')}", **credentials.headers}


def _url(credentials: Credentials) -> str:
    # The client adds /v1 itself.
    return (
        credentials.get("FIREWORKS_BASE_URL", "https://api.fireworks.ai/inference")
        .rstrip("/")
        .removesuffix("/v1")
    )
