"""Every provider's real client, and Tavily's, against a local server."""

import json
import os
import re
import time
from email.utils import formatdate

import pytest

from bakeoff.agents.models import ollama, openai
from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.models.failures import ErrorReply, from_reply
from bakeoff.agents.runtime.errors import ProviderError
from support.island import competent
from support.server import Raw, Reply, Server

PROVIDERS = ["openai", "fireworks", "ollama", "anthropic", "google", "azure"]
SERVICES = [*PROVIDERS, "tavily"]
QUOTA = '{"error": {"message": "You exceeded your current quota", "code": "insufficient_quota"}}'
WIFI_LOGIN = Raw(200, "<html>Welcome to the venue</html>", {"content-type": "text/html"})
CAPS = {
    "openai": "max_completion_tokens",
    "fireworks": "max_tokens",
    "ollama": "num_predict",
    "anthropic": "max_tokens",
    "google": "max_output_tokens",
    "azure": "max_completion_tokens",
}
LOGINS = {
    "anthropic": ("authorization", "Bearer secret-anthropic_api_key"),
    "google": ("x-goog-api-key", "secret-google_api_key"),
    "azure": ("api-key", "secret-azure_openai_api_key"),
}

GRADER_REPLIES = [
    ("Yes.", True),
    ("yes, it is relevant", True),
    ('{"score": "Yes"}', True),
    ('{"score": 1}', True),
    ("INCORRECT", False),
    ("not correct", False),
    ('```json\n{"score": "no"}\n```', False),
    ('Having read it, I think {"score": "yes"}', True),
    ("{'score': 'no'}", False),
    ('maybe {"score": 0}</think>{"score": 1}', True),
    ("I can't assess this", None),
    ("", None),
    ('{"score": "ye', None),
    ('{"score": 40}', None),
    ('<tool_call>[{"name": "grade", "arguments": {}}]</tool_call>', None),
]


@pytest.fixture
def failing(grid, server, island):
    """Runs the one web question, with the service's first requests answered by `failures`."""
    (island / "questions.csv").write_text("question,answer,route\nWhich country has Lima?,Peru,web\n")

    def run(service, *failures, **settings):
        seen, attribute = [], "search" if service == "tavily" else "script"
        usual = getattr(server, attribute)

        def script(request):
            seen.append(request)
            failure = failures[len(seen) - 1] if len(seen) <= len(failures) else usual
            return failure(request) if callable(failure) else failure

        setattr(server, attribute, script)
        where = {"web": "tavily"} if service == "tavily" else {"models": [f"{service}:good"]}
        results = grid.run(**where, **settings)
        return results, grid.stored(results), seen

    return run


@pytest.mark.parametrize("provider", PROVIDERS)
def test_success_sends_the_settings_and_counts_the_tokens(grid, server, provider):
    results = grid.run(
        models=[f"{provider}:good"], architectures=["react"], temperature=0.5, max_tokens=77, limit=1
    )
    (trial,) = grid.stored(results)
    assert (trial.status, trial.scores["answer"].value, trial.model_calls) == ("ok", 1, 8)
    assert (trial.usage.input_tokens, trial.usage.output_tokens) == (800, 80)
    request = server.chats[0]
    sent = request.body.get("options", request.chat)
    cap = CAPS[provider]
    assert (sent["temperature"], sent[cap]) == (0.5, 77)
    assert results.experiment.provenance.sent[f"{provider}:good"][cap] == 77
    header, key = LOGINS.get(provider, ("authorization", f"Bearer secret-{provider}_api_key"))
    assert request.headers[header] == key
    assert request.body.get("truncate") is (False if provider == "ollama" else None)


def test_the_direct_route_sends_what_the_stock_client_does_and_no_admin_key(grid, server, monkeypatch):
    from langchain_openai import ChatOpenAI

    from bakeoff.agents.models.openai_chat import DirectChatOpenAI

    monkeypatch.setenv("OPENAI_ADMIN_KEY", "the-admin-key")

    def sent():
        server.requests.clear()
        results = grid.run(architectures=["react", "corrective_rag"], limit=1, concurrency=1)
        assert [trial.status for trial in grid.stored(results)] == ["ok", "ok"]
        assert {chat.headers["authorization"] for chat in server.chats} == {"Bearer secret-openai_api_key"}
        # The server makes up an id for each tool call.
        return sorted(re.sub(r'(id": )"[^"]*"', "", json.dumps(c.body, sort_keys=True)) for c in server.chats)

    direct = sent()
    monkeypatch.setattr(DirectChatOpenAI, "_agenerate", ChatOpenAI._agenerate)
    assert direct == sent()


def test_openai_itself_is_called_through_the_responses_api(grid, server, monkeypatch):
    monkeypatch.setattr(openai, "OPENAI_URL", f"{server.url}/v1")
    results = grid.run(models=["openai:gpt-5"], limit=1)
    (trial,) = grid.stored(results)
    assert (trial.scores["answer"].value, trial.unreadable) == (1, 0)
    assert {(request.path, request.body["store"]) for request in server.chats} == {("/v1/responses", False)}
    assert "temperature" not in server.chats[0].body | results.experiment.provenance.sent["openai:gpt-5"]


@pytest.mark.parametrize("service", SERVICES)
@pytest.mark.parametrize(
    ("failure", "said"),
    [(Raw(401, "secret-openai_api_key"), "refused the key"), (Raw(429, QUOTA), "quota"), (Raw(432), "quota")],
)
def test_a_refused_key_or_an_empty_account_stops_the_run_at_once(failing, service, failure, said):
    results, trials, seen = failing(service, failure, retries=3, replicates=5, concurrency=1)
    assert (results.experiment.state, trials, len(seen)) == ("failed", [], 1)
    assert said in results.experiment.message
    assert "secret" not in results.experiment.message


@pytest.mark.parametrize("service", SERVICES)
@pytest.mark.slow
def test_retry_after_is_obeyed_and_left_out_of_the_latency(failing, service):
    _, (trial,), seen = failing(service, Raw(429, headers={"Retry-After": "1"}), retries=1)
    assert (trial.status, trial.scores["answer"].value) == ("ok", 1)
    assert seen[1].at - seen[0].at >= 1
    assert trial.wait_s >= 1
    assert max(span.start_s + span.duration_s for span in trial.spans) <= trial.latency_s + 1e-5


@pytest.mark.parametrize("service", SERVICES)
@pytest.mark.parametrize("failure", [Raw(500, headers={"Retry-After": "0"}), WIFI_LOGIN, "hang"])
@pytest.mark.slow
def test_an_outage_is_retried_by_one_layer_and_then_missing(failing, server, service, failure):
    hangs = {"timeout_s": 1.0, "deadline_s": 1.5} if failure == "hang" else {}
    failure = server.hang if hangs else failure
    results, (trial,), seen = failing(service, failure, failure, retries=1, **hangs)
    assert (trial.status, len(seen), results.cells[0].missing) == ("provider_error", 2, 1)
    assert {name: score.value for name, score in trial.scores.items()} == {"answer": None, "trajectory": None}
    assert ("wifi" in trial.error, "in time" in trial.error) == (failure is WIFI_LOGIN, bool(hangs))


def test_a_search_outage_is_not_handed_to_react_as_its_mistake(failing):
    _, (trial,), _ = failing("tavily", Raw(500), architectures=["react"])
    assert trial.status == "provider_error"


@pytest.mark.parametrize("provider", PROVIDERS)
def test_overflowing_the_context_is_the_agents_failure(failing, provider):
    _, (trial,), seen = failing(
        provider, Raw(400, '{"error": "the input length exceeds the context length"}'), retries=2
    )
    assert (trial.status, trial.scores["answer"].value, len(seen)) == ("limit", 0, 1)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_each_grader_reply_is_read_rightly_by_grader_and_judge(grid, server, island, provider):
    rows = "".join(f"r{n:02},Is the ferry number [{n}]?,140\n" for n in range(len(GRADER_REPLIES)))
    (island / "questions.csv").write_text(f"id,question,answer\n{rows}")

    def script(request):
        reply = next(reply for n, (reply, _) in enumerate(GRADER_REPLIES) if f"[{n}]" in request.text)
        return (
            Reply(reply, finish="length" if reply.endswith("ye") else "stop")
            if request.fields
            else "Anything."
        )

    server.script = script
    trials = grid.trials(models=[f"{provider}:good"], judge=f"{provider}:judge")
    expected = [verdict for _, verdict in GRADER_REPLIES]
    assert [trial.evidence[1].decision for trial in trials] == expected
    assert [trial.unreadable for trial in trials] == [int(verdict is None) for verdict in expected]
    assert [trial.scores["answer"].value for trial in trials] == expected


def test_tavily_is_asked_once_for_each_query_even_across_a_resume(grid, server, island):
    (island / "questions.csv").write_text(f"question,answer\nWhich country has Lima? {'pray ' * 100},Peru\n")
    server.script = lambda request: Raw(400) if len(server.chats) == 3 else competent(request)
    experiment = grid.create(web="tavily", replicates=3)
    grid.work(experiment)
    trials = grid.stored(grid.work(experiment, retry_errors=True))
    (search,) = [request for request in server.requests if request.path == "/search"]
    assert (len(search.body["query"]), search.headers["authorization"]) == (
        400,
        "Bearer secret-tavily_api_key",
    )
    assert [trial.scores["answer"].value for trial in trials] == [1, 1, 1]


def test_nothing_goes_to_tavily_or_langsmith_unless_chosen(grid, server, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "true")
    monkeypatch.setenv("LANGSMITH_API_KEY", "anything")
    grid.trials(judge="openai:judge")
    assert {request.path for request in server.requests} == {"/v1/chat/completions"}


def test_ollama_gets_one_request_at_a_time_and_loading_is_not_latency(grid, server):
    def script(request):
        time.sleep(0.7 if (first := len(server.chats) == 1) else 0.01)
        return Reply(competent(request), load_s=0.7 * first)

    server.script = script
    trials = grid.trials(models=["ollama:good"], concurrency=8)
    assert server.most_in_flight == 1
    assert max(trial.wait_s for trial in trials) >= 0.69


@pytest.mark.parametrize(
    ("model", "setup", "fix"),
    [
        ("ollama:absent", {}, "ollama pull absent"),
        ("ollama:no-tools", {}, "no tool calling"),
        ("ollama:good", {"down": True}, "ollama serve"),
        ("openai:good", {"reply": Raw(401)}, "refused the key"),
        ("openai:good", {"reply": WIFI_LOGIN}, "wifi"),
        ("fireworks:good", {"FIREWORKS_API_KEY": ""}, "FIREWORKS_API_KEY is not set"),
        ("fireworks:good", {"FIREWORKS_API_KEY": "secret with a space"}, "Copy it again"),
        *((f"{name}:good", {"reply": Raw(401)}, "refused the key") for name in LOGINS),
        *((f"{name}:good", {"reply": WIFI_LOGIN}, "wifi") for name in LOGINS),
        ("embedded:nowhere.gguf", {}, "neither a .gguf file"),
    ],
)
def test_doctor_and_the_check_before_a_run_name_the_fix(
    bakeoff, grid, server, monkeypatch, model, setup, fix
):
    if "reply" in setup:
        server.listing = setup["reply"]
        server.probe = lambda request: setup["reply"]
    if "FIREWORKS_API_KEY" in setup:
        monkeypatch.setenv("FIREWORKS_API_KEY", setup["FIREWORKS_API_KEY"])
    if "down" in setup:
        server.close()
    with pytest.raises(ProviderError, match=fix):
        grid.create(models=[model], architectures=["react"])
    doctor = bakeoff("doctor", "--model", model)
    assert (doctor.returncode, fix in doctor.stdout, "secret" in doctor.stdout, grid.store.all()) == (
        1,
        True,
        False,
        [],
    )


def test_a_server_with_no_model_list_can_still_be_used(grid, server):
    server.listing = Raw(404)
    assert grid.trials(limit=1)[0].status == "ok"


def test_a_key_is_read_from_dotenv_as_people_save_it(tmp_path, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    (tmp_path / ".env").write_bytes(
        b'\xef\xbb\xbfexport OPENAI_API_KEY="from-the-file " \r\nTAVILY_API_KEY=loses\r\n'
    )
    credentials = Credentials.from_environment({"FIREWORKS_API_KEY": "typed\n"})
    assert [credentials.key(f"{name}_API_KEY") for name in ("OPENAI", "TAVILY", "FIREWORKS")] == [
        *("from-the-file", "secret-tavily_api_key", "typed")
    ]
    assert "from-the-file" not in repr(credentials)


@pytest.mark.parametrize("provider", ["openai", *LOGINS])
def test_a_key_that_a_server_echoes_never_reaches_the_store(grid, server, store, provider):
    def script(request):
        key = request.headers[LOGINS.get(provider, ["authorization"])[0]]
        return (
            Raw(400, key)
            if "Lima" in request.text
            else f'{{"score": "yes", "reason": "{key}"}}'
            if request.fields
            else key
        )

    server.script = script
    trials = grid.trials(models=[f"{provider}:good"], judge=f"{provider}:judge")
    assert "[key]" in trials[0].answer
    assert "secret-" not in repr(trials) + repr(store.all())


def test_a_password_in_a_base_url_is_not_recorded():
    credentials = Credentials({"OLLAMA_HOST": "http://me:hunter2@box:11434"})
    assert credentials.clean("at http://me:hunter2@box:11434/api") == "at http://box:11434/api"


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":8080", "http://127.0.0.1:8080"),
        ("10.0.0.0:1", "http://10.0.0.0:1"),
        ("https://box/", "https://box"),
    ],
)
def test_ollama_host_as_the_server_accepts_it(host, url):
    assert ollama.Ollama().url(Credentials({"OLLAMA_HOST": host})) == url


def test_retry_after_may_be_a_date():
    failure = from_reply(
        "X", ErrorReply(503, "", {"retry-after": formatdate(time.time() + 100, usegmt=True)})
    )
    assert 90 < failure.retry_after <= 100


@pytest.mark.parametrize("who", ["openai", "ollama", "fireworks", *LOGINS, "an embedder", "an agent"])
def test_a_server_on_this_machine_is_not_reached_through_a_proxy(grid, monkeypatch, who):
    plan = {
        "an embedder": {"architectures": ["chain@retriever=dense,embedder=openai:e"]},
        "an agent": {"architectures": [f"{os.environ['OPENAI_BASE_URL']}@model=good"]},
    }.get(who, {"models": [f"{who}:good"]})
    proxy = Server(competent)
    for name in ("http_proxy", "HTTP_PROXY"):
        monkeypatch.setenv(name, proxy.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    (trial,) = grid.trials(**plan, limit=1)
    proxy.close()
    assert (trial.status, proxy.requests) == ("ok", [])
