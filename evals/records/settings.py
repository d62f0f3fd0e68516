"""The user's settings file: named endpoints and prices."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import AfterValidator, Field

from bakeoff.agents.models.access import Access, Server
from bakeoff.agents.models.providers import PROVIDERS
from bakeoff.evals.records.locations import home
from bakeoff.evals.records.plan import ModelName, Price
from bakeoff.evals.records.validation import Record, read_toml, validated


def _not_built_in(name: str) -> str:
    if name in PROVIDERS:
        raise ValueError(f"{name} is a built-in provider. Give the endpoint another name")
    return name


_EndpointName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_-]*$"), AfterValidator(_not_built_in)]


class Settings(Record):
    endpoints: dict[_EndpointName, Server] = Field(default_factory=dict)
    prices: dict[ModelName, Price] = Field(default_factory=dict)


def read_settings() -> Settings:
    path = home() / "settings.toml"
    return validated(Settings, read_toml(path), str(path)) if path.exists() else Settings()


def find_access(typed_keys: Mapping[str, str] | None = None) -> Access:
    return Access.from_environment(typed_keys, read_settings().endpoints)
