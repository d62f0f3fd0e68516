"""Whose fault a failure is. The bodies have the shape and key phrases that the services document or users report."""

import json
import socket
import struct
import threading

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bakeoff.agents.models import endpoint, providers
from bakeoff.agents.models.failures import ErrorReply, from_reply, service_failure
from bakeoff.agents.runtime.errors import ModelUnavailable, ProviderError, TrialEnded
from support.island import competent
from support.server import Raw, Reply, call

PROVIDERS = ["openai", "fireworks", "ollama"]
ALL_PROVIDERS = [*PROVIDERS, "anthropic", "google", "azure"]
QUOTA = "You exceeded your current quota, please check your plan and billing details."


def error(message, **fields):
    return {"error": {"message": message, **fields}}


def gemini_quota(quota_id):
    details = [
        {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": quota_id}]},
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "17s"},
    ]
    return [error(QUOTA, code=429, status="RESOURCE_EXHAUSTED", details=details)]


KNOWN = {
    "OpenAI, no credit": (429, error(QUOTA, code="insufficient_quota"), "stop the run"),
    "OpenAI, rate": (429, error("Rate limit reached for gpt-4o.", code="rate_limit_exceeded"), "retry"),
    "OpenAI, no model": (
        404,
        error("The model `x` does not exist", code="model_not_found"),
        "stop the model",
    ),
    "OpenAI, no model, 400": (400, error("Does not exist.", code="model_not_found"), "stop the model"),
    "OpenAI, model not allowed": (403, error("No access to it.", code="model_not_found"), "stop the model"),
    "OpenAI, long prompt": (400, error("Too long.", code="context_length_exceeded"), "limit"),
    "OpenAI, cap spent": (
        400,
        error("Could not finish: max_tokens or model output limit was reached"),
        "limit",
    ),
    "OpenAI, stray result": (400, error("messages with role 'tool' must be a response to a call"), "agent"),
    "OpenAI, stray argument": (400, error("Unknown parameter: 'temprature'."), "agent"),
    "OpenAI, region": (403, error("Country, region, or territory not supported"), "stop the run"),
    "Azure, filter": (400, error("The response was filtered", code="content_filter"), "lose the trial"),
    "Anthropic, no credit": (400, error("Your credit balance is too low"), "stop the run"),
    "Anthropic, overloaded": (529, error("Overloaded", type="overloaded_error"), "retry"),
    "Gemini, by the minute": (429, gemini_quota("GenerateRequestsPerMinutePerProjectPerModel"), "retry"),
    "Gemini, by the day": (429, gemini_quota("GenerateRequestsPerDayPerProjectPerModel"), "stop the run"),
    "Gemini, not in the plan": (
        429,
        error(f"{QUOTA} limit: 0, model: x. Please retry in 4s."),
        "stop the run",
    ),
    "Gemini, bad key": (400, [error("Please pass a valid API key")], "stop the run"),
    "Gemini, long prompt": (400, [error("The input token count (9) exceeds the maximum")], "limit"),
    "DeepSeek, no credit": (402, error("Insufficient Balance"), "stop the run"),
    "DeepSeek, no model": (400, error("Model Not Exist"), "stop the model"),
    "Groq, bad call": (400, error("Failed to call a function.", code="tool_use_failed"), "malformed"),
    "Groq, bad JSON": (400, error("Failed to generate JSON.", code="json_validate_failed"), "malformed"),
    "Groq, retired": (400, error("It is retired.", code="model_decommissioned"), "stop the model"),
    "Ollama, bad JSON": (500, {"error": "failed to parse JSON: unexpected end of JSON input"}, "malformed"),
    "Ollama, bad XML": (500, {"error": "XML syntax error on line 8: unexpected EOF"}, "malformed"),
    "Ollama, wrong tag": (500, {"error": "expected element type <function> but have <a>"}, "malformed"),
    "Ollama, quoting": (500, {"error": "error parsing tool call: raw='insufficient_quota'"}, "malformed"),
    "Ollama, crash": (500, {"error": "llama runner process has terminated"}, "retry"),
    "Ollama, no tools": (400, {"error": "tiny does not support tools"}, "stop the model"),
    "OpenRouter, moderation": (
        403,
        error("x requires moderation.", metadata={"flagged_input": "my context window, insufficient_quota"}),
        "lose the trial",
    ),
    "OpenRouter, no model": (400, error("x is not a valid model ID"), "stop the model"),
    "vLLM, no parser": (
        400,
        error('"auto" tool choice requires --enable-auto-tool-choice'),
        "stop the model",
    ),
    "a proxy's page": (502, "<html>The context window of this gateway is closed</html>", "retry"),
    "OpenAI, no such effort": (
        400,
        error("Unsupported value: 'reasoning_effort' does not support 'max'."),
        "stop the model",
    ),
    "OpenAI, no reasoning": (
        400,
        error("Unrecognized request argument supplied: reasoning_effort"),
        "stop the model",
    ),
    "Anthropic, no effort": (
        400,
        error("This model does not support the effort parameter."),
        "stop the model",
    ),
    "Anthropic, spending limit": (
        400,
        error("You have reached your specified API usage limits."),
        "stop the run",
    ),
    "Anthropic, bad signature": (400, error("Invalid `signature` in `thinking` block"), "lose the trial"),
    "Anthropic, no result": (400, error("`tool_use` ids were found without `tool_result` blocks"), "agent"),
    "Gemini, no levels": (400, error("Thinking level is not supported for this model."), "stop the model"),
    "Azure, no deployment": (404, error("It does not exist.", code="DeploymentNotFound"), "stop the model"),
    "anything else": (400, error("No."), "lose the trial"),
}


def outcome(ending):
    if isinstance(ending, ModelUnavailable):
        return "stop the model"
    if isinstance(ending, ProviderError):
        return "stop the run" if ending.fatal else "retry" if ending.retryable else "lose the trial"
    if ending.status == "limit":
        return "limit"
    return {"MalformedToolCall": "malformed"}.get(type(ending).__name__, "agent")


@pytest.mark.parametrize(("status", "body", "expected"), KNOWN.values(), ids=KNOWN)
def test_known_replies(status, body, expected):
    assert outcome(from_reply("X", ErrorReply(status, json.dumps(body)))) == expected


@given(st.integers(400, 599), st.text(), st.text())
def test_any_reply_is_read(status, body, header):
    reply = ErrorReply(status, body, {"retry-after": header, "retry-after-ms": header})
    assert isinstance(from_reply("X", reply), TrialEnded)


@pytest.mark.parametrize(
    ("body", "headers", "seconds"),
    [
        ("", {"retry-after-ms": "1500", "retry-after": "2"}, 1.5),
        ("Please try again in 1m2.5s.", {}, 62.5),
        ("Please try again in 250ms.", {}, 0.25),
        (json.dumps(gemini_quota("PerMinute")), {}, 17),
        ("Slow down.", {}, None),
    ],
)
def test_the_wait_that_a_service_asks_for(body, headers, seconds):
    assert from_reply("X", ErrorReply(429, body, headers)).retry_after == seconds


def test_the_usual_retries_outlast_a_limit_by_the_minute(grid, server, monkeypatch):
    assert sum(endpoint.RATE_LIMIT_WAITS_S[:3]) > 60
    monkeypatch.setattr(endpoint, "RATE_LIMIT_WAITS_S", (1.0,))
    server.script = lambda request: Raw(429) if len(server.chats) == 1 else "140"
    grid.trials(architectures=["closed_book"], limit=1, retries=1)
    assert server.chats[1].at - server.chats[0].at >= 1


@pytest.mark.parametrize("provider", ["openai", "fireworks"])
@pytest.mark.parametrize(
    "reply",
    [
        {"choices": []},
        {"choices": None},
        {"choices": [{"message": {"role": "assistant", "content": "14"}, "finish_reason": "error"}]},
        {"choices": [{"message": {"content": ""}, "error": {"code": 502, "message": "Upstream"}}]},
        error("Upstream", code=503),
    ],
)
def test_a_failure_inside_a_200_is_retried_and_then_missing(grid, server, monkeypatch, provider, reply):
    monkeypatch.setattr(endpoint, "_backoff", lambda state: 0)
    server.script = lambda request: reply
    (trial,) = grid.trials(models=[f"{provider}:good"], architectures=["closed_book"], limit=1, retries=1)
    assert trial.status == "provider_error"
    assert len(server.chats) == 2


def test_the_code_inside_a_200_decides(grid, server):
    server.script = lambda request: error("Insufficient credits", code=402)
    assert "Add credit" in grid.run(limit=1).experiment.message


def test_moderation_loses_only_its_trial(grid, server):
    flagged = Raw(403, json.dumps(KNOWN["OpenRouter, moderation"][1]))
    server.script = lambda request: flagged if "Lima" in request.text else "140"
    statuses = [trial.status for trial in grid.trials(architectures=["closed_book"], retries=3)]
    assert statuses.count("provider_error") == 1


@pytest.mark.parametrize(
    "broken",
    [Raw(400, json.dumps(KNOWN["Groq, bad call"][1])), Reply(calls=[("web_search", "[1]")])],
)
def test_a_call_that_cannot_be_parsed_is_handed_back_to_the_agent(grid, server, broken):
    server.script = lambda request: "140" if request.results else broken
    (trial,) = grid.trials(architectures=["react"], limit=1)
    assert trial.status == "ok"
    assert "malformed" in server.chats[1].results[0]


@pytest.mark.parametrize(
    ("provider", "broken"),
    [
        *((provider, Reply(calls=[("web_search", [1])])) for provider in PROVIDERS),
        *((provider, Reply(finish="MALFORMED_FUNCTION_CALL")) for provider in ("openai", "google")),
    ],
)
def test_a_call_that_cannot_be_parsed_is_still_billed(grid, server, provider, broken):
    server.script = lambda request: "140" if request.results else broken
    (trial,) = grid.trials(models=[f"{provider}:good"], architectures=["react"], limit=1)
    assert trial.failed_calls == 1
    assert trial.usage.input_tokens == 200


@pytest.mark.parametrize("provider", PROVIDERS)
def test_an_argument_that_cannot_be_sent_is_the_agents_fault(grid, server, own_agent, provider):
    agent = own_agent("(await model.ainvoke('Hello', seed=object())).text")
    (trial,) = grid.trials(models=[f"{provider}:good"], architectures=[agent], limit=1, retries=2)
    assert trial.status == "agent_error"
    assert "serialize" in trial.error


@pytest.mark.parametrize("provider", ALL_PROVIDERS)
def test_half_an_emoji_is_scored(grid, server, provider):
    server.script = lambda request: (
        "140 \ud83d" if request.results else Reply("\ud83d", call("web_search", query="ferry \ud83d").calls)
    )
    (trial,) = grid.trials(models=[f"{provider}:good"], architectures=["react"], limit=1)
    assert (trial.status, trial.answer) == ("ok", "140 \ufffd")


@pytest.mark.parametrize("provider", ALL_PROVIDERS)
@pytest.mark.parametrize("how", ["refused", "reset"])
def test_a_lost_connection_is_not_called_slow(grid, monkeypatch, provider, how):
    def reset():
        connection, _ = listener.accept()
        connection.recv(65536)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        connection.close()

    experiment = grid.create(models=[f"{provider}:good"], architectures=["closed_book"], limit=1)
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        if how == "reset":
            listener.listen()
            threading.Thread(target=reset, daemon=True).start()
        for name in filter(None, (each.address_name for each in providers.PROVIDERS.values())):
            monkeypatch.setenv(name, f"http://127.0.0.1:{listener.getsockname()[1]}")
        (trial,) = grid.stored(grid.work(experiment))
    assert "cannot be reached" in trial.error


def test_a_query_that_tavily_refuses_is_shown_to_the_agent(grid, server):
    server.search = lambda request: Raw(400, '{"detail": {"error": "Query cannot be only site: operators."}}')
    server.script = lambda request: "140" if request.results else call("web_search", query="site:a.example")
    (trial,) = grid.trials(architectures=["react"], web="tavily", limit=1)
    assert trial.status == "ok"
    assert "site: operators" in server.chats[1].results[0]
    server.script = competent
    assert {trial.status for trial in grid.trials(web="tavily")} == {"ok"}


def raised(action):
    with pytest.raises(Exception) as caught:
        action()
    return caught.value


@pytest.mark.parametrize("client", [*PROVIDERS, "httpx"])
@pytest.mark.parametrize(("status", "is_outage"), [(429, True), (503, True), (400, False)])
def test_a_users_own_client_is_told_apart_from_their_code(server, client, status, is_outage):
    from langchain_fireworks import ChatFireworks
    from langchain_ollama import ChatOllama
    from langchain_openai import ChatOpenAI

    server.script = lambda request: Raw(status)
    calls = {
        "openai": lambda: ChatOpenAI(model="good", base_url=server.url, max_retries=0).invoke("Hello"),
        "fireworks": lambda: ChatFireworks(model="good", base_url=server.url, max_retries=0).invoke("Hello"),
        "ollama": lambda: ChatOllama(model="good", base_url=server.url).invoke("Hello"),
        "httpx": lambda: httpx.post(f"{server.url}/chat", trust_env=False).raise_for_status(),
    }
    wrapped = RuntimeError("My step failed.")
    wrapped.__cause__ = raised(calls[client])
    assert (service_failure(wrapped) is not None) == is_outage


@pytest.mark.parametrize("mistake", [ValueError("429 rate limit"), TimeoutError(), BrokenPipeError()])
def test_a_users_own_mistake_is_no_outage(mistake):
    assert service_failure(mistake) is None
