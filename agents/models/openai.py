"""OpenAI, and any server that speaks its protocol."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import SecretStr

from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.models.provider import (
    PROBE,
    PROBE_TOKENS,
    PROBE_TOOL,
    Connection,
    Provider,
    chat_probe,
    is_loopback,
)
from bakeoff.agents.models.spec import CallSettings
from bakeoff.agents.runtime.progress import Progress

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings

OPENAI_URL = "https://api.openai.com/v1"
OLLAMA_PORT = ":11434/"
_EMPTY_REPLY: dict[str, Any] = {"choices": [{"message": {"role": "assistant", "content": ""}}], "usage": {}}


class OpenAI(Provider):
    title = "OpenAI"
    key_name = "OPENAI_API_KEY"
    address_name = "OPENAI_BASE_URL"
    seller = "openai"

    def url(self, credentials: Credentials) -> str:
        return credentials.get(self.address_name, OPENAI_URL).rstrip("/")

    def login(self, credentials: Credentials) -> dict[str, str]:
        return {"Authorization": f"Bearer {self._key(credentials)}", **credentials.headers}

    def _key(self, credentials: Credentials) -> str:
        own_server_without_key = self.url(credentials) != OPENAI_URL and not credentials.get(self.key_name)
        return "none" if own_server_without_key else credentials.key(self.key_name)

    def list_models(self, credentials: Credentials) -> list[str]:
        listing = self.fetch(f"{self.url(credentials)}/models", credentials)
        return sorted(model["id"] for model in listing.get("data") or ())

    def check(self, name: str, settings: CallSettings, credentials: Credentials, needs_tools: bool) -> None:
        url = self.url(credentials)
        if url == OPENAI_URL:
            body = {"model": name, "input": PROBE, "max_output_tokens": PROBE_TOKENS, "store": False}
            if needs_tools:
                body["tools"] = [{"type": "function", **PROBE_TOOL}]
            if settings.reasoning_effort:
                body["reasoning"] = {"effort": settings.reasoning_effort}
            self.probe(f"{url}/responses", credentials, body)
        elif is_loopback(url) and OLLAMA_PORT in url:
            # A call would load the model, and push out the one that a run is using.
            self.list_models(credentials)
        else:
            body = chat_probe(name, "max_completion_tokens", needs_tools, settings)
            self.probe(f"{url}/chat/completions", credentials, body)

    def connect(
        self, name: str, settings: CallSettings, credentials: Credentials, home: Path, progress: Progress
    ) -> Connection:
        # Newer OpenAI models take tools only on the Responses API, which other servers lack.
        return connect(
            name,
            self.url(credentials),
            self._key(credentials),
            settings,
            responses=self.url(credentials) == OPENAI_URL,
            default_headers=credentials.headers,
            extra_body=dict(credentials.extra_body),
        )

    def embeddings(self, name: str, credentials: Credentials) -> "Embeddings":
        from langchain_openai import OpenAIEmbeddings
        from openai import DefaultAsyncHttpxClient

        return OpenAIEmbeddings(
            model=name,
            base_url=self.url(credentials),
            api_key=SecretStr(self._key(credentials)),
            max_retries=0,
            default_headers=credentials.headers,
            http_async_client=DefaultAsyncHttpxClient(trust_env=not is_loopback(self.url(credentials))),
            # The check downloads a tokenizer, and sends token ids that other servers refuse.
            check_embedding_ctx_length=False,
        )


def connect(
    name: str, url: str, key: str, settings: CallSettings, *, responses: bool = False, **added: Any
) -> Connection:
    import openai

    from bakeoff.agents.models.openai_chat import DirectChatOpenAI

    client = DirectChatOpenAI(
        model=name,
        base_url=url,
        api_key=SecretStr(key),
        temperature=settings.temperature,
        max_completion_tokens=settings.max_tokens,
        reasoning_effort=settings.reasoning_effort or None,
        max_retries=0,
        use_responses_api=responses,
        store=False if responses else None,
        include=["reasoning.encrypted_content"] if responses else None,
        # The default client dies when a second event loop uses it, and its pool is slow under load.
        http_async_client=openai.DefaultAioHttpClient(trust_env=not is_loopback(url)),
        **{argument: value for argument, value in added.items() if value},
    )

    def schema_arguments(schema: dict[str, Any]) -> dict[str, Any]:
        named = {"name": "reply", "schema": schema, "strict": _is_strict(schema)}
        if responses:
            return {"text": {"format": {"type": "json_schema", **named}}}
        # As a plain argument this makes the client parse the reply, and raise if it was cut off.
        return {"extra_body": {"response_format": {"type": "json_schema", "json_schema": named}}}

    # Their first use is slow, and would be billed to the first call.
    client._create_chat_result(_EMPTY_REPLY)
    payload = client._get_request_payload("")
    sent = {field: payload[field] for field in payload if field == "temperature" or field.startswith("max_")}
    sent |= settings.reasoning
    sent["api"] = "responses" if responses else "chat"
    return Connection(client, schema_arguments, sent, client.root_async_client.close, api=sent["api"])


def _is_strict(schema: Any) -> bool:
    """Whether every object requires all its fields and allows no other. OpenAI refuses to enforce one that does not."""
    if isinstance(schema, dict) and isinstance(fields := schema.get("properties"), dict):
        if schema.get("additionalProperties") is not False or fields.keys() != {*schema.get("required", ())}:
            return False
        return _is_strict([*fields.values(), *(it for name, it in schema.items() if name != "properties")])
    if isinstance(schema, dict):
        return schema.get("type") != "object" and _is_strict([*schema.values()])
    return not isinstance(schema, list) or all(map(_is_strict, schema))
