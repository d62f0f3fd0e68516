"""The providers by name. A new one is a file beside this and a line here."""

from dataclasses import replace

from bakeoff.agents.models.anthropic import Anthropic
from bakeoff.agents.models.azure import Azure
from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.models.embedded import Embedded
from bakeoff.agents.models.fireworks import Fireworks
from bakeoff.agents.models.google import Google
from bakeoff.agents.models.named import Named
from bakeoff.agents.models.ollama import Ollama
from bakeoff.agents.models.openai import OpenAI
from bakeoff.agents.models.provider import HOSTED_CAP, Provider
from bakeoff.agents.models.spec import CallSettings, ModelRef
from bakeoff.agents.runtime.errors import InputError

PROVIDERS: dict[str, Provider] = {
    "embedded": Embedded(),
    "ollama": Ollama(),
    "fireworks": Fireworks(),
    "openai": OpenAI(),
    "anthropic": Anthropic(),
    "google": Google(),
    "azure": Azure(),
}


def protocols() -> list[str]:
    """The providers whose protocol a named endpoint can speak, the usual one first."""
    names = [name for name, provider in PROVIDERS.items() if provider.address_name]
    return sorted(names, key=lambda name: name != "openai")


def providers(credentials: Credentials) -> dict[str, Provider]:
    """The built-in providers and the user's named endpoints."""
    named = {
        name: Named(name, server, PROVIDERS[server.provider]) for name, server in credentials.servers.items()
    }
    return PROVIDERS | named


def provider_of(spec: ModelRef, credentials: Credentials) -> Provider:
    known = providers(credentials)
    if spec.provider not in known:
        raise InputError(f"'{spec}' has an unknown provider. Begin it with one of: {', '.join(known)}.")
    return known[spec.provider]


def settings_for(spec: ModelRef, shared: CallSettings, credentials: Credentials) -> CallSettings:
    """A row's full settings, with its provider's usual cap if it was given none."""
    settings = spec.settings(shared)
    if settings.max_tokens:
        return settings
    provider = providers(credentials).get(spec.provider)
    cap = provider.usual_cap(spec.name, settings, credentials) if provider else HOSTED_CAP
    return replace(settings, max_tokens=cap)


def check_settings(spec: ModelRef, settings: CallSettings, credentials: Credentials) -> None:
    if objection := provider_of(spec, credentials).objection(spec, settings):
        raise InputError(f"In '{spec}', {objection}.")
