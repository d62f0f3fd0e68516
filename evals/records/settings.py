"""The user's settings file: named endpoints and prices."""

import re
import tomllib
from collections.abc import Mapping
from typing import Annotated, Any

from filelock import FileLock
from pydantic import AfterValidator, Field

from bakeoff.agents.models.credentials import Credentials, Server
from bakeoff.agents.models.spec import ModelRef
from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.files import write_whole
from bakeoff.evals.records.locations import home
from bakeoff.evals.records.validation import Record, read_toml, validated

# An endpoint may have the name of any other provider, and then stands in for it: such files were valid before it came.
RESERVED = ("embedded", "ollama", "fireworks", "openai")


def _check_name(name: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_-]*", name):
        raise ValueError("a name is lower-case letters, digits, - and _, and begins with a letter")
    if name in RESERVED:
        raise ValueError(f"{name} is a built-in provider. Give the endpoint another name")
    return name


def _check_protocol(server: Server) -> Server:
    # Imported here, so that reading a stored plan loads no HTTP client.
    from bakeoff.agents.models.providers import protocols

    if server.provider not in protocols():
        raise ValueError(f"provider must be one of {', '.join(protocols())}")
    return server


_EndpointName = Annotated[str, AfterValidator(_check_name)]


# As a table's key: spelt as a ModelRef is, and looked up by any string.
ModelName = Annotated[str, ModelRef]


class Price(Record):
    """US dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached: float | None = Field(default=None, ge=0)


class Settings(Record):
    endpoints: dict[_EndpointName, Annotated[Server, AfterValidator(_check_protocol)]] = Field(
        default_factory=dict
    )
    prices: dict[ModelName, Price] = Field(default_factory=dict)


def read_settings() -> Settings:
    path = home() / "settings.toml"
    return validated(Settings, read_toml(path), str(path)) if path.exists() else Settings()


def holds_secret(address: str) -> bool:
    """Whether an address has a password or a query, which may be a key."""
    return bool(re.match(r"\w+://[^/]*@", address)) or "?" in address


def save_endpoint(name: str, fields: Mapping[str, Any], replacing: str | None = None) -> None:
    """Add an endpoint, or put it in the place of the one called `replacing`."""
    new = validated(Settings, {"endpoints": {name: fields}}, "The endpoint", form=True).endpoints[name]
    if holds_secret(new.base_url):
        raise InputError(
            "The address would be stored, so it cannot hold a password or a query. Use a header."
        )
    _change_endpoints(replacing, {name: new})


def remove_endpoint(name: str) -> None:
    _change_endpoints(name, {})


def _change_endpoints(old: str | None, new: dict[str, Server]) -> None:
    """Replace the endpoint `old` with `new` in settings.toml, leaving the rest as the user wrote it."""
    import tomlkit

    from bakeoff.agents.models.providers import PROVIDERS

    path = (home() / "settings.toml").resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(home() / "settings.lock"):
        others = {name: server for name, server in read_settings().endpoints.items() if name != old}
        if taken := (new.keys() - {old}) & {*PROVIDERS, *others}:
            raise InputError(f"There is already a provider called {min(taken)}. Choose another name.")
        written = path.read_bytes().decode("utf-8-sig") if path.exists() else ""
        document = tomlkit.parse(written)
        try:
            table = document.setdefault("endpoints", tomlkit.table(is_super_table=True))
            if old not in new:
                table.pop(old or "", None)
            table.update({name: server.model_dump(exclude_defaults=True) for name, server in new.items()})
            text = tomlkit.dumps(document)
            whole = validated(Settings, tomllib.loads(text), str(path)).endpoints == others | new
        except (ValueError, TypeError):
            whole = False
        if not whole:
            raise InputError(
                f"That cannot be written to {path}. Leave out any null, or change it there by hand."
            )
        try:
            write_whole(path, re.sub("\r?\n", "\r\n" if "\r\n" in written else "\n", text), 0o600)
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}.") from None


def find_credentials(typed_keys: Mapping[str, str] | None = None) -> Credentials:
    return Credentials.from_environment(typed_keys, read_settings().endpoints)
