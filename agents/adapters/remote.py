"""What agents behind a URL share: their address, their secrets, and whose fault a failed request is."""

import os
import re
import ssl
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TypeVar

import httpx

from bakeoff.agents.adapters.options import Options
from bakeoff.agents.adapters.secrets import GIVE_A_KEY
from bakeoff.agents.models.credentials import Credentials, read_env_file
from bakeoff.agents.models.endpoint import Service
from bakeoff.agents.models.failures import ErrorReply
from bakeoff.agents.models.provider import is_loopback
from bakeoff.agents.runtime.errors import InputError, ModelUnavailable, ProviderError

T = TypeVar("T")

SETTINGS = ("api_key_env", "header.NAME")


@cache
def _tls() -> ssl.SSLContext:
    # Loading the certificates takes longer than many replies.
    return httpx.create_ssl_context()


@dataclass(frozen=True)
class Remote:
    url: str
    headers: Mapping[str, str] = field(repr=False)
    secrets: Credentials

    @classmethod
    def at(cls, url: str, options: Options) -> "Remote":
        try:
            host = httpx.URL(url).host
        except httpx.InvalidURL:
            host = ""
        if not host:
            raise InputError(
                f"'{url}' is not a URL. Write it as http://localhost:8000/ask, with options after an @."
            )
        variables = {header: options.text(option) for header, option in options.under("header").items()}
        bearer = options.text("api_key_env")
        known = read_env_file(Path(".env")) | dict(os.environ)
        values = {name: known.get(name, "").strip() for name in (bearer, *variables.values()) if name}
        for name, value in values.items():
            if not re.fullmatch(r"[ -~]+", value):
                problem = "has an unusual character in it" if value else "is not set"
                raise InputError(f"{name} {problem}. Put it in the environment or in .env, for {url}.")
        headers = {header: values[name] for header, name in variables.items()}
        if bearer:
            headers["Authorization"] = f"Bearer {values[bearer]}"
        _tls()
        # A server may quote a token without the word before it.
        tokens = {f"{name} token": value.split()[-1] for name, value in values.items()}
        return cls(url, headers, Credentials(values | tokens))

    async def ask(
        self,
        service: Service,
        send: Callable[[httpx.AsyncClient], Awaitable[T]],
        if_refused: str,
        loading_s: Callable[[T], float] = lambda reply: 0.0,
    ) -> T:
        """Call `send` with the run's timeout and retries. An outage ends the trial, as a model's would."""
        proxied = not is_loopback(self.url)

        async def attempt() -> T:
            client = httpx.AsyncClient(headers=self.headers, verify=_tls(), timeout=None, trust_env=proxied)
            async with client:
                try:
                    return await send(client)
                except httpx.HTTPStatusError as error:
                    raise self._failure(error.response, if_refused) from None

        ours = replace(service, name=f"The agent at {self.url}", credentials=self.secrets)
        return await ours.call(attempt, loading_s=loading_s)

    def _failure(self, response: httpx.Response, if_refused: str) -> Exception:
        status = response.status_code
        said = f"The agent at {self.url} answered HTTP {status}."
        quoted = f"It said: {self.secrets.clean(response.text)[:200]}"
        if status in (401, 403):
            return ModelUnavailable(f"{said} Check its key. {GIVE_A_KEY}")
        if status < 400:
            return ModelUnavailable(
                f"{said} Give the URL that it redirects to: {response.headers.get('location')}"
            )
        if status in (404, 405, 415):
            return ModelUnavailable(f"{said} Check the URL's path. {if_refused}")
        if status in (400, 422):
            return ProviderError(f"{said} {if_refused} {quoted}")
        return ErrorReply(status, self.secrets.clean(response.text), response.headers)
