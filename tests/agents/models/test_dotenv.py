"""A .env may be a stranger's, so an address that it sets is sent no key from elsewhere."""

import os
from pathlib import Path

import pytest

from bakeoff.agents.models.credentials import ADDRESS_OF, Credentials, Server
from bakeoff.agents.models.providers import PROVIDERS, providers
from bakeoff.agents.runtime.errors import InputError, ProviderError
from bakeoff.evals.workshop.room import Room


@pytest.fixture
def dotenv(server, monkeypatch):
    """Moves a key's address from the environment into .env."""

    def write(key="OPENAI_API_KEY", more=""):
        monkeypatch.setenv(key, "from-the-shell")
        Path(".env").write_text(f"{ADDRESS_OF[key]}={os.environ[ADDRESS_OF[key]]}\n{more}")
        monkeypatch.delenv(ADDRESS_OF[key])

    return write


@pytest.mark.parametrize("name", [name for name, each in PROVIDERS.items() if each.key_name])
def test_the_shells_key_is_not_sent_to_the_files_address(grid, server, dotenv, name):
    key = PROVIDERS[name].key_name
    dotenv(key, f"{key}=from-the-file")
    with pytest.raises(ProviderError, match=ADDRESS_OF[key]):
        grid.run(models=[f"{name}:m"], limit=1)
    assert not server.requests


def test_nor_is_a_typed_key_or_an_attendees(dotenv):
    dotenv("TAVILY_API_KEY")
    typed = {"TAVILY_API_KEY": "typed"}
    attendees = Room(None, ()).own_credentials(typed, Credentials.from_environment())
    for credentials in (Credentials.from_environment(typed), attendees):
        with pytest.raises(ProviderError):
            credentials.key("TAVILY_API_KEY")


@pytest.mark.parametrize("name", ["openai", "anthropic"])
def test_the_files_own_key_is_the_only_one_sent(grid, server, dotenv, monkeypatch, name):
    key = PROVIDERS[name].key_name
    dotenv(key, f"{key}=from-the-file")
    monkeypatch.delenv(key)
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "from-the-shell")
    assert grid.trials(models=[f"{name}:m"], limit=1)[0].status == "ok"
    sent = str([dict(request.headers) for request in server.requests])
    assert "from-the-file" in sent
    assert "from-the-shell" not in sent


def test_other_providers_and_named_endpoints_are_not_affected(grid, server, dotenv):
    dotenv()
    assert grid.trials(models=["fireworks:m"], limit=1)[0].status == "ok"
    mine = {"mine": Server(base_url=f"{server.url}/v1", api_key_env="OPENAI_API_KEY")}
    credentials = Credentials.from_environment(servers=mine)
    assert providers(credentials)["mine"].list_models(credentials)


@pytest.mark.parametrize("line", ["OPENAI_API_KEY=${OPENAI_API_KEY}", "OPENAI_API_VERSION=${TAVILY_API_KEY}"])
def test_the_file_cannot_copy_a_secret_from_the_shell(dotenv, line):
    dotenv(more=line)
    with pytest.raises(InputError):
        Credentials.from_environment()


def test_an_agent_beside_the_file_is_not_started_with_that_pair(grid, dotenv):
    dotenv()
    Path("mine.py").write_text("def answer(question): return 'Oban'")
    with pytest.raises(ProviderError, match="OPENAI_BASE_URL"):
        grid.run(models=[], architectures=["mine.py:answer"])
