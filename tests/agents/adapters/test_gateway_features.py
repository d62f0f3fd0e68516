"""Every request feature on every provider's real client: honoured, or unsupported and missing."""

import json
import re

import openai
import pytest

from bakeoff.agents.models import openai as openai_provider
from support.in_memory import in_memory
from support.server import Raw, Reply, call

ROWS = ["responses", "openai", "azure", "fireworks", "ollama", "google", "anthropic"]
QUESTION = {"role": "user", "content": "How many?"}
RULE = {"role": "system", "content": "Be terse."}
TOOLS = [
    {"type": "function", "function": {"name": "look_up", "parameters": {"type": "object", "properties": {}}}}
]
SCHEMA = {"type": "object", "properties": {"riders": {"type": "integer"}}}
COUNTS = {
    "type": "object",
    "properties": {"by": {"type": "object", "additionalProperties": {"type": "integer"}}},
}
# The request's fields, a pattern for them in what the provider is sent, and the rows that refuse them.
SENT = {
    "top_p": ({"top_p": 0.25}, r'"top_?p": 0.25', {"anthropic"}),
    "seed": ({"seed": 77}, r'"seed": 77', {"responses", "anthropic"}),
    "presence": ({"presence_penalty": 0.5}, r'"presence_?penalty": 0.5', {"responses", "anthropic"}),
    "frequency": ({"frequency_penalty": 0.5}, r'"frequency_?penalty": 0.5', {"responses", "anthropic"}),
    "bias": ({"logit_bias": {"11": 5}}, r'"11": 5', {"responses", "ollama", "google", "anthropic"}),
    "any JSON": (
        {"response_format": {"type": "json_object"}},
        r'json_object|"format": "json"|application/json|one JSON object',
        set(),
    ),
    "schema": (
        {"response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": SCHEMA}}},
        "riders",
        set(),
    ),
    "free keys": (
        {"response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": COUNTS}}},
        r"additionalProperties\W+type\W+integer",
        set(),
    ),
    "late system": ({"messages": [QUESTION, RULE]}, "Be terse", set()),
    "two systems": (
        {"messages": [RULE | {"content": "Be kind."}, QUESTION, RULE, QUESTION]},
        "Be kind.*Be terse",
        set(),
    ),
    "only a system": ({"messages": [RULE]}, "Be terse", set()),
    "required call": ({"tools": TOOLS, "tool_choice": "required"}, r'"(required|any)"[,}]', {"ollama"}),
}


@pytest.fixture
def run(grid, server, monkeypatch):
    """Gives the trial of an agent that sends one request to a row, and answers with what it reads of the reply."""

    def run(row, given, read=lambda message: message.content):
        if row == "responses":
            monkeypatch.setattr(openai_provider, "OPENAI_URL", f"{server.url}/v1")

        def answer(question, base_url, api_key):
            client = openai.OpenAI(base_url=base_url, api_key=api_key)
            fields = {"model": "any", "messages": [QUESTION]} | given
            return str(read(client.chat.completions.create(**fields).choices[0].message))

        models = [f"{row.replace('responses', 'openai')}:good"]
        with in_memory(answer=answer):
            results = grid.run(models=models, architectures=["python:answer"], limit=1)
        return grid.stored(results)[0]

    return run


@pytest.mark.parametrize("row", ROWS)
@pytest.mark.parametrize("feature", SENT)
def test_a_feature_reaches_the_provider_or_the_trial_is_missing(run, server, row, feature):
    fields, pattern, refused_on = SENT[feature]
    server.script = lambda request: "140"
    trial = run(row, fields)
    if row in refused_on:
        assert (trial.status, "does not support" in trial.error) == ("provider_error", True)
    else:
        assert (trial.status, trial.error) == ("ok", "")
        assert re.search(pattern, json.dumps(server.chats[0].body), re.I)
        assert feature != "any JSON" or not isinstance(server.chats[0].schema, dict)


@pytest.mark.parametrize("row", ROWS)
def test_a_reply_ends_at_its_stop(run, server, row):
    server.script = lambda request: "140" if "HALT" in json.dumps(request.body) else "140HALT and more"
    assert run(row, {"stop": ["HALT"]}).answer == "140"


@pytest.mark.parametrize("row", ROWS)
def test_one_call_at_a_time_is_one_call(run, server, row):
    def script(request):
        told = re.search(
            '"parallel_tool_calls": false|"disable_parallel_tool_use": true', json.dumps(request.body)
        )
        return Reply(calls=[("look_up", {})] * (1 if told else 2))

    server.script = script
    fields = {"tools": TOOLS, "parallel_tool_calls": False}
    assert run(row, fields, lambda message: len(message.tool_calls)).answer == "1"


def test_an_empty_stop_cuts_nothing(run, server):
    server.script = lambda request: "140"
    assert run("responses", {"stop": ""}).answer == "140"


@pytest.mark.parametrize(
    ("row", "fields", "refusal"),
    [
        ("responses", {"top_p": 0.5}, "Unsupported parameter: 'top_p' is not supported with this model."),
        ("azure", {"seed": 7}, "Unrecognized request argument supplied: seed"),
        ("anthropic", {"stop": "\n"}, "stop_sequences: each must contain non-whitespace"),
        ("google", {"presence_penalty": 0.5}, "Penalty is not enabled for this model"),
        (
            "google",
            {"tools": TOOLS, "response_format": {"type": "json_object"}},
            "Function calling with a response mime type: 'application/json' is unsupported",
        ),
    ],
)
def test_a_feature_that_one_model_refuses_is_missing(run, server, row, fields, refusal):
    server.script = lambda request: Raw(400, json.dumps({"error": {"message": refusal}}))
    assert run(row, fields).status == "provider_error"


PIERS = {"type": "object", "properties": {"pier": {"enum": [1, 2]}}}
UNSENDABLE = [{"type": "function", "function": {"name": "look_up", "parameters": PIERS}}]


def test_a_tool_that_one_client_cannot_send_is_missing(run):
    assert run("google", {"tools": UNSENDABLE}).status == "provider_error"


@pytest.mark.parametrize(
    "bug", ["bind_tools([{'x': 1}]).invoke(question)", "invoke([('user', [{'type': 'text', 'text': {1}}])])"]
)
def test_an_agent_whose_own_bug_spoils_a_call_scores_0(grid, tmp_path, bug):
    (tmp_path / "mine.py").write_text(f"def answer(question, model): return model.{bug}.text")
    (trial,) = grid.trials(architectures=["mine.py:answer"], limit=1)
    assert (trial.status, trial.scores["answer"].value) == ("agent_error", 0)


def test_the_reason_that_a_client_gives_the_agent_has_no_key(grid, monkeypatch):
    key = "sk-0123456789abcdef0123456789"
    monkeypatch.setenv("GOOGLE_API_KEY", key)
    schema = {"type": "object", "properties": {"pier": {"enum": [[key]]}}}
    tools = [{"type": "function", "function": {"name": "look_up", "parameters": schema}}]
    told = []

    def answer(question, base_url, api_key):
        client = openai.OpenAI(base_url=base_url, api_key=api_key)
        with pytest.raises(openai.BadRequestError) as refused:
            client.chat.completions.create(model="any", messages=[QUESTION], tools=tools)
        told.append(str(refused.value))

    with in_memory(answer=answer):
        grid.run(models=["google:good"], architectures=["python:answer"], limit=1)
    assert ("ValidationError" in told[0], "[key]" in told[0], key in told[0]) == (True, True, False)


@pytest.mark.parametrize("field", [{}, {"type": "object"}], ids=["any value", "any keys"])
def test_claude_is_told_a_suite_s_schema_that_it_cannot_be_held_to(grid, server, island, field):
    (island / "reply.json").write_text(json.dumps({"type": "object", "properties": {"riders": field}}))
    (island / "suite.toml").write_text('reply_schema = "reply.json"')
    server.script = lambda request: '{"riders": {"adults": 140}}'
    (trial,) = grid.trials(models=["anthropic:good"], architectures=["closed_book"], limit=1)
    assert (trial.status, server.chats[0].schema) == ("ok", None)
    assert "riders" in json.dumps(server.chats[0].body)


def test_a_call_that_ends_the_run_has_not_failed(run, server):
    server.script = lambda request: call("look_up")
    assert run("openai", {"tools": TOOLS}, lambda message: 140).failed_calls == 0


def test_a_call_that_the_agent_crashed_in_has_failed(run, server):
    server.script = lambda request: call("look_up")
    assert run("openai", {"tools": TOOLS}, lambda message: 1 / 0).failed_calls == 1


@pytest.mark.parametrize(
    ("result", "failed"),
    [
        ('{"ok": false, "error": "x"}', 1),
        ("Error executing tool look_up: no such row", 1),
        ('{"ok": true, "error": null}', 0),
        ('{"error": 0.02}', 0),
        ("Error rates fell.", 0),
    ],
)
def test_a_result_that_reports_an_error_is_a_failed_call(grid, server, result, failed):
    server.script = lambda request: "140" if request.results else call("look_up")

    def answer(question, base_url, api_key):
        create = openai.OpenAI(base_url=base_url, api_key=api_key).chat.completions.create
        said = create(model="any", messages=[QUESTION], tools=TOOLS).choices[0].message
        told = {"role": "tool", "tool_call_id": said.tool_calls[0].id, "content": result}
        return create(model="any", messages=[QUESTION, said, told], tools=TOOLS).choices[0].message.content

    with in_memory(answer=answer):
        assert grid.trials(architectures=["python:answer"], limit=1)[0].failed_calls == failed
