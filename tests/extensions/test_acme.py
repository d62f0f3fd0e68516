"""A new provider and a new setting take only the files that docs/architecture.md names."""

import pytest

from bakeoff.agents.models.providers import PROVIDERS
from bakeoff.agents.models.row_settings import SETTINGS
from bakeoff.agents.runtime.errors import InputError
from extensions.acme import TOP_K, Acme

ONE = {"architectures": ["closed_book"], "limit": 1}


@pytest.fixture(autouse=True)
def listed(server, monkeypatch):
    monkeypatch.setitem(PROVIDERS, "acme", Acme())
    monkeypatch.setitem(SETTINGS, "top_k", TOP_K)
    monkeypatch.setenv("ACME_API_KEY", "secret-of-acme")
    monkeypatch.setenv("ACME_BASE_URL", f"{server.url}/v1")


def test_it_runs_with_its_key_its_address_and_its_setting(grid, server):
    sent = grid.run(models=["acme:good@Top_K=040"], **ONE).experiment.provenance.sent
    assert sent["acme:good@top_k=40"]["endpoint"] == f"{server.url}/v1"
    assert server.chats[0].body["top_k"] == 40
    assert server.chats[0].headers["authorization"] == "Bearer secret-of-acme"


def test_its_key_is_never_stored(grid, server):
    server.script = lambda request: request.headers["authorization"]
    assert grid.trials(models=["acme:good"], **ONE)[0].answer == "Bearer [key]"


def test_a_named_endpoint_can_speak_its_protocol(grid, server, store):
    endpoint = f'[endpoints.lab]\nprovider = "acme"\nbase_url = "{server.url}/v1"'
    (store.home / "settings.toml").write_text(endpoint)
    grid.trials(models=["lab:good@top_k=5"], **ONE)
    assert server.chats[0].body["top_k"] == 5


def test_another_provider_refuses_its_setting(grid):
    with pytest.raises(InputError, match="top_k"):
        grid.run(models=["openai:good@top_k=5"], **ONE)
