"""A row's own settings: how they are written, what is sent, and what is refused."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bakeoff.agents.models import openai
from bakeoff.agents.models.spec import ModelRef
from bakeoff.agents.runtime.errors import InputError, ProviderError
from bakeoff.agents.runtime.spans import Usage
from bakeoff.evals.records.plan import Plan, make_plan
from bakeoff.evals.records.pricing import call_cost
from bakeoff.evals.records.settings import Price
from bakeoff.evals.reporting.names import Names
from support.server import Raw, Reply

ONE = {"architectures": ["closed_book"], "limit": 1}


def plan_of(*models, **settings):
    return make_plan(suite="workshop", models=models, architectures=["chain"], **settings)


def test_two_spellings_are_one_row():
    plan = plan_of("OpenAI:m@Temperature=0.0, effort=LOW", "openai:m@reasoning_effort=low,temperature=0")
    assert plan.models == ("openai:m@reasoning_effort=low,temperature=0",)


@pytest.mark.parametrize(
    "name", ["claude@20240620", "@cf/meta/llama", "llama3.1:8b", "/runs/a@step=3/m.gguf", r"C:\a@b=c.gguf"]
)
def test_a_name_may_hold_an_at_or_a_colon(name):
    assert ModelRef.parse(f"x:{name}") == ModelRef.of("x", name)
    assert ModelRef.parse(f"x:{name}@temperature=1") == ModelRef.of("x", name, {"temperature": "1"})


def test_a_name_that_looks_like_settings_ends_with_an_at():
    assert ModelRef.parse("x:m@rev=3@").name == "m@rev=3"


@given(st.lists(st.sampled_from(["a", "@", "=", ",", "/", ":", " ", "temperature=1", "think=0"])))
def test_a_name_read_once_is_read_the_same_again(parts):
    try:
        spec = ModelRef.parse(f"x:{''.join(parts)}")
    except InputError:
        return
    assert ModelRef.parse(str(spec)) == spec


def test_a_stored_plan_keeps_its_names_and_its_one_cap():
    models = ["embedded:a/b", "vllm:m@rev=3"]
    stored = {"suite": "s", "models": models, "architectures": ["chain"], "max_tokens": 2048}
    plan = Plan.model_validate_json(json.dumps(stored))
    assert list(plan.models) == models
    assert plan.settings_of("embedded:a/b").max_tokens == 2048


def test_adding_a_row_changes_no_other():
    alone = plan_of("embedded:a/b").cells()
    assert plan_of("embedded:a/b", "openai:m", "ollama:m@num_ctx=32768").cells()[:1] == alone


@pytest.mark.parametrize(
    ("model", "fix"),
    [
        ("openai:good@temprature=0", "The settings are"),
        ("openai:good@temperature=3", "from 0 to 2"),
        ("openai:good@temperature=nan", "from 0 to 2"),
        ("openai:good@temperature", "name=value"),
        ("openai:good@temperature=0,temperature=1", "twice"),
        ("openai:good@temperature=0@max_tokens=5", "commas"),
        ("openai:good@max_tokens=0", "whole number"),
        ("openai:good@context_tokens=8192", "Leave out context_tokens"),
        ("openai:good@thinking=on", "Use reasoning_effort"),
        ("embedded:a/b@reasoning_effort=low", "cannot set how"),
        ("ollama:good@thinking=500", "thinking=on"),
        ("ollama:good@thinking=on", "cannot think"),
        ("anthropic:good@thinking=500", "1024 or more"),
        ("anthropic:good@thinking=2000,max_tokens=1500", "raise max_tokens"),
        ("anthropic:claude-opus-5@thinking=2000", "Change the row's thinking"),
        ("google:good@reasoning_effort=max", "minimal, low, medium, high"),
        ("google:good@reasoning_effort=low,thinking=on", "not both"),
    ],
)
@pytest.mark.parametrize("place", ["models", "judge"])
def test_bad_settings_name_the_fix_and_store_nothing(grid, place, model, fix):
    with pytest.raises((InputError, ProviderError), match=fix):
        grid.create(**{place: [model] if place == "models" else model})
    assert grid.store.all() == []


def test_each_row_and_the_judge_are_sent_their_own(grid, server):
    rows = ["openai:good@reasoning_effort=low,temperature=none", "openai:good@max_tokens=50,temperature=1"]
    results = grid.run(models=rows, judge="openai:good@max_tokens=99", **ONE)
    fields = ("reasoning_effort", "temperature", "max_completion_tokens")
    expected = {("low", None, 16384), (None, 1, 50), (None, 0, 99)}
    assert {tuple(map(chat.body.get, fields)) for chat in server.chats} == expected
    assert {tuple(map(sent.get, fields)) for sent in results.experiment.provenance.sent.values()} == expected
    assert results.models == rows


@pytest.mark.parametrize(
    ("model", "sent"),
    [
        ("fireworks:good@reasoning_effort=low", '"reasoning_effort": "low"'),
        ("azure:good@reasoning_effort=low", '"reasoning_effort": "low"'),
        ("ollama:good@thinking=off", '"think": false'),
        ("ollama:good@context_tokens=8192", '"num_ctx": 8192'),
        ("ollama:big-cloud@reasoning_effort=high", '"think": "high"'),
        ("anthropic:good@reasoning_effort=low", '"effort": "low"'),
        ("anthropic:good@thinking=2000", '"budget_tokens": 2000'),
        ("google:good@reasoning_effort=low", 'level": "low"'),
        ("google:good@thinking=off", 'budget": 0'),
    ],
)
def test_each_provider_is_told_in_its_own_words(grid, server, model, sent):
    (trial,) = grid.trials(models=[f"{model},temperature=none"], **ONE)
    body = json.dumps(server.chats[0].body).lower()
    assert trial.status == "ok"
    assert sent in body
    assert "temperature" not in body


def test_a_temperature_that_the_client_drops_is_reported(grid, server, monkeypatch):
    monkeypatch.setattr(openai, "OPENAI_URL", f"{server.url}/v1")
    row = "openai:gpt-5-mini@reasoning_effort=low,temperature=0"
    results = grid.run(models=[row], **ONE)
    assert server.chats[0].body["reasoning"] == {"effort": "low"}
    assert f"{row} takes no temperature, so it used its own." in results.experiment.warnings


def test_an_effort_that_the_service_refuses_stores_nothing(grid, server):
    refusal = Raw(400, "Unsupported parameter: 'reasoning_effort'")
    server.probe = lambda chat: refusal if "reasoning_effort" in chat.body else "OK"
    with pytest.raises(ProviderError, match="leave it out"):
        grid.create(models=["openai:good", "openai:good@reasoning_effort=low"])


@pytest.mark.parametrize(
    ("thinking", "thought", "warned"), [("on", "", True), ("on", "Hm.", False), ("off", "Hm.", True)]
)
def test_thinking_that_the_server_ignores_is_reported(grid, server, thinking, thought, warned):
    server.script = lambda chat: Reply("140", thought=thought)
    results = grid.run(models=[f"anthropic:good@thinking={thinking},temperature=none"], **ONE)
    assert (
        any("@thinking" in warning or ",thinking" in warning for warning in results.experiment.warnings)
        == warned
    )


def test_a_chosen_cap_that_is_lowered_is_reported(grid, server):
    too_large = Raw(400, "max_tokens is too large")
    server.script = lambda chat: too_large if chat.body["max_completion_tokens"] > 4000 else "140"
    results = grid.run(models=["openai:good@max_tokens=8000"], **ONE)
    assert any("so it had 4000" in warning for warning in results.experiment.warnings)


def test_a_row_has_its_own_price_or_else_its_models():
    prices = {"x:m": Price(input=1, output=0), "x:m@thinking=on": Price(input=2, output=0)}
    million = Usage(1_000_000, 0)
    assert call_cost("x:m@thinking=on", million, prices) == 2
    assert call_cost("x:m@thinking=off", million, prices) == 1
    assert call_cost("openai:gpt-4o@temperature=0", million, {}) == call_cost("openai:gpt-4o", million, {})
    assert call_cost("ollama:big-cloud@temperature=0", million, {}) is None


def test_the_command_line_prices_a_row(bakeoff, island, store):
    row = "openai:good@temperature=0"
    bakeoff("run", "--suite", island, "--model", row, "--arch", "closed_book", "--price", f"{row}.0=1,2")
    assert store.all()[0].plan.prices == {row: Price(input=1, output=2)}


def test_rows_of_one_model_have_short_names_of_their_own():
    rows = ["openai:a/m", "openai:a/m@reasoning_effort=low", "openai:a/m@reasoning_effort=high"]
    assert len(set(Names((row, "chain") for row in rows).models.values())) == 3
