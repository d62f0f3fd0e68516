"""Ollama, on this machine, on another or in its cloud."""

import re
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import TYPE_CHECKING, Any

import httpx

from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.models.failures import ErrorReply
from bakeoff.agents.models.provider import (
    PROBE,
    PROBE_TOKENS,
    THIS_MACHINE,
    Connection,
    ListingUnavailable,
    Provider,
    is_loopback,
)
from bakeoff.agents.models.spec import CallSettings, ModelRef
from bakeoff.agents.runtime.errors import FilesNotTaken, ProviderError
from bakeoff.agents.runtime.progress import Progress

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings
    from langchain_core.outputs import ChatResult

# Ollama reports some "loading" on every call. Less than this is its ordinary overhead, and counts.
REAL_LOAD_S = 0.5


class Ollama(Provider):
    title = "Ollama"
    key_name = "OLLAMA_API_KEY"
    address_name = "OLLAMA_HOST"
    usual_url = "127.0.0.1"
    efforts = ("low", "medium", "high")
    takes = ("thinking", "context_tokens")
    takes_pdfs = False

    def objection(self, spec: ModelRef, settings: CallSettings) -> str:
        if settings.thinking_budget or len(settings.reasoning) > 1:
            return "Ollama takes one of thinking=on, thinking=off and a reasoning_effort"
        if is_cloud(spec.name) and "context_tokens" in spec.own:
            return "a cloud model's context size is fixed. Leave out context_tokens"
        return super().objection(spec, settings)

    def usual_cap(self, name: str, settings: CallSettings, credentials: Credentials) -> int:
        if is_cloud(name) or f".{httpx.URL(self.url(credentials)).host}".endswith(".ollama.com"):
            return super().usual_cap(name, settings, credentials)
        # The prompt shares the context.
        return max(2048, settings.context_tokens // 2)

    def is_free(self, name: str, credentials: Credentials) -> bool:
        return not is_cloud(name) and _on_own_network(httpx.URL(self.url(credentials)).host)

    def url(self, credentials: Credentials) -> str:
        """OLLAMA_HOST as a URL. It is shared with the server, so it may lack a scheme or port, or say 0.0.0.0."""
        host = re.sub(r"\b0\.0\.0\.0\b", "127.0.0.1", super().url(credentials))
        if "://" in host:
            return host
        host = f"127.0.0.1{host}" if host.startswith(":") else host
        return f"http://{host}" if host.rpartition(":")[2].isdecimal() else f"http://{host}:11434"

    def login(self, credentials: Credentials) -> dict[str, str]:
        return super().login(credentials) if credentials.get(self.key_name) else dict(credentials.headers)

    def endpoint(self, credentials: Credentials) -> tuple[str, int | None]:
        parallel = credentials.get("OLLAMA_NUM_PARALLEL")
        slots = max(1, int(parallel)) if parallel.isdecimal() else 1
        url = self.url(credentials)
        return THIS_MACHINE if is_loopback(url) and slots == 1 else url, slots

    def list_models(self, credentials: Credentials) -> list[str]:
        try:
            listing = self.fetch(f"{self.url(credentials)}/api/tags", credentials)
        except ProviderError as error:
            raise type(error)(
                f"{error} Start it with `ollama serve`, or set OLLAMA_HOST.", fatal=True
            ) from None
        return sorted(model.get("name") or model["model"] for model in listing.get("models", ()))

    def check(self, name: str, settings: CallSettings, credentials: Credentials, needs_tools: bool) -> None:
        """Call a cloud model. A local one is only looked up, since a call would load it."""
        if is_cloud(name):
            body = {"model": name, "messages": [{"role": "user", "content": PROBE}], "stream": False}
            body["options"] = {"num_predict": PROBE_TOKENS}
            body |= _think(settings)
            self.probe(f"{self.url(credentials)}/api/chat", credentials, body)
            return
        try:
            pulled = {model.lower() for model in self.list_models(credentials)}
            if not pulled & {name.lower(), f"{name.lower()}:latest"}:
                raise ProviderError(f"Ollama does not have {name}. Run `ollama pull {name}`.", fatal=True)
            shown = self._show(name, credentials)
        except ListingUnavailable:
            return
        if needs_tools and "tools" not in shown.get("capabilities", ["tools"]):
            raise ProviderError(
                f"{name} has no tool calling. Choose another model, or a graph such as corrective_rag.",
                fatal=True,
            )
        thinks = settings.reasoning and settings.thinking != "off"
        if thinks and "thinking" not in shown.get("capabilities", ["thinking"]):
            raise ProviderError(f"{name} cannot think. Leave out that setting.", fatal=True)
        # Other models take any level as "on", so that two efforts would be one.
        if settings.reasoning_effort and shown.get("details", {}).get("family", "gptoss") != "gptoss":
            raise ProviderError(
                f"{name} has no levels of effort. Use thinking=on or thinking=off.", fatal=True
            )

    def check_files(self, name: str, media_type: str, credentials: Credentials) -> None:
        """Refuse an image unless the model has vision. Ollama may otherwise drop it, and answer without it."""
        super().check_files(name, media_type, credentials)
        with suppress(ListingUnavailable):
            if "vision" in self._show(name, credentials).get("capabilities", ()):
                return
        raise FilesNotTaken(f"Ollama does not say that {name} can see images. Choose a model with vision.")

    def _show(self, name: str, credentials: Credentials) -> dict[str, Any]:
        return self.fetch(f"{self.url(credentials)}/api/show", credentials, "POST", json={"model": name})

    def connect(
        self, name: str, settings: CallSettings, credentials: Credentials, home: Path, progress: Progress
    ) -> Connection:
        from bakeoff.agents.models.ollama_chat import DirectChatOllama

        sent: dict[str, Any] = {
            **({} if settings.temperature is None else {"temperature": settings.temperature}),
            "num_predict": settings.max_tokens,
            "num_ctx": settings.context_tokens,
        }
        transport = _Strict(self.login(credentials))
        http = httpx.AsyncClient(
            base_url=self.url(credentials), transport=transport, timeout=None, follow_redirects=True
        )
        client = DirectChatOllama(
            model=name,
            base_url=self.url(credentials),
            http=http,
            async_client_kwargs={"transport": transport},
            reasoning=_think(settings).get("think"),
            extra_body=dict(credentials.extra_body),
            **sent,
        )
        return Connection(
            client,
            lambda schema: {"format": schema},
            sent | _think(settings),
            http.aclose,
            _loading_s,
            api="ollama",
            revision=lambda: (credentials.clean(self.url(credentials)), self._digest(name, credentials)),
        )

    def _digest(self, name: str, credentials: Credentials) -> object:
        """The model's digest, which changes when it is pulled or created again."""
        try:
            listing = self.fetch(f"{self.url(credentials)}/api/tags", credentials)
        except ListingUnavailable:
            return None
        names = (name.lower(), f"{name.lower()}:latest")
        return [it.get("digest") for it in listing.get("models", ()) if it.get("name", "").lower() in names]

    def embeddings(self, name: str, credentials: Credentials) -> "Embeddings":
        from langchain_ollama import OllamaEmbeddings

        options = {"transport": _Strict(self.login(credentials))}
        return OllamaEmbeddings(model=name, base_url=self.url(credentials), async_client_kwargs=options)


class _Strict(httpx.AsyncHTTPTransport):
    """Sends only this server's key, and keeps a failure's status and headers, which Ollama's client drops."""

    def __init__(self, login: dict[str, str]) -> None:
        super().__init__()
        self._login = login

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        # The client would send the environment's OLLAMA_API_KEY to every host, named endpoints too.
        if request.headers.get("authorization", "").startswith("Bearer"):
            del request.headers["authorization"]
        request.headers.update(self._login)
        response = await super().handle_async_request(request)
        await response.aread()
        if response.is_error:
            raise ErrorReply(response.status_code, response.text, response.headers)
        return response


def is_cloud(name: str) -> bool:
    return name.lower().endswith((":cloud", "-cloud"))


def _on_own_network(host: str) -> bool:
    try:
        return not ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".local", ".localhost", ".lan", ".internal", ".home.arpa"))


def _think(settings: CallSettings) -> dict[str, Any]:
    return {"think": settings.reasoning_effort or settings.thinking == "on"} if settings.reasoning else {}


def _loading_s(result: "ChatResult") -> float:
    seconds = float((result.generations[0].generation_info or {}).get("load_duration") or 0) / 1e9
    return seconds if seconds >= REAL_LOAD_S else 0.0
