"""Google's Gemini API, through langchain-google-genai."""

import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import httpx
from pydantic import SecretStr

from bakeoff.agents.models.completions import UPSTREAM, raise_inner_error
from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.models.failures import ErrorReply, reading_reply
from bakeoff.agents.models.provider import PROBE, PROBE_TOKENS, PROBE_TOOL, Connection, Provider, is_loopback
from bakeoff.agents.models.spec import CallSettings, ModelRef
from bakeoff.agents.runtime.errors import MalformedToolCall, ProviderError
from bakeoff.agents.runtime.progress import Progress

if TYPE_CHECKING:
    from langchain_google_genai import ChatGoogleGenerativeAI

# Preview models are served by this version alone.
VERSION = "v1beta"
# These endings are the service's own failures, whatever text came with them.
_FAILED = ("MALFORMED_RESPONSE", "OTHER", "MISSING_THOUGHT_SIGNATURE", "PUP_LIMITED_DISABLED")


class Google(Provider):
    title = "Google"
    key_name = "GOOGLE_API_KEY"
    address_name = "GOOGLE_GEMINI_BASE_URL"
    usual_url = "https://generativelanguage.googleapis.com"
    added_path = f"/{VERSION}"
    seller = "google"
    extra = ("google", "langchain_google_genai")
    efforts = ("minimal", "low", "medium", "high")
    takes = ("thinking",)

    def objection(self, spec: ModelRef, settings: CallSettings) -> str:
        if len(settings.reasoning) > 1:
            return "Google takes reasoning_effort or thinking, not both. Keep one"
        return super().objection(spec, settings)

    def prefers_own_temperature(self, name: str) -> bool:
        """True of Gemini 3 and later, which Google warns may loop below their own temperature of 1."""
        version = re.search(r"gemini-(\d+)", name.lower())
        return bool(version and int(version[1]) >= 3)

    def list_models(self, credentials: Credentials) -> list[str]:
        # A missing key is told first, so that a user with none is not asked to install anything.
        credentials.key(self.key_name)
        self.require_extra()
        url = f"{self.url(credentials)}/{VERSION}/models"
        return sorted(
            model["name"].removeprefix("models/")
            for model in self.fetch(url, credentials, params={"pageSize": 200}).get("models", ())
            if "generateContent" in model.get("supportedGenerationMethods", ["generateContent"])
        )

    def check(self, name: str, settings: CallSettings, credentials: Credentials, needs_tools: bool) -> None:
        self.require_extra()
        config: dict[str, Any] = {"maxOutputTokens": PROBE_TOKENS}
        if settings.reasoning:
            _client(name, settings, credentials.key(self.key_name))
            config["thinkingConfig"] = _thinking(settings)
        body = {"contents": [{"role": "user", "parts": [{"text": PROBE}]}], "generationConfig": config}
        if needs_tools:
            body["tools"] = [{"functionDeclarations": [PROBE_TOOL]}]
        path = name if name.startswith(("models/", "tunedModels/")) else f"models/{name}"
        self.probe(f"{self.url(credentials)}/{VERSION}/{path}:generateContent", credentials, body)

    def connect(
        self, name: str, settings: CallSettings, credentials: Credentials, home: Path, progress: Progress
    ) -> Connection:
        self.require_extra()
        from google.genai import Client
        from google.genai.types import HttpOptions

        url = self.url(credentials)
        key = credentials.key(self.key_name)
        http = httpx.AsyncClient(trust_env=not is_loopback(url), event_hooks={"response": [_check]})
        options = HttpOptions(
            base_url=url,
            api_version=VERSION,
            headers={header.lower(): value for header, value in credentials.headers.items()},
            extra_body=dict(credentials.extra_body) or None,
            httpx_async_client=http,
        )
        client = _client(name, settings, key)
        client.client = Client(api_key=key, vertexai=False, http_options=options)
        sent: dict[str, Any] = {"max_output_tokens": settings.max_tokens, **_thinking(settings)}
        if client.temperature is not None:
            sent["temperature"] = client.temperature
        ignored = ("top_p",) if _config(client, top_p=0.5).top_p is None else ()
        return Connection(client, _schema_arguments, sent, http.aclose, api="google", ignored=ignored)

    def login(self, credentials: Credentials) -> dict[str, str]:
        return {"X-Goog-Api-Key": credentials.key(self.key_name), **credentials.headers}


def _client(name: str, settings: CallSettings, key: str) -> "ChatGoogleGenerativeAI":
    from langchain_google_genai import ChatGoogleGenerativeAI
    from langchain_google_genai.chat_models import _response_to_result

    class CheckedChatGoogle(ChatGoogleGenerativeAI):
        async def _agenerate(
            self, messages: Any, stop: Any = None, run_manager: Any = None, **kwargs: Any
        ) -> Any:
            if "max_tokens" in kwargs:
                kwargs["max_output_tokens"] = kwargs.pop("max_tokens")
            request = self._prepare_request(messages, stop=stop, **kwargs)
            response = await self.async_client.models.generate_content(**request)
            with reading_reply():
                return _response_to_result(response)

    client = CheckedChatGoogle(
        model=name,
        api_key=SecretStr(key),
        vertexai=False,
        temperature=settings.temperature,
        max_tokens=settings.max_tokens,
        # It counts the first try.
        retries=1,
        **_thinking(settings),
    )
    config = _config(client)
    if settings.reasoning and config.thinking_config is None:
        raise ProviderError(f"{name} cannot take this thinking setting. Use reasoning_effort.", fatal=True)
    client.temperature = config.temperature
    return client


def _config(client: "ChatGoogleGenerativeAI", **arguments: Any) -> Any:
    """What the client would send. It drops what it knows a model not to take, with only a warning."""
    from langchain_core.messages import HumanMessage

    with warnings.catch_warnings(action="ignore"):
        return client._prepare_request([HumanMessage(PROBE)], **arguments)["config"]


def _thinking(settings: CallSettings) -> dict[str, Any]:
    if settings.thinking:
        return {"thinking_budget": {"on": -1, "off": 0}.get(settings.thinking, settings.thinking_budget)}
    return {"thinking_level": settings.reasoning_effort} if settings.reasoning_effort else {}


def _schema_arguments(schema: dict[str, Any]) -> dict[str, Any]:
    return {"response_mime_type": "application/json", "response_json_schema": schema}


async def _check(response: httpx.Response) -> None:
    """Raise for a blocked prompt or a failure inside a 200, which the client would read as an empty answer."""
    await response.aread()
    if not response.is_success:
        raise ErrorReply(response.status_code, response.text, response.headers)
    with reading_reply():
        reply = response.json()
        raise_inner_error(reply)
        if blocked := reply.get("promptFeedback", {}).get("blockReason"):
            raise ErrorReply(400, f"The prompt was flagged ({blocked}).")
        if not reply.get("candidates"):
            raise ErrorReply(UPSTREAM, "It answered 200, but with no candidates.")
        for candidate in reply["candidates"]:
            if (ending := candidate.get("finishReason")) in _FAILED:
                raise ErrorReply(UPSTREAM, f"It answered 200, but with the finish reason '{ending}'.")
            calls = [part.get("functionCall", {}) for part in candidate.get("content", {}).get("parts", ())]
            if not all(isinstance(call.get("args"), dict | None) for call in calls):
                raise MalformedToolCall("The service could not parse the model's tool call.")
