"""The gateway's protocol, keys and blame, as the OpenAI SDK meets them inside a real trial."""

import json
import os
import threading
from contextlib import suppress

import httpx
import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import ResponseStreamEvent
from pydantic import TypeAdapter

from bakeoff.agents.adapters.gateway import chat_api, responses_api
from bakeoff.agents.adapters.gateway import server as gateway_server
from bakeoff.agents.adapters.gateway.protocol import ModelReply
from bakeoff.agents.adapters.gateway.transcript import Transcript
from bakeoff.agents.models import openai as openai_provider
from bakeoff.agents.runtime.spans import Usage
from support.in_memory import in_memory
from support.server import Raw, Reply, Server, call

ASK = {"model": "any", "messages": [{"role": "user", "content": "How many?"}]}
FUNCTION = {"name": "look_up", "parameters": {"type": "object", "properties": {}}}
TOOLS = [{"type": "function", "function": FUNCTION}]


@pytest.fixture
def run(grid, server):
    """Runs a function of an OpenAI client as the agent, in this process, and gives its last trial."""
    server.script = lambda request: "140"

    def run(script, **settings):
        def answer(question, base_url, api_key):
            return str(script(openai.OpenAI(base_url=base_url, api_key=api_key)))

        with in_memory(answer=answer):
            return grid.stored(grid.run(**{"architectures": ["python:answer"], "limit": 1} | settings))[-1]

    return run


def ask(client, **fields):
    return client.chat.completions.create(**ASK | fields).choices[0].message.content


def status_of(request):
    try:
        request()
    except openai.APIStatusError as error:
        return error.status_code
    return 200


def test_a_wrong_key_is_refused(run, server):
    trial = run(lambda client: status_of(lambda: ask(client.with_options(api_key="wrong"))))
    assert trial.answer == "401"
    assert server.chats == []


def test_a_key_expires_with_its_trial_and_the_message_names_the_fix(run, server):
    clients = []

    def keeps_its_client(client):
        clients.append(client)
        return ask(clients[0])

    trial = run(keeps_its_client, limit=2, concurrency=1)
    assert trial.status == "agent_error"
    assert "make the client inside your function" in trial.error
    assert len(server.chats) == 1


def test_a_key_expires_at_the_deadline_though_the_agent_never_returns(run):
    clients = []
    released = threading.Event()

    def stalls_once(client):
        clients.append(client)
        if len(clients) == 1:
            released.wait(30)
        return status_of(lambda: ask(clients[0]))

    trial = run(stalls_once, limit=2, concurrency=1, deadline_s=2)
    released.set()
    assert trial.answer == "401"


def test_each_side_sees_only_its_own_key(run, server):
    server.script = lambda request: Raw(
        400, json.dumps({"error": {"message": request.headers["authorization"]}})
    )
    seen = []

    def notes_the_error(client):
        with pytest.raises(openai.APIStatusError) as refusal:
            ask(client)
        seen.append(f"{client.api_key} {client.base_url} {refusal.value}")

    run(notes_the_error)
    assert "secret-" not in seen[0]
    assert " http://127.0.0.1:" in seen[0]
    assert server.chats[0].headers["authorization"] == "Bearer secret-openai_api_key"


def test_it_starts_only_when_asked_for_and_ends_with_the_run(run, grid, server):
    server.script = lambda request: f"{len(gateway_server._servers)} servers"
    assert grid.trials(architectures=["closed_book"], limit=1)[0].answer == "0 servers"
    assert run(ask).answer == "1 servers"
    assert gateway_server._servers == {}


def test_the_row_s_settings_win(run, server):
    run(lambda client: ask(client, temperature=1.5, max_tokens=7, top_p=0.5), temperature=0.2, max_tokens=99)
    body = server.chats[0].body
    assert (body["model"], body["temperature"], body["max_completion_tokens"]) == ("good", 0.2, 99)
    assert body["top_p"] == 0.5


def test_the_listing_names_the_row_s_model(run):
    assert run(lambda client: [model.id for model in client.models.list()]).answer == "['openai:good']"


@pytest.mark.parametrize(
    ("script", "named"),
    [
        (lambda client: ask(client, n=2), "the field n"),
        (lambda client: ask(client, logit_bias={"1": 1}), "logit_bias on ollama:good"),
        (lambda client: client.embeddings.create(model="any", input="x"), "/v1/embeddings"),
        (lambda client: client.responses.create(input="x", tools=[{"type": "web_search"}]), "web_search"),
    ],
)
def test_what_is_not_supported_is_refused_by_name_and_not_held_against_the_agent(run, server, script, named):
    trial = run(script, models=["ollama:good"])
    assert named in trial.error
    assert trial.status == "provider_error"
    assert server.chats == []


def test_a_refusal_that_the_agent_got_past_does_not_excuse_its_crash(run):
    assert run(lambda client: status_of(lambda: ask(client, n=2)) / 0).status == "agent_error"


def test_a_fault_in_the_gateway_is_missing_and_is_not_retried(run, server, monkeypatch):
    monkeypatch.setattr(chat_api, "write", lambda turn, fields: 1 / 0)
    assert run(ask).status == "provider_error"
    assert len(server.chats) == 1


def test_bad_and_oversized_requests_are_refused(run):
    bodies = ["{", "[]", "{}", '{"messages": [1]}', '{"messages": []}', " " * (17 * 2**20)]

    def posts(client):
        with httpx.Client(
            base_url=str(client.base_url), headers=client.auth_headers, trust_env=False
        ) as http:
            return [http.post("chat/completions", content=body).status_code for body in bodies]

    assert run(posts).answer == "[400, 400, 400, 400, 400, 413]"


@pytest.mark.parametrize(("reply", "status"), [(Raw(503), "provider_error"), ("140", "limit")])
def test_an_agent_s_own_retries_multiply_nothing(run, server, reply, status):
    def insists(client):
        for _ in range(5):
            with suppress(openai.APIError):
                ask(client)
        raise RuntimeError("gave up")

    server.script = lambda request: reply
    trial = run(insists, max_calls=2)
    assert trial.status == status
    assert len(server.chats) == (2 if status == "limit" else 1)


def test_a_client_that_times_out_gets_the_reply_to_its_first_request(run, server):
    timed_out = threading.Event()

    def impatient(client):
        with suppress(openai.APITimeoutError):
            ask(client.with_options(timeout=0.3, max_retries=0))
        client.models.list()
        timed_out.set()
        return ask(client)

    server.script = lambda request: timed_out.wait(30) and "140"
    assert run(impatient).answer == "140"
    assert len(server.chats) == 1


def test_back_off_is_not_the_agent_s_time(run, server):
    server.script = lambda request: (
        Raw(429, headers={"retry-after": "1"}) if len(server.chats) == 1 else "140"
    )
    assert run(ask, retries=1).wait_s >= 1


def test_a_proxy_is_passed_by(run, monkeypatch):
    proxy = Server(lambda request: "from the proxy")
    for name in ("http_proxy", "HTTP_PROXY"):
        monkeypatch.setenv(name, proxy.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "intranet.example")
    trial = run(ask)
    proxy.close()
    assert trial.answer == "140"
    assert os.environ["NO_PROXY"] == "intranet.example,127.0.0.1"


def two_turns(client):
    """Like most frameworks, it sends back only the fields that it knows."""
    (made,) = client.chat.completions.create(**ASK, tools=TOOLS).choices[0].message.tool_calls
    again = {"id": made.id, "type": "function", "function": {"name": "look_up", "arguments": "{ }"}}
    result = {"role": "tool", "tool_call_id": made.id, "content": "140"}
    return ask(
        client, tools=TOOLS, messages=[*ASK["messages"], {"role": "assistant", "tool_calls": [again]}, result]
    )


def continued(client):
    tools = [{"type": "function", **FUNCTION}]
    first = client.responses.create(input="How many?", tools=tools)
    result = {"type": "function_call_output", "call_id": first.output[0].call_id, "output": "140"}
    return client.responses.create(input=[result], tools=tools, previous_response_id=first.id).output_text


@pytest.mark.parametrize("script", [two_turns, continued])
def test_a_thought_signature_goes_back_to_the_model(run, server, script):
    signed = {"id": "0", "type": "function", "function": {"name": "look_up", "arguments": "{}"}}
    signed["extra_content"] = {"google": {"thought_signature": "abc"}}
    first = {"choices": [{"message": {"tool_calls": [signed], "reasoning_content": "Hm."}}]}
    server.script = lambda request: "140" if request.results else first
    assert run(script).answer == "140"
    _, reply, result = server.chats[1].messages
    assert reply["tool_calls"] == [signed]
    assert reply["reasoning_content"] == "Hm."
    assert result["tool_call_id"] == "0"


def test_encrypted_reasoning_goes_back_to_the_model(run, server, monkeypatch):
    monkeypatch.setattr(openai_provider, "OPENAI_URL", f"{server.url}/v1")
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "abc"}
    made = {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "look_up", "arguments": "{}"}
    first = {"id": "resp_1", "status": "completed", "output": [thought, made]}
    server.script = lambda request: first if len(server.chats) == 1 else "140"
    assert run(two_turns).answer == "140"
    assert server.chats[1].messages[1]["encrypted_content"] == "abc"


@pytest.mark.parametrize(
    ("choice", "sent"),
    [("required", "required"), *[({"type": "function", "function": {"name": "look_up"}},) * 2]],
)
def test_tool_choice_is_passed_on(run, server, choice, sent):
    run(lambda client: ask(client, tools=TOOLS, tool_choice=choice, parallel_tool_calls=False))
    assert server.chats[0].body["tool_choice"] == sent
    assert server.chats[0].body["parallel_tool_calls"] is False


def test_a_choice_that_ollama_cannot_enforce_does_not_pass_silently(run):
    trial = run(lambda client: ask(client, tools=TOOLS, tool_choice="required"), models=["ollama:good"])
    assert trial.status == "provider_error"


def test_a_schema_keeps_its_strictness(run, server):
    format = {"type": "json_schema", "json_schema": {"name": "count", "schema": FUNCTION["parameters"]}}
    run(lambda client: ask(client, response_format=format))
    assert server.chats[0].body["response_format"]["json_schema"]["strict"] is False


def test_a_call_that_was_never_answered_is_no_step_taken(run, server):
    server.script = lambda request: call("look_up")
    trial = run(lambda client: ask(client, tools=TOOLS) or ask(client, tools=TOOLS) or "140")
    assert trial.trajectory.count("look_up") == 1
    assert trial.failed_calls == 1


def test_the_sdk_s_stream_helpers_rebuild_a_reply(run, server):
    def streams(client):
        with (
            client.chat.completions.stream(**ASK) as chat,
            client.responses.stream(model="a", input="b") as other,
        ):
            message = chat.get_final_completion().choices[0].message
            response = other.get_final_response()
        return [
            message.content,
            message.tool_calls[0].function.name,
            response.output_text,
            response.output[1].name,
        ]

    server.script = lambda request: Reply("Wait.", [("look_up", {})])
    assert run(streams).answer == str(["Wait.", "look_up"] * 2)


EVENT = TypeAdapter(ResponseStreamEvent)


@given(st.text(), st.lists(st.dictionaries(st.text(), st.integers() | st.text()), max_size=3), st.booleans())
def test_any_reply_fits_openai_s_types_and_comes_back_as_it_was(text, arguments, cut_off):
    reply = AIMessage(text, tool_calls=[{"name": "look_up", "args": each, "id": "0"} for each in arguments])
    transcript = Transcript()
    turn = ModelReply("1", 0, "openai:good", transcript.add(reply), None, cut_off, Usage(3, 2))
    message = ChatCompletion.model_validate(chat_api.write(turn, {})).choices[0].message.model_dump()
    for line in list(chat_api.stream(turn, {"stream_options": {"include_usage": True}}))[:-1]:
        ChatCompletionChunk.model_validate_json(line.removeprefix("data: "))
    events = [EVENT.validate_json(line.partition("\ndata: ")[2]) for line in responses_api.stream(turn, {})]
    output = events[-1].response.model_dump()["output"]
    assert transcript.messages(chat_api.read({"messages": [message]}).items) == [reply]
    assert transcript.messages(responses_api.read({"input": output}).items) == [reply]
