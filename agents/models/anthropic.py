"""Anthropic, through langchain-anthropic."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bakeoff.agents.models.completions import UPSTREAM, raise_inner_error
from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.models.failures import ErrorReply, reading_reply
from bakeoff.agents.models.provider import PROBE, PROBE_TOKENS, PROBE_TOOL, Connection, Provider, is_loopback
from bakeoff.agents.models.spec import CallSettings, ModelRef
from bakeoff.agents.runtime.errors import MalformedToolCall, ProviderError
from bakeoff.agents.runtime.progress import Progress

if TYPE_CHECKING:
    from langchain_anthropic import ChatAnthropic

SMALLEST_BUDGET = 1024


class Anthropic(Provider):
    title = "Anthropic"
    key_name = "ANTHROPIC_API_KEY"
    address_name = "ANTHROPIC_BASE_URL"
    usual_url = "https://api.anthropic.com"
    added_path = "/v1"
    seller = "anthropic"
    extra = ("anthropic", "langchain_anthropic")
    efforts = ("low", "medium", "high", "xhigh", "max")
    takes = ("thinking",)

    def objection(self, spec: ModelRef, settings: CallSettings) -> str:
        if 0 < settings.thinking_budget < SMALLEST_BUDGET:
            return f"Anthropic needs a thinking budget of {SMALLEST_BUDGET} or more"
        if (settings.temperature or 0) > 1:
            return "Anthropic's temperature goes up to 1. Give the row its own, as in @temperature=1"
        return super().objection(spec, settings)

    def list_models(self, credentials: Credentials) -> list[str]:
        # A missing key is told first, so that a user with none is not asked to install anything.
        credentials.key(self.key_name)
        self.require_extra()
        listing = self.fetch(f"{self.url(credentials)}/v1/models", credentials, params={"limit": 200})
        return sorted(model["id"] for model in listing.get("data") or ())

    def check(self, name: str, settings: CallSettings, credentials: Credentials, needs_tools: bool) -> None:
        self.require_extra()
        body = {"model": name, "messages": [{"role": "user", "content": PROBE}], "max_tokens": PROBE_TOKENS}
        if settings.reasoning:
            body |= _reasoning(_client(name, replace(settings, temperature=None)))
        if needs_tools:
            body["tools"] = [{"name": PROBE_TOOL["name"], "input_schema": PROBE_TOOL["parameters"]}]
        self.probe(f"{self.url(credentials)}/v1/messages", credentials, body)

    def connect(
        self, name: str, settings: CallSettings, credentials: Credentials, home: Path, progress: Progress
    ) -> Connection:
        self.require_extra()
        import anthropic

        url = self.url(credentials)
        client = _client(name, settings)
        client.model_kwargs = {"extra_body": dict(credentials.extra_body)} if credentials.extra_body else {}
        client.async_client = sdk = anthropic.AsyncClient(
            base_url=url,
            api_key=credentials.key(self.key_name),
            max_retries=0,
            timeout=None,
            http_client=anthropic.DefaultAsyncHttpxClient(trust_env=not is_loopback(url)),
        )
        # Set afterwards, or the environment's ANTHROPIC_CUSTOM_HEADERS would go to every named endpoint.
        sdk._custom_headers = dict(credentials.headers)
        # Its first use is slow, and would be billed to the first call.
        _ = sdk.messages.with_raw_response
        sent: dict[str, Any] = {"max_tokens": settings.max_tokens, **_reasoning(client)}
        if client.temperature is not None:
            sent["temperature"] = client.temperature
        return Connection(client, _schema_arguments, sent, sdk.close, api="anthropic")

    def login(self, credentials: Credentials) -> dict[str, str]:
        return {"Anthropic-Version": "2023-06-01"} | super().login(credentials)


def _client(name: str, settings: CallSettings) -> "ChatAnthropic":
    from langchain_anthropic import ChatAnthropic

    class CheckedChatAnthropic(ChatAnthropic):
        def _format_output(self, data: Any, **arguments: Any) -> Any:
            with reading_reply():
                _check(data if isinstance(data, str | list) else data.model_dump(warnings=False))
                return super()._format_output(data, **arguments)

    modes = {"": None, "on": {"type": "adaptive"}, "off": {"type": "disabled"}}
    budget = {"type": "enabled", "budget_tokens": settings.thinking_budget}
    arguments: dict[str, Any] = {
        "model": name,
        "max_tokens": settings.max_tokens,
        "thinking": modes.get(settings.thinking, budget),
        "reasoning_effort": settings.reasoning_effort or None,
    }
    client = CheckedChatAnthropic(**arguments)
    try:
        thinks = _reasoning(client).get("thinking", modes["off"]) != modes["off"]
    except ValueError as error:
        raise ProviderError(f"Change the row's thinking or reasoning_effort: {error}", fatal=True) from None
    try:
        # A model takes no temperature while it thinks, and the newest never do.
        client._get_request_payload(PROBE, temperature=settings.temperature)
    except ValueError:
        return client
    client.temperature = None if thinks else settings.temperature
    return client


def _schema_arguments(schema: dict[str, Any]) -> dict[str, Any]:
    """Hold the reply to a schema, unless Claude cannot express it. The prompt then has to say it."""
    from anthropic import transform_schema

    try:
        transform_schema(schema)
    except ValueError:
        return {}
    # The client closes every object, which would leave only {} for one with free keys.
    return {} if _has_free_keys(schema) else {"response_format": schema}


def _has_free_keys(schema: Any) -> bool:
    """Whether some object in a schema takes keys that it does not list, as a `dict[str, int]` does."""
    if not isinstance(schema, dict):
        return isinstance(schema, list) and any(map(_has_free_keys, schema))
    free = schema.get("additionalProperties", not schema.get("properties")) is not False
    return (schema.get("type") == "object" and free) or _has_free_keys(list(schema.values()))


def _reasoning(client: "ChatAnthropic") -> dict[str, Any]:
    payload = client._get_request_payload(PROBE)
    return {field: payload[field] for field in ("thinking", "output_config") if field in payload}


def _check(reply: Any) -> None:
    raise_inner_error(reply)
    if reply["content"] is None:
        raise ErrorReply(UPSTREAM, "It answered 200, but with no content.")
    for block in reply["content"]:
        if block["type"] == "tool_use" and not isinstance(block["input"], dict):
            raise MalformedToolCall(f"The tool call's arguments are not an object: {block['input']}")
