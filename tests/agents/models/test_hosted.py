"""What is particular to Anthropic, Google and Azure, and to named endpoints."""

import json

import genai_prices
import pytest

from bakeoff.agents.models import endpoint, provider
from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.runtime.errors import InputError, ProviderError
from bakeoff.evals.jobs.preflight import survey
from bakeoff.evals.records.locations import ROOT
from bakeoff.evals.records.settings import find_credentials, read_settings, save_endpoint
from support.island import competent
from support.server import Raw, Reply

ONE = {"architectures": ["closed_book"], "limit": 1}
NEW = ["anthropic", "google", "azure"]
SEARCH = [("web_search", {"query": "ferry"})]


@pytest.mark.parametrize("model", ["anthropic:good@thinking=2000", "google:gemini-3-pro@thinking=on"])
def test_signed_thinking_is_sent_back_and_is_not_the_answer(grid, server, model):
    server.script = lambda chat: (
        Reply("140", thought="90?") if chat.results else Reply("", SEARCH, thought="Hm.")
    )
    (trial,) = grid.trials(models=[model], architectures=["react"], limit=1)
    assert trial.answer == "140"
    assert "c2lnbmVk" in json.dumps(server.chats[1].body)


@pytest.mark.parametrize(
    "model",
    ["anthropic:good@thinking=on", "anthropic:claude-sonnet-5-5", "google:gemini-3.6-flash@temperature=0.3"],
)
def test_a_model_that_takes_no_temperature_runs_and_says_so(grid, server, model):
    results = grid.run(models=[model], **ONE)
    assert server.chats[0].chat.get("temperature") is None
    assert f"{model} takes no temperature, so it used its own." in results.experiment.warnings


@pytest.mark.parametrize("name", NEW)
def test_what_the_service_refuses_is_left_out_or_lowered(grid, server, name):
    def script(request):
        chat = request.chat
        cap = next(chat[field] for field in chat if field.startswith("max_"))
        if chat.get("temperature") is not None:
            return Raw(400, "`temperature` is deprecated for this model.")
        if request.schema:
            return Raw(400, "This model does not support structured output.")
        if cap > 8192:
            return Raw(400, "max_tokens is too large")
        return '{"reason": "Same.", "score": "yes"}' if "<reference>" in request.text else "It is 140."

    server.script = script
    (trial,) = grid.trials(models=[f"{name}:good"], judge=f"{name}:judge", **ONE)
    assert trial.status == "ok"
    assert any(chat.schema for chat in server.chats)
    assert trial.scores["answer"].value == 1


@pytest.mark.parametrize("model", ["anthropic:claude-haiku-4-5", "google:gemini-2.5-pro", "azure:gpt-4.1"])
def test_cached_and_thinking_tokens_are_priced(grid, model):
    (trial,) = grid.trials(models=[f"{model}@temperature=0"], **ONE)
    seller, _, name = model.partition(":")
    # The list's rates change with the date.
    counts = genai_prices.Usage(input_tokens=100, cache_read_tokens=20, output_tokens=10)
    listed = genai_prices.calc_price(counts, name, provider_id=seller).total_price
    assert trial.cost_usd == pytest.approx(float(listed))


@pytest.mark.parametrize("name", NEW)
@pytest.mark.parametrize("reply", [{}, {"type": "error", "error": {"message": "Overloaded"}}, Raw(200, "[]")])
def test_a_failure_inside_a_200_is_retried_and_then_missing(grid, server, monkeypatch, name, reply):
    monkeypatch.setattr(endpoint, "_backoff", lambda state: 0)
    server.script = lambda chat: reply
    (trial,) = grid.trials(models=[f"{name}:good"], retries=1, **ONE)
    assert (trial.status, len(server.chats)) == ("provider_error", 2)


def test_a_prompt_that_google_blocks_is_missing(grid, server):
    server.script = lambda chat: {"promptFeedback": {"blockReason": "SAFETY"}}
    (trial,) = grid.trials(models=["google:good"], **ONE)
    assert "moderation" in trial.error


@pytest.mark.parametrize(
    ("name", "broken"),
    [
        ("google", Reply(finish="MALFORMED_FUNCTION_CALL")),
        *((n, Reply(calls=[("web_search", [1])])) for n in NEW),
    ],
)
def test_a_call_that_cannot_be_parsed_is_handed_back(grid, server, name, broken):
    server.script = lambda chat: "140" if chat.results else broken
    grid.trials(models=[f"{name}:good"], architectures=["react"], limit=1)
    assert "malformed" in server.chats[1].results[0]


@pytest.mark.parametrize("name", NEW)
def test_an_argument_that_cannot_be_sent_is_the_agents_fault(grid, own_agent, name):
    agent = own_agent("(await model.ainvoke('Hello', seed=object())).text")
    assert grid.trials(models=[f"{name}:good"], architectures=[agent], limit=1)[0].status == "agent_error"


@pytest.mark.parametrize("name", ["anthropic", "google"])
def test_a_missing_extra_names_the_command(grid, monkeypatch, name):
    monkeypatch.setattr(provider, "find_spec", lambda module: None)
    with pytest.raises(ProviderError, match=f"pip install langchain-{name}"):
        grid.create(models=[f"{name}:good"])


def test_models_are_listed():
    assert {"anthropic:good", "google:good"} <= set(survey(find_credentials(), NEW)[1])


def test_googles_key_has_two_names(monkeypatch):
    monkeypatch.delenv("GOOGLE_API_KEY")
    monkeypatch.setenv("GEMINI_API_KEY", "the-other-name")
    assert Credentials.from_environment().key("GOOGLE_API_KEY") == "the-other-name"


@pytest.mark.parametrize(
    ("version", "path"),
    [
        ("", "/openai/v1/chat/completions"),
        ("2024-10-21", "/openai/deployments/good/chat/completions?api-version=2024-10-21"),
    ],
)
def test_azure_is_called_on_either_api(grid, server, monkeypatch, version, path):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", f"{server.url}/openai/v1/")
    monkeypatch.setenv("OPENAI_API_VERSION", version)
    grid.trials(models=["azure:good"], **ONE)
    assert {request.path for request in (*server.probes, *server.chats)} == {path}


@pytest.mark.parametrize("protocol", ["openai", "ollama", "fireworks", *NEW])
def test_an_endpoint_gets_its_headers_and_fields_and_no_other_key(grid, server, store, monkeypatch, protocol):
    monkeypatch.setenv("GATE", "gateway-token")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "secret-token")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Other: secret-header")
    added = {"headers": {"authorization": "Token ${GATE}"}, "extra_body": {"routing": {"fast": True}}}
    save_endpoint("mine", {"provider": protocol, "base_url": server.url, **added})
    server.script = lambda chat: competent(chat) if chat.fields else chat.headers["authorization"]
    trials = grid.trials(models=["mine:good"], judge="mine:judge", limit=1)
    requests = [*server.probes, *server.requests]
    assert {request.headers["authorization"] for request in requests} == {"Token gateway-token"}
    assert all(chat.body["routing"] == {"fast": True} for chat in server.chats)
    assert "secret-" not in repr(requests)
    assert (
        "gateway-token" not in repr(trials) + repr(store.all()) + (store.home / "settings.toml").read_text()
    )


def test_the_endpoints_in_the_docs_are_valid(store):
    example = (ROOT / "docs/models.md").read_text("utf-8").partition("```toml")[2].partition("```")[0]
    (store.home / "settings.toml").write_text(example)
    assert read_settings().endpoints["vllm"].variables == ["VLLM_KEY", "GATEWAY_TOKEN"]


def test_an_endpoint_from_before_a_provider_of_its_name_stands_in_for_it(grid, server, store):
    (store.home / "settings.toml").write_text(f'[endpoints.anthropic]\nbase_url = "{server.url}/v1"\n')
    (trial,) = grid.trials(models=["anthropic:claude-haiku-4-5"], **ONE)
    assert server.chats[0].path == "/v1/chat/completions"
    assert trial.cost_usd is None


@pytest.mark.parametrize(
    "written",
    [
        '# Mine\r\n[endpoints.old]  # the first\r\nbase_url = "URL"\r\n\r\n[prices."old:m"]\r\ninput = 1\r\noutput = 2',
        '# Mine\nendpoints.old.base_url = "URL"\n',
    ],
)
def test_adding_an_endpoint_keeps_the_rest_of_the_file(store, server, written):
    file = store.home / "settings.toml"
    written = written.replace("URL", server.url)
    file.write_bytes(written.encode())
    save_endpoint("new", {"base_url": server.url, "headers": {"X-Team": "search"}})
    assert list(read_settings().endpoints) == ["old", "new"]
    assert set(written.splitlines()) <= set(file.read_text().splitlines())


@pytest.mark.parametrize(
    ("name", "fields", "fix"),
    [
        ("My box", {}, "lower-case"),
        ("google", {}, "another name"),
        ("new", {"base_url": "localhost:8000"}, "http://"),
        ("new", {"base_url": "http://me:hunter2@localhost"}, "password"),
        ("new", {"api_key_env": "sk-hunter2"}, "not the key"),
        ("new", {"headers": {"X-Api-Key": "hunter2"}}, "in a variable"),
        ("new", {"extra_body": {"options": {"num_predict": 9}}}, "after the model"),
        ("new", {"extra_body": {"top_k": None}}, "null"),
    ],
)
def test_a_bad_endpoint_names_the_fix_and_stores_nothing(store, server, name, fields, fix):
    with pytest.raises(InputError, match=fix) as refusal:
        save_endpoint(name, {"base_url": server.url} | fields)
    assert "hunter2" not in str(refusal.value)
    assert not (store.home / "settings.toml").exists()
