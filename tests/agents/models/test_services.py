"""What services that speak nearly the same protocol need, replayed through the real clients."""

import json

import pytest
from langchain_core.messages import AIMessage

from bakeoff.agents.models import openai
from bakeoff.agents.runtime.errors import ProviderError
from bakeoff.agents.runtime.reply_facts import refusal_of, was_cut_off
from bakeoff.agents.runtime.spans import Usage
from bakeoff.evals.jobs.preflight import survey
from bakeoff.evals.records.pricing import call_cost
from bakeoff.evals.records.settings import find_credentials
from bakeoff.evals.reporting.wording import describe_progress
from support.app import wait_for
from support.island import competent
from support.server import Raw, Reply

ONE = {"architectures": ["closed_book"], "limit": 1}
NO_TEMPERATURE = "Unsupported parameter: 'temperature' is not supported with this model."


def refusing(message, status=400, **fields):
    return Raw(status, json.dumps({"error": {"message": message, **fields}}))


def completion(usage=None, **message):
    return {
        "choices": [{"message": {"role": "assistant", **message}, "finish_reason": "stop"}],
        "usage": usage,
    }


def response(*parts, **fields):
    output = [
        {"type": "message", "id": phase, "phase": phase, "content": [{"type": "output_text", "text": text}]}
        for phase, text in parts
    ]
    return {"id": "resp_1", "object": "response", "status": "completed", "output": output, **fields}


@pytest.fixture
def openai_itself(server, monkeypatch):
    monkeypatch.setattr(openai, "OPENAI_URL", f"{server.url}/v1")


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_a_refused_temperature_is_left_out_and_recorded_for_model_and_judge(grid, server, request, api):
    if api == "responses":
        request.getfixturevalue("openai_itself")
    server.script = lambda chat: refusing(NO_TEMPERATURE) if "temperature" in chat.body else competent(chat)
    results = grid.run(models=["openai:o3"], judge="openai:judge", architectures=["chain"], concurrency=1)
    assert None not in [trial.scores["answer"].value for trial in grid.stored(results)]
    assert [chat.model for chat in server.chats if "temperature" in chat.body] == ["o3", "judge"]
    for model in ("openai:o3", "openai:judge"):
        assert "temperature" not in results.experiment.provenance.sent[model]
        assert results.experiment.provenance.sent[model]["refused"] == ["temperature"]
    assert "takes no temperature" in results.experiment.provenance.warnings["temperature of openai:o3"]


@pytest.mark.parametrize("setting", ["temperature", "cap"])
def test_a_refusal_that_comes_after_another_call_has_adapted_is_tried_again(grid, server, setting):
    def script(chat):
        cap = next(chat.body[name] for name in chat.body if name.startswith("max_"))
        if not ("temperature" in chat.body if setting == "temperature" else cap > 2048):
            return "140"
        wait_for(lambda: len(server.chats) >= 4)
        if "lighthouse" not in chat.text:
            wait_for(lambda: grid.store.named("late").done)
        return refusing(NO_TEMPERATURE) if setting == "temperature" else Raw(400, "max_tokens is too large")

    server.script = script
    results = grid.work(grid.create("late", architectures=["closed_book"], concurrency=4))
    assert [trial.status for trial in grid.stored(results)] == ["ok"] * 4


def test_a_resume_that_reaches_no_model_keeps_the_record_of_what_was_sent(grid, server):
    def script(chat):
        if "Lima" in chat.text:
            return Raw(500)
        return refusing(NO_TEMPERATURE) if "temperature" in chat.body else "140"

    server.script = script
    first = grid.run(architectures=["closed_book"]).experiment
    assert "temperature" not in grid.work(first, retry_errors=True).experiment.provenance.sent["openai:good"]


@pytest.mark.parametrize("provider", ["openai", "fireworks"])
def test_a_refused_reply_format_is_left_out(grid, server, provider):
    server.script = lambda chat: (
        refusing("This response_format type is unavailable now") if "response_format" in chat.body else "Yes."
    )
    (trial,) = grid.trials(models=[f"{provider}:good"], limit=1)
    assert (trial.status, trial.unreadable) == ("ok", 0)


def test_the_caps_older_name_is_used_where_the_newer_is_refused(grid, server):
    unknown = Raw(422, '{"detail": [{"type": "extra_forbidden", "loc": ["body", "max_completion_tokens"]}]}')
    server.script = server.probe = lambda chat: unknown if "max_completion_tokens" in chat.body else "140"
    results = grid.run(**ONE, max_tokens=77)
    assert server.chats[-1].body["max_tokens"] == 77
    assert results.experiment.provenance.sent["openai:good"]["max_tokens"] == 77


@pytest.mark.parametrize(
    "message",
    [
        "max_tokens is too large: 16384. This model supports at most 4096 completion tokens.",
        "`max_completion_tokens` must be less than or equal to `4096`",
        "This model's maximum context length is 5000 tokens. You requested 16400 (16384 in the completion).",
    ],
)
def test_a_cap_beyond_the_model_is_lowered(grid, server, message):
    server.script = lambda chat: refusing(message) if chat.body["max_completion_tokens"] > 4096 else "140"
    results = grid.run(**ONE, max_tokens=16384)
    assert results.experiment.provenance.sent["openai:good"]["max_completion_tokens"] == 4096


def test_the_cap_is_lowered_on_the_responses_api_too(grid, server, openai_itself):
    too_large = refusing("max_output_tokens is too large.")
    server.script = lambda chat: too_large if chat.body["max_output_tokens"] > 4096 else "140"
    assert grid.trials(**ONE, max_tokens=16384)[0].status == "ok"


def test_fireworks_is_sent_no_temperature_once_it_has_refused_one(grid, server):
    server.script = lambda chat: refusing(NO_TEMPERATURE) if "temperature" in chat.body else "140"
    assert grid.trials(models=["fireworks:good"], **ONE)[0].status == "ok"


def test_one_overlong_prompt_does_not_lower_the_cap_for_the_rest(grid, server):
    too_long = refusing("The maximum context length is 9000 tokens (16384 in the completion).")
    server.script = lambda chat: too_long if "Lima" in chat.text else "140"
    results = grid.run(architectures=["closed_book"], max_tokens=16384, concurrency=1)
    assert [trial.status for trial in grid.stored(results)].count("limit") == 1
    assert results.experiment.provenance.sent["openai:good"]["max_completion_tokens"] == 16384


def test_model_and_judge_have_room_to_think_by_default(grid, server):
    server.script = lambda chat: (
        competent(chat) if chat.body["max_completion_tokens"] > 10_000 else Reply(finish="length")
    )
    (trial,) = grid.trials(architectures=["chain"], limit=1, judge="openai:judge")
    assert trial.scores["answer"].value == 1


def test_thoughts_are_sent_back_with_their_tool_call(grid, server):
    signature = {"google": {"thought_signature": "c2ln"}}
    search = {"id": "", "function": {"name": "web_search", "arguments": {"query": "ferry"}}}
    first = completion(reasoning_content="Search.", tool_calls=[search | {"extra_content": signature}])
    server.script = lambda chat: "140" if chat.results else first
    grid.trials(architectures=["react"], limit=1)
    sent_back = server.chats[1].messages[-2]
    assert sent_back["reasoning_content"] == "Search."
    assert sent_back["tool_calls"][0]["extra_content"] == signature


def test_ollama_keeps_arguments_and_thinking_and_never_shifts(grid, server):
    search = {"function": {"name": "web_search", "arguments": {"query": "[1, 2]"}}}
    first = {"done": True, "message": {"content": "", "thinking": "Search.", "tool_calls": [search]}}
    server.script = lambda chat: "140" if chat.results else first
    (trial,) = grid.trials(models=["ollama:good"], architectures=["react"], limit=1)
    assert trial.failed_calls == 0
    assert server.chats[1].messages[-2]["thinking"] == "Search."
    assert server.chats[1].body["shift"] is False


def test_only_the_final_answer_is_the_answer(grid, server, openai_itself, own_agent):
    server.script = lambda chat: response(("commentary", "Perhaps 90."), ("final_answer", "140"))
    agent = own_agent("(await model.ainvoke(['Hello', await model.ainvoke('Hello'), 'Sure?'])).text")
    (trial,) = grid.trials(architectures=[agent], limit=1)
    assert trial.answer == "140"
    assert [item.get("phase") for item in server.chats[1].messages[1:3]] == ["commentary", "final_answer"]


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        ({"prompt_tokens": None, "completion_tokens": None, "total_tokens": None}, (None, None)),
        ({"total_tokens": 110}, (None, None)),
        ({"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}, (None, None)),
        ({"prompt_tokens": 100, "completion_tokens": None}, (None, None)),
        ({"prompt_tokens": 35, "completion_tokens": 12, "total_tokens": 109}, (35, 74)),
    ],
)
@pytest.mark.parametrize("provider", ["openai", "fireworks"])
def test_tokens_that_were_not_counted_are_unknown(grid, server, provider, usage, expected):
    server.script = lambda chat: completion(usage, content="140")
    model = f"{provider}:good"
    (trial,) = grid.trials(models=[model], prices={model: {"input": 1, "output": 1}}, **ONE)
    assert (trial.usage.input_tokens, trial.usage.output_tokens) == expected
    assert (trial.cost_usd is None) == (None in expected)


@pytest.mark.parametrize(
    ("details", "tier"), [({"cache_write_tokens": 800}, "default"), ({"cached_tokens": 800}, "priority")]
)
def test_cache_writes_and_a_dearer_tier_are_charged(grid, server, openai_itself, details, tier):
    usage = {"input_tokens": 1000, "output_tokens": 10, "input_tokens_details": details}
    server.script = lambda chat: response(("final_answer", "140"), usage=usage, service_tier=tier)
    (trial,) = grid.trials(models=["openai:gpt-5.6-sol"], **ONE)
    assert trial.usage.cached_tokens == details.get("cached_tokens", 0)
    assert trial.cost_usd > call_cost("openai:gpt-5.6-sol", trial.usage, {})


def test_a_named_endpoint_is_priced_by_its_host(store):
    (store.home / "settings.toml").write_text(
        '[endpoints.groq]\nbase_url = "https://api.groq.com/openai/v1"\n'
        '[endpoints.mine]\nbase_url = "http://127.0.0.1:1/v1"\n'
    )
    assert call_cost("groq:llama-3.3-70b-versatile", Usage(1_000_000, 0), {}) == pytest.approx(0.59)
    assert call_cost("mine:gpt-4o", Usage(1, 1), {}) is None


@pytest.mark.parametrize(
    ("facts", "cut_off", "refused"),
    [
        ({"finish_reason": "stop"}, False, False),
        ({"finish_reason": "length"}, True, False),
        ({"done_reason": "length"}, True, False),
        ({"stop_reason": "max_tokens"}, True, False),
        ({"incomplete_details": {"reason": "max_output_tokens"}}, True, False),
        ({"incomplete_details": {"reason": "content_filter"}}, False, True),
        ({"stop_reason": "refusal"}, False, True),
    ],
)
def test_how_a_reply_ended(facts, cut_off, refused):
    reply = AIMessage("", response_metadata=facts)
    assert was_cut_off(reply) == cut_off
    assert bool(refusal_of(reply)) == refused


def test_a_refusal_is_given_in_the_models_words():
    assert refusal_of(AIMessage("", additional_kwargs={"refusal": "I cannot."})) == "I cannot."
    assert refusal_of(AIMessage([{"type": "refusal", "refusal": "I cannot."}])) == "I cannot."


@pytest.mark.parametrize("model", ["openai:typo", "fireworks:typo", "ollama:typo:cloud"])
def test_the_check_finds_a_mistyped_name(grid, server, model):
    server.probe = lambda chat: refusing("No such model.", 404)
    with pytest.raises(ProviderError, match="no such model"):
        grid.create(models=[model])


def test_the_check_finds_a_server_started_without_tools(grid, server):
    server.probe = lambda chat: refusing("It requires --enable-auto-tool-choice") if chat.tools else "OK"
    grid.create()
    with pytest.raises(ProviderError, match="without tool calling"):
        grid.create(architectures=["react"])


def test_the_check_loads_no_local_model_and_needs_no_pull_for_a_cloud_one(grid, server):
    grid.create(models=["ollama:good", "ollama:big-cloud"])
    assert [probe.model for probe in server.probes] == ["big-cloud"]


def test_the_call_is_trusted_over_the_listing(grid, server):
    server.listing = Raw(401)
    assert grid.trials(**ONE)[0].status == "ok"


def test_a_listing_may_be_a_bare_array(server):
    server.listing = Raw(200, '[{"id": "good"}]')
    assert survey(find_credentials(), ["openai"])[1] == ["openai:good"]


def test_a_service_that_is_down_is_not_ready_but_a_run_may_wait_for_it(bakeoff, grid, server):
    server.listing = Raw(503)
    server.probe = lambda chat: Raw(503)
    doctor = bakeoff("doctor", "--model", "openai:good", "--json")
    findings = {finding["subject"]: finding for finding in json.loads(doctor.stdout)}
    assert doctor.returncode == 1
    assert not findings["openai"]["ok"]
    assert "503" in findings["openai:good"]["message"]
    assert grid.trials(**ONE)[0].status == "ok"


def test_the_progress_shows_what_is_being_retried(grid, server, store):
    def script(chat):
        if len(server.chats) == 1:
            return Raw(503, "Overloaded", {"Retry-After": "1"})
        wait_for(lambda: "Waiting" in describe_progress(store.all()[0])[0])
        shown.append(describe_progress(store.all()[0])[0])
        return "140"

    shown = []
    server.script = script
    grid.trials(**ONE, retries=1)
    assert shown == ["0 of 1 trials. Waiting 1 s to try again. OpenAI failed (HTTP 503): Overloaded."]


@pytest.mark.parametrize("failure", [refusing("No."), refusing("Gone.", 404)])
def test_a_failing_model_is_given_up_and_its_neighbour_finishes(grid, server, failure):
    server.script = lambda chat: failure if chat.model == "poor" else "140"
    models = ["openai:poor", "openai:good"]
    results = grid.run(models=models, architectures=["closed_book"], limit=1, replicates=40, concurrency=2)
    assert [trial.model for trial in grid.stored(results)].count("openai:good") == 40
    assert [chat.model for chat in server.chats].count("poor") <= 22
    assert results.experiment.state == "failed"
    assert "openai:poor" in results.experiment.message
