"""Keys and base URLs. They are passed around in memory and never stored."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from dotenv import dotenv_values
from pydantic import BaseModel, ConfigDict, Field

from bakeoff.agents.runtime.errors import InputError, ProviderError

KEYS = ("OPENAI_API_KEY", "FIREWORKS_API_KEY", "TAVILY_API_KEY", "OLLAMA_API_KEY")
ADDRESSES = ("OPENAI_BASE_URL", "FIREWORKS_BASE_URL", "TAVILY_BASE_URL", "OLLAMA_HOST", "OLLAMA_NUM_PARALLEL")
# Anything shorter is a placeholder, such as "none", and hiding it would mangle answers.
SHORTEST_SECRET = 8


class Server(BaseModel):
    """A named endpoint from the settings file."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    provider: Literal["openai", "ollama", "fireworks"] = "openai"
    base_url: str = Field(pattern="^https?://", repr=False)
    # The name of the variable that holds its key, never the key.
    api_key_env: str = Field(default="", pattern=r"^([A-Z][A-Z0-9_]*)?$")
    # How many requests it works on at once, if that is limited.
    slots: int | None = Field(default=None, ge=1, le=64)


@dataclass(frozen=True)
class Access:
    values: Mapping[str, str] = field(default_factory=dict, repr=False)
    servers: Mapping[str, Server] = field(default_factory=dict)

    @classmethod
    def from_environment(
        cls, typed: Mapping[str, str] | None = None, servers: Mapping[str, Server] | None = None
    ) -> "Access":
        """What the user typed wins over the environment, which wins over `.env` in the working folder."""
        try:
            saved = dotenv_values(Path(".env"), encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise InputError(".env is not UTF-8. Save it again with that encoding.") from None
        values = {}
        own_keys = [server.api_key_env for server in (servers or {}).values()]
        for source in (saved, os.environ, typed or {}):
            for name in (*KEYS, *ADDRESSES, *own_keys):
                if value := (source.get(name) or "").strip():
                    values[name] = value
        return cls(values, servers or {})

    def get(self, name: str, default: str = "") -> str:
        return self.values.get(name, default)

    def key(self, name: str) -> str:
        key = self.get(name)
        if not key:
            raise ProviderError(
                f"{name} is not set. Put it in the environment, in .env or under Keys.", fatal=True
            )
        # HTTP clients quote a header that they reject, key and all.
        if not re.fullmatch(r"[!-~]+", key):
            raise ProviderError(
                f"{name} has a space or an unusual character in it. Copy it again.", fatal=True
            )
        return key

    def clean(self, text: str) -> str:
        """Text that is safe to store: no key, no password in a URL, no lone surrogate."""
        for name, key in self.values.items():
            if name not in ADDRESSES and len(key) >= SHORTEST_SECRET:
                text = text.replace(key, "[key]")
        for address in (*map(self.get, ADDRESSES), *(server.base_url for server in self.servers.values())):
            if "@" in address:
                text = text.replace(address.rpartition("@")[0].rpartition("//")[2] + "@", "")
        return text.encode(errors="replace").decode()
