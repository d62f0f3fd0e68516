"""The base class of providers, and the connection to a model that each one makes."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import httpx

from bakeoff.agents.models.adapting import names_the_cap
from bakeoff.agents.models.completions import raise_inner_error
from bakeoff.agents.models.credentials import ADDRESS_OF, ADDRESSES, KEYS, Credentials
from bakeoff.agents.models.failures import MAX_MESSAGE, ErrorReply, from_exception, timed_out
from bakeoff.agents.models.row_settings import EFFORTS, UNIVERSAL
from bakeoff.agents.models.spec import CallSettings, ModelRef
from bakeoff.agents.runtime.errors import FilesNotTaken, ProviderError
from bakeoff.agents.runtime.progress import Progress
from bakeoff.agents.runtime.values import PDF

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings
    from langchain_core.language_models import BaseChatModel
    from langchain_core.outputs import ChatResult

# Local servers share one set of cores, so they share one endpoint and take turns.
THIS_MACHINE = "this machine"
LISTING_TIMEOUT_S = 5
PROBE_TIMEOUT_S = 15
# A thinking model needs room before its first word.
HOSTED_CAP = 16_384
PROBE = "This checks the connection. Reply with OK."
# The least that OpenAI accepts.
PROBE_TOKENS = 16
PROBE_TOOL = {
    "name": "wait",
    "description": "Wait.",
    "parameters": {"type": "object", "properties": {"seconds": {"type": "integer"}}},
}


@dataclass(frozen=True)
class Connection:
    """A provider's client, and what differs between providers in using it."""

    # It reads replies inside `reading_reply`, so that any other error in it is the caller's.
    client: "BaseChatModel"
    # The call arguments that ask for a reply in this JSON schema.
    schema_arguments: Callable[[dict[str, Any]], dict[str, Any]]
    # The sampling settings that the client really sends. They change if the service refuses one.
    sent: dict[str, Any]
    close: Callable[[], Awaitable[None]]
    loading_s: Callable[["ChatResult"], float] = lambda result: 0.0
    # The call arguments that hold a reply to one of these words, where a provider can.
    word_arguments: Callable[[Sequence[str]], dict[str, Any]] = lambda words: {}
    # Makes a last change to each call's arguments.
    adjust: Callable[[dict[str, Any]], dict[str, Any]] = lambda arguments: arguments
    # Whatever must stay alive for the client to work.
    holds: object = None
    # The call arguments that avoid what the service has refused.
    learnt: dict[str, Any] = field(default_factory=dict)
    # The protocol that it speaks, which says what a request can ask for.
    api: str = "chat"
    # Call arguments that the protocol has, but that this model would ignore.
    ignored: tuple[str, ...] = ()
    # The model goes by a deployment's or a file's name, so its replies are expected to give another.
    named_by_user: bool = False
    # For the cache: what tells this model from another that has had its name. It may ask the server.
    revision: Callable[[], object] = lambda: None


class Provider(ABC):
    """A service that runs models. Import its client inside `connect`: that takes a second, and most runs need one."""

    title: str
    # The variables that hold its key and its address.
    key_name = ""
    address_name = ""
    usual_url = ""
    # What its client adds to the address, which a user may have written too.
    added_path = ""
    # The extra that installs its client, and the client's module.
    extra: tuple[str, str] | None = None
    efforts: tuple[str, ...] = EFFORTS
    # The settings that a row may have, besides the universal ones and an effort.
    takes: tuple[str, ...] = ()
    # Its name in the price list, if it is there.
    seller = ""
    takes_images = True
    takes_pdfs = True

    def __init_subclass__(cls) -> None:
        for variables, name in ((KEYS, cls.key_name), (ADDRESSES, cls.address_name)):
            if name and name not in variables:
                variables.append(name)
        if cls.key_name:
            ADDRESS_OF[cls.key_name] = cls.address_name

    def usual_cap(self, name: str, settings: CallSettings, credentials: Credentials) -> int:
        """The output cap of a row that was given none."""
        return HOSTED_CAP + settings.thinking_budget

    def is_free(self, name: str, credentials: Credentials) -> bool:
        """Whether the model runs on the user's own machines."""
        return False

    def prefers_own_temperature(self, name: str) -> bool:
        """Whether the model's maker advises sending none. It is then sent only one that the user chose."""
        return False

    def objection(self, spec: ModelRef, settings: CallSettings) -> str:
        """Why it cannot honour a row's settings, and the fix. Empty if it can. The server is not asked."""
        if "context_tokens" in spec.own and "context_tokens" not in self.takes:
            return "this server's context size cannot be set by a call. Leave out context_tokens"
        if settings.reasoning and not self.efforts:
            return f"{self.title.lower()} cannot set how a model thinks. Leave that out, or use Ollama"
        if settings.thinking and "thinking" not in self.takes:
            return (
                "this provider takes no thinking setting. Use reasoning_effort, as in @reasoning_effort=low"
            )
        if unknown := spec.own.keys() - {*UNIVERSAL, "reasoning_effort", "answered_by", *self.takes}:
            return f"{self.title} takes no {min(unknown)}. Leave that out"
        if settings.reasoning_effort not in ("", *self.efforts):
            return f"{self.title} takes a reasoning_effort of {', '.join(self.efforts)}"
        if settings.thinking_budget >= settings.max_tokens:
            return f"thinking would use up the output cap of {settings.max_tokens}. Lower it, or raise max_tokens"
        return ""

    def check_files(self, name: str, media_type: str, credentials: Credentials) -> None:
        """Raise FilesNotTaken if the model is known to refuse such a file, or to ignore it."""
        if not (self.takes_pdfs if media_type == PDF else self.takes_images):
            what = "PDFs" if media_type == PDF else "images"
            raise FilesNotTaken(f"{self.title} cannot take {what}. Choose a model of another provider.")

    def require_extra(self) -> None:
        if self.extra and not find_spec(self.extra[1]):
            package = self.extra[1].replace("_", "-")
            raise ProviderError(
                f"{self.title} needs Bakeoff's `{self.extra[0]}` extra. Run `pip install {package}`, or "
                f"`uv sync --extra {self.extra[0]}` in a checkout.",
                fatal=True,
            )

    def url(self, credentials: Credentials) -> str:
        return credentials.get(self.address_name, self.usual_url).rstrip("/").removesuffix(self.added_path)

    def login(self, credentials: Credentials) -> dict[str, str]:
        """The headers for a request that Bakeoff sends without the client."""
        return {"Authorization": f"Bearer {credentials.key(self.key_name)}", **credentials.headers}

    def endpoint(self, credentials: Credentials) -> tuple[str, int | None]:
        """The server's name, and how many requests it works on at once if that is limited."""
        return self.url(credentials), None

    @abstractmethod
    def list_models(self, credentials: Credentials) -> list[str]: ...

    @abstractmethod
    def connect(
        self, name: str, settings: CallSettings, credentials: Credentials, home: Path, progress: Progress
    ) -> Connection:
        """Make a client for the model. It may block, to download or load it."""

    def embeddings(self, name: str, credentials: Credentials) -> "Embeddings":
        raise ProviderError(f"{self.title} cannot embed. Use local, ollama:NAME or openai:NAME.", fatal=True)

    @abstractmethod
    def check(self, name: str, settings: CallSettings, credentials: Credentials, needs_tools: bool) -> None:
        """Raise a ProviderError that names the fix if a run on this model cannot work.

        It is `retryable` if the trouble may pass, and a run may then start.
        """

    def probe(self, url: str, credentials: Credentials, body: dict[str, Any]) -> None:
        """Make one tiny real call, since a list of models says little about a name, a key or tool calling."""
        headers = self.login(credentials)
        timeout = httpx.Timeout(PROBE_TIMEOUT_S, connect=LISTING_TIMEOUT_S)
        body = with_extra(body, credentials.extra_body)
        try:
            raise_inner_error(_request("POST", url, json=body, headers=headers, timeout=timeout))
        except Exception as error:
            reply = ErrorReply.behind(error)
            failure = from_exception(f"{self.title} at {_origin(url)}", error)
            # The model was reached, and only this call's tiny cap was in the way.
            capped = reply and names_the_cap(reply)
            if not isinstance(failure, ProviderError) or (capped and not failure.fatal):
                return
            slow = timed_out(error) and not isinstance(error, httpx.ConnectTimeout)
            may_pass = failure.retryable and (reply is not None or slow)
            raise ProviderError(_safe(failure, credentials), retryable=may_pass, fatal=not may_pass) from None

    def fetch(
        self, url: str, credentials: Credentials, method: str = "GET", **request: Any
    ) -> dict[str, Any]:
        """Get JSON about the server's models. Raises ListingUnavailable if it is up but will not say."""
        headers = self.login(credentials)
        try:
            found = _request(method, url, headers=headers, timeout=LISTING_TIMEOUT_S, **request)
            # Together lists its models in a bare array.
            return {"data": found} if isinstance(found, list) else dict(found)
        except Exception as error:
            message = _safe(from_exception(f"{self.title} at {_origin(url)}", error), credentials)
            reply = ErrorReply.behind(error)
            # 501 is how some servers say that they have no such path.
            is_up = reply is not None and reply.status != 401 and (reply.status < 500 or reply.status == 501)
            raise (ListingUnavailable if is_up else ProviderError)(message, fatal=True) from None


class ListingUnavailable(ProviderError):
    """The server is up and did not refuse the key. Chat may well work without a list of models."""


def chat_probe(name: str, cap_name: str, needs_tools: bool, settings: CallSettings) -> dict[str, Any]:
    """The probe as Chat Completions takes it."""
    body = {"model": name, "messages": [{"role": "user", "content": PROBE}], cap_name: PROBE_TOKENS}
    if needs_tools:
        body["tools"] = [{"type": "function", "function": PROBE_TOOL}]
    return body | settings.reasoning


def with_extra(body: dict[str, Any], extra: Mapping[str, Any]) -> dict[str, Any]:
    """The body with a named endpoint's extra fields. They join a table such as `options`, and replace nothing."""
    shared = [name for name in extra if isinstance(extra[name], dict) and isinstance(body.get(name), dict)]
    return {**extra, **body, **{name: extra[name] | body[name] for name in shared}}


def _request(method: str, url: str, **request: Any) -> Any:
    response = httpx.request(method, url, trust_env=not is_loopback(url), follow_redirects=True, **request)
    return response.raise_for_status().json()


def _safe(failure: Exception, credentials: Credentials) -> str:
    return credentials.clean(str(failure))[:MAX_MESSAGE]


def is_loopback(url: str) -> bool:
    """Whether the server is on this machine, and so must not be reached through the environment's proxy."""
    return httpx.URL(url).host in ("localhost", "127.0.0.1", "::1")


def _origin(url: str) -> str:
    return "/".join(url.split("/")[:3])
