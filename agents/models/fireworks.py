"""Fireworks, through langchain-fireworks."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, SecretStr

from bakeoff.agents.models.completions import checked_completion
from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.models.failures import reading_reply
from bakeoff.agents.models.provider import Connection, Provider, chat_probe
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
        from fireworks import omit
        from langchain_fireworks import ChatFireworks

        class CheckedChatFireworks(ChatFireworks):
            async def _agenerate(self, *given: Any, **named: Any) -> Any:
                """Send the call without any argument that is None."""
                sent: Any = {name: omit if value is None else value for name, value in named.items()}
                return await super()._agenerate(*given, **sent)

            def _create_chat_result(self, response: Any) -> Any:
                with reading_reply():
                    reply = (
                        response.model_dump(warnings=False) if isinstance(response, BaseModel) else response
                    )
                    return super()._create_chat_result(checked_completion(reply))

        sent: dict[str, Any] = {"max_tokens": settings.max_tokens}
        if settings.temperature is not None:
            sent["temperature"] = settings.temperature
        added = {
            "extra_body": {**credentials.extra_body, **settings.reasoning},
            "extra_headers": dict(credentials.headers),
        }
        key = SecretStr(credentials.key(self.key_name))
        client = CheckedChatFireworks(
            model=name, base_url=self.url(credentials), api_key=key, max_retries=0, model_kwargs=added, **sent
        )
        return Connection(
            client, _schema_arguments, sent | settings.reasoning, client.aclose, api="fireworks"
        )


def _schema_arguments(schema: dict[str, Any]) -> dict[str, Any]:
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}}
