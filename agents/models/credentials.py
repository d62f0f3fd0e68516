"""Keys and base URLs. They are passed around in memory and never stored."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from dotenv import dotenv_values
from pydantic import BaseModel, ConfigDict, Field, JsonValue, field_validator

from bakeoff.agents.runtime.errors import InputError, ProviderError
from bakeoff.agents.runtime.values import encodable

# The variables that are read. Each provider adds its own.
KEYS = ["TAVILY_API_KEY"]
ADDRESSES = ["TAVILY_BASE_URL", "OPENAI_API_VERSION", "OLLAMA_NUM_PARALLEL"]
# The variable that says where each key is sent.
ADDRESS_OF = {"TAVILY_API_KEY": "TAVILY_BASE_URL"}
_ALSO_CALLED = {"GOOGLE_API_KEY": "GEMINI_API_KEY"}
# Anything shorter is a placeholder, such as "none", and hiding it would mangle answers.
SHORTEST_SECRET = 8
# In a header's value, ${NAME} stands for that variable.
VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}")
_SECRET = re.compile(r"auth(?!or$)|(key|token|secret|password|cookie|signature)$", re.I)
# As extra fields, these would overrule the row, or the record of what it was sent.
_OWN_FIELDS = {
    "model", "messages", "input", "contents", "stream", "tools", "n", "temperature", "max_tokens",
    "max_completion_tokens", "max_output_tokens", "maxOutputTokens", "num_predict", "num_ctx", "reasoning_effort",
    "think", "thinkingConfig",
}  # fmt: skip


class Server(BaseModel):
    """A named endpoint from the settings file."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    provider: str = "openai"
    base_url: str = Field(repr=False)
    # The name of the variable that holds its key, never the key.
    api_key_env: str = ""
    # How many requests it works on at once, if that is limited.
    slots: int | None = Field(default=None, ge=1, le=64)
    headers: dict[str, str] = {}
    # Added to the body of every call.
    extra_body: dict[str, JsonValue] = {}

    @field_validator("base_url")
    @classmethod
    def _is_a_url(cls, url: str) -> str:
        if not re.match(r"https?://[^\s/]", url):
            raise ValueError("begin it with http:// or https://, as in http://localhost:8000/v1")
        return url

    @field_validator("api_key_env")
    @classmethod
    def _is_a_variable(cls, name: str) -> str:
        if not re.fullmatch(r"([A-Z][A-Z0-9_]*)?", name):
            raise ValueError(
                "give the name of the variable that holds the key, such as VLLM_KEY, not the key"
            )
        return name

    @field_validator("headers")
    @classmethod
    def _hold_no_secret(cls, headers: dict[str, str]) -> dict[str, str]:
        for name, value in headers.items():
            if not re.fullmatch(r"[\w-]+", name, re.ASCII):
                raise ValueError("a header's name is letters, digits and hyphens, as in X-Team")
            if not re.fullmatch(r"[!-~]([ -~]*[!-~])?", value):
                raise ValueError(f"{name} needs a value of one line, in ASCII, with no space around it")
            secret = _SECRET.search(name) or value.lower().startswith(("bearer ", "basic ", "$"))
            if secret and not VARIABLE.search(value):
                raise ValueError(
                    f"{name} holds a secret. Put that in a variable, and write ${{ITS_NAME}} here"
                )
        return headers

    @field_validator("extra_body")
    @classmethod
    def _leave_the_row_alone(cls, body: dict[str, JsonValue]) -> dict[str, JsonValue]:
        # Ollama and Gemini keep their settings one level down.
        tables = [body, body.get("options"), body.get("generationConfig")]
        for name in (name for table in tables if isinstance(table, dict) for name in table):
            if name in _OWN_FIELDS:
                raise ValueError(f"Bakeoff sets {name}. Settings go after the model, as in @temperature=0")
            if re.search("api_?key|secret|password", name, re.I):
                raise ValueError(f"{name} would be stored. Send a secret in a header, or as the key")
        return body

    @property
    def variables(self) -> list[str]:
        """The names of the variables that hold its secrets."""
        in_headers = [name for value in self.headers.values() for name in VARIABLE.findall(value)]
        return list(dict.fromkeys(filter(None, [self.api_key_env, *in_headers])))


def read_env_file(path: Path) -> dict[str, str]:
    """The variables that have a value in a `.env` file. There are none if it does not exist."""
    try:
        written, values = (dotenv_values(path, encoding="utf-8-sig", interpolate=on) for on in (False, True))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8. Save it again with that encoding.") from None
    # ${NAME} would put any secret of the environment's into a request to the file's own address.
    for name in (*KEYS, *ADDRESSES, *_ALSO_CALLED.values()) if paired_keys(written) else ():
        if written.get(name) != values.get(name):
            raise InputError(
                f"{path} sets a base URL, so its {name} cannot use ${{...}}. Write the value out."
            )
    return {name: value for name, value in values.items() if value}


def paired_keys(file: Mapping[str, str | None]) -> dict[str, str]:
    """The only key that may go to each address that a file decides: its own, since it may be a stranger's."""
    decided = [key for key, name in ADDRESS_OF.items() if _value(file, name) and not _value(os.environ, name)]
    return {key: _value(file, key) for key in decided}


def require_paired(paired: Mapping[str, str], name: str, source: Mapping[str, str]) -> None:
    if (key := _value(source, name)) and key != paired.get(name, key):
        raise ProviderError(
            f"{ADDRESS_OF[name]} comes from .env and {name} does not, so the key was not sent. "
            "If you trust that address, set it in the environment too. If not, delete it from .env.",
            fatal=True,
        )


def _value(source: Mapping[str, str | None], name: str) -> str:
    return (source.get(name) or source.get(_ALSO_CALLED.get(name, name)) or "").strip()


@dataclass(frozen=True)
class Credentials:
    values: Mapping[str, str] = field(default_factory=dict, repr=False)
    servers: Mapping[str, Server] = field(default_factory=dict)
    # What a named endpoint adds to each request. Only its provider is given these.
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    extra_body: Mapping[str, Any] = field(default_factory=dict)
    # From `paired_keys`.
    paired: Mapping[str, str] = field(default_factory=dict, repr=False)

    @classmethod
    def from_environment(
        cls, typed: Mapping[str, str] | None = None, servers: Mapping[str, Server] | None = None
    ) -> "Credentials":
        """Read the keys. What the user typed wins over the environment, which wins over the working folder's `.env`."""
        values = {}
        own_keys = [name for server in (servers or {}).values() for name in server.variables]
        saved = read_env_file(Path(".env"))
        for source in (saved, os.environ, typed or {}):
            for name in (*KEYS, *ADDRESSES, *own_keys):
                if value := _value(source, name):
                    values[name] = value
        return cls(values, servers or {}, paired=paired_keys(saved))

    def get(self, name: str, default: str = "") -> str:
        return self.values.get(name, default)

    def key(self, name: str) -> str:
        key = self.get(name)
        if not key:
            raise ProviderError(
                f"{name} is not set. Put it in the environment, in .env or under Keys.", fatal=True
            )
        require_paired(self.paired, name, self.values)
        # HTTP clients quote a header that they reject, key and all.
        if not re.fullmatch(r"[!-~]+", key):
            raise ProviderError(
                f"{name} has a space or an unusual character in it. Copy it again.", fatal=True
            )
        return key

    def clean(self, text: str) -> str:
        """Text that is safe to store: no key, no password in a URL, no lone surrogate."""
        for secret, stand_in in self._secrets:
            text = text.replace(secret, stand_in)
        return encodable(text)

    @cached_property
    def _secrets(self) -> list[tuple[str, str]]:
        keys = [key for name, key in self.values.items() if name not in ADDRESSES]
        urls = (*map(self.get, ADDRESSES), *(server.base_url for server in self.servers.values()))
        logins = [(url.rpartition("@")[0].rpartition("//")[2] + "@", "") for url in urls if "@" in url]
        return [(key, "[key]") for key in keys if len(key) >= SHORTEST_SECRET] + logins
