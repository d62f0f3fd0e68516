"""Single-step evaluation: BFCL's files and the user's own."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.suites.loading import load_suite
from bakeoff.evals.tasks.tools.calls import Call, score_calls
from support.island import write_files
from support.server import Reply, call

RIGHT = ("get_weather", {"town": "Kestrow"})


def lines(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def accepted(arguments, place):
    chosen = {name: values[place] for name, values in arguments.items() if values[place] != ""}
    return {
        name: accepted(value, place) if isinstance(value, dict) else value for name, value in chosen.items()
    }


def changed(value):
    if isinstance(value, dict):
        return {name: changed(each) for name, each in value.items()}
    return not value if isinstance(value, bool) else value + {str: "x", list: [0]}.get(type(value), 1)


def values(trial, *names):
    return tuple(trial.scores[name].value for name in names or ("answer", "tool", "arguments"))


def test_bfcl_accepted_calls_score_one_and_changed_ones_zero(grid, server, shared):
    path, replies, schemas = shared / "bfcl/multiple.jsonl", {}, {}
    for row, answer in zip(lines(path), lines(path.with_suffix(".answers.jsonl")), strict=True):
        ((name, arguments),) = answer["ground_truth"][0].items()
        tools = {tool["name"].replace(".", "_"): tool["parameters"] for tool in row["function"]}
        name, first = name.replace(".", "_"), accepted(arguments, 0)
        required, question = tools[name]["required"][0], row["question"][0][0]["content"]
        key = question, frozenset(tools)
        schemas[key] = {tool: list(schema["properties"]) for tool, schema in tools.items()}
        replies[key] = {
            "first": call(name, **first),
            "last": call(name, **accepted(arguments, -1)),
            "name": call(next(other for other in tools if other != name), **first),
            "argument": call(name, **first | {required: changed(first[required])}),
        }

    def key_of(request):
        return request.messages[-1]["content"], frozenset(request.tools)

    server.script = lambda request: replies[key_of(request)][request.model]
    expected = {"first": (1, 1, 1), "last": (1, 1, 1), "name": (0, 0, 0), "argument": (0, 1, 0)}
    trials = grid.trials(suite=str(path), architectures=["react"], models=[f"openai:{m}" for m in expected])
    for model, scores in expected.items():
        assert [values(trial) for trial in trials if trial.model == f"openai:{model}"] == [scores] * 100
    for request in server.chats:
        sent = {tool["function"]["name"]: tool["function"]["parameters"] for tool in request.body["tools"]}
        assert {name: list(each["properties"]) for name, each in sent.items()} == schemas[key_of(request)]
        assert not any(f'"type": "{kind}"' in json.dumps(sent) for kind in ("dict", "float", "tuple"))


@pytest.fixture
def weather(tmp_path, monkeypatch):
    monkeypatch.setenv("BAKEOFF_TRUSTED", str(tmp_path))
    files = {
        "suite.toml": 'kind = "tools"\n[tools]\nembedder = "openai:embedder"\nk = 41\n',
        "questions.csv": (
            "id,question,calls,history\n"
            'a,And the weather?,"[{""get_weather"": {""town"": ""Kestrow""}}]","[[""user"", ""I am in Kestrow""]]"\n'
            "b,Thank you.,none,\n"
        ),
    }
    return str(write_files(tmp_path / "weather", files))


@pytest.mark.parametrize(
    ("first", "scores", "chosen"),
    [
        ([RIGHT], (1, 1, 1), "get_weather"),
        ([("get_weather", {"town": "Marlpen"})], (0, 1, 0), "get_weather"),
        ([("get_weather", {"city": "Kestrow"})], (0, 1, 0), "get_weather"),
        ([("get_weather", '{"town": Kestrow')], (0, 1, 0), "get_weather"),
        ([("forecast", {"town": "Kestrow"})], (0, 0, 0), "forecast"),
        ([("view_basket", {}), RIGHT], (0, 0, 0), "get_weather + view_basket"),
        ([("hand_over", {}), RIGHT], (0, 0, 0), "get_weather + hand_over"),
        ([RIGHT, RIGHT], (0, 0, 0), "get_weather + get_weather"),
    ],
)
def test_only_the_first_reply_counts_in_every_architecture(grid, server, weather, first, scores, chosen):
    def script(request):
        return (
            '{"choice": "travel"}' if request.fields else Reply(calls=[RIGHT] if request.results else first)
        )

    server.script = script
    trials = grid.trials(suite=weather, architectures=["react", "tool_router", "supervisor"])
    asked = [trial for trial in trials if trial.case_id == "a"]
    assert [(values(trial), trial.expected, trial.chosen) for trial in asked] == [
        (scores, "get_weather", chosen)
    ] * 3
    assert {values(trial, "answer", "tool") for trial in trials if trial.case_id == "b"} == {(0, 0)}
    assert not any(request.results for request in server.chats)
    assert all("I am in Kestrow" in request.text for request in server.chats if "And the" in request.text)


def test_a_needed_tool_is_not_the_wrong_one_for_being_neutral(grid, server, weather):
    with Path(weather, "suite.toml").open("a") as settings:
        settings.write('[trajectory]\nneutral = ["get_weather"]\n')
    server.script = lambda request: Reply(calls=[RIGHT])
    (trial,) = [each for each in grid.trials(suite=weather, architectures=["react"]) if each.case_id == "a"]
    assert (values(trial), trial.cause) == ((1, 1, 1), "")


def test_calling_nothing_is_right_only_when_meant(grid, server, weather):
    server.script = lambda request: (
        "You are welcome." if request.model == "good" else "<tool_call>view_basket"
    )
    trials = grid.trials(
        suite=weather, architectures=["react", "closed_book"], models=["openai:good", "openai:poor"]
    )
    assert {(t.model, t.expected, t.chosen, *values(t, "answer", "tool")) for t in trials} == {
        ("openai:good", "get_weather", "none", 0, 0),
        ("openai:good", "none", "none", 1, 1),
        ("openai:poor", "get_weather", "(failed)", 0, 0),
        ("openai:poor", "none", "(failed)", 0, 0),
    }


@pytest.mark.parametrize(
    ("options", "value", "right"),
    [
        (["New York, NY"], "new york ny", True),
        (["house_price"], "House price", True),
        ([5], 5.0, True),
        ([5], "5", False),
        ([1], True, False),
        (["1.5"], "15", False),
        (["-5"], "5", False),
        (["Zürich"], "Zu\u0308rich", True),
        (["Washington D.C."], "Washington DC", True),
        (["a.b@x.example"], "A.B@x.example", True),
        (["a.b@x.example"], "a_b@xexample", False),
        (["my-notes.txt"], "my_notes.txt", False),
        (["docs/read_me"], "docs/readme", False),
        (["", 2], None, True),
        ([2], None, False),
        (["", 2], "", False),
        ([[1, 2]], [2, 1], False),
        ([{"min": [1], "max": ["", 9]}], {"min": 1}, True),
        ([{"min": [1]}], {"min": 1, "max": 9}, False),
    ],
)
def test_argument_values(options, value, right):
    assert score_calls([Call("f", {"x": options})], [Call("f", {"x": value})])["arguments"].value == right


SCHEMA = {
    "properties": {
        "town": {},
        "unit": {"default": "celsius"},
        "days": {"default": 1},
        "where": {"properties": {"near": {}, "km": {"default": 5}}},
    },
    "required": ["town"],
}


@pytest.mark.parametrize(
    ("accepted", "sent", "right"),
    [
        ({}, {"unit": None}, True),
        ({}, {"unit": "celsius"}, True),
        ({}, {"unit": "kelvin"}, False),
        ({}, {"days": True}, False),
        ({}, {"colour": None}, False),
        ({}, {"town": None}, False),
        ({"days": ["", 3]}, {"days": 1}, True),
        ({"days": [3]}, {"days": 1}, False),
        ({"days": [3]}, {"days": None}, False),
        ({"days": [1]}, {}, True),
        ({"where": [{"near": ["quay"]}]}, {"where": {"near": "quay", "km": 5}}, True),
    ],
)
def test_null_and_the_default_are_the_same_as_leaving_an_argument_out(accepted, sent, right):
    wanted = Call("f", {"town": ["Kestrow"]} | accepted)
    made = Call("f", {"town": "Kestrow"} | sent)
    assert score_calls([wanted], [made], {"f": SCHEMA})["arguments"].value == right


@pytest.mark.parametrize(("unit", "score"), [(None, 1), ("celsius", 1), ("kelvin", 0)])
def test_a_run_knows_the_schemas_defaults(grid, server, tmp_path, unit, score):
    schema = {"type": "object", "properties": {"unit": {"type": "string", "default": "celsius"}}}
    files = {
        "suite.toml": 'kind = "tools"\n[tools]\ndefinitions = "tools.json"\n',
        "tools.json": json.dumps([{"name": "warmth", "parameters": schema}]),
        "questions.jsonl": json.dumps({"question": "How warm?", "calls": [{"warmth": {}}]}),
    }
    server.script = lambda request: call("warmth", unit=unit)
    (trial,) = grid.trials(suite=str(write_files(tmp_path / "own", files)), architectures=["react"])
    assert trial.scores["answer"].value == score


@pytest.mark.parametrize(
    ("replies", "score"),
    [
        ([[RIGHT, ("view_basket", {})]], 1),
        ([[("view_basket", {}), RIGHT]], 1),
        ([[RIGHT, ("view_basket", {}), RIGHT]], 1),
        ([[("view_basket", {})], [RIGHT]], 0),
        ([[("view_basket", {}), ("view_basket", {})]], 0),
    ],
)
def test_calls_in_one_reply_of_a_task_may_come_in_any_order(grid, server, tmp_path, replies, score):
    files = {
        "suite.toml": 'kind = "tools"\n',
        "questions.csv": "question,answer,trajectory\nWeather and basket?,Done,get_weather > view_basket\n",
    }
    script = iter([*(Reply(calls=calls) for calls in replies), "Done"])
    server.script = lambda request: next(script)
    (trial,) = grid.trials(suite=str(write_files(tmp_path / "task", files)), architectures=["react"])
    assert trial.scores["trajectory"].value == score


@given(st.permutations([Call("f", {"x": 1}), Call("f", {"x": 2}), Call("g", {"x": 1})]))
def test_parallel_calls_are_paired_in_any_order(made):
    wanted = [Call("f", {"x": [1, 2]}), Call("f", {"x": [1]}), Call("g", {"x": [1]})]
    assert score_calls(wanted, made)["answer"].value == 1
    assert score_calls([Call("f", {"x": [1]}), *wanted[1:]], made)["answer"].value == 0


def bfcl(**changes):
    tool = {"name": "a.b", "parameters": {"type": "dict", "properties": {"config": {"type": "any"}}}}
    asked = [[{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Go."}]]
    return json.dumps({"id": "x_0", "question": asked, "function": [tool]} | changes)


def test_bfcl_in_its_own_layout_as_windows_saves_it(grid, server, tmp_path):
    truth = json.dumps({"id": "x_0", "ground_truth": [{"a.b": {"config": ["on"]}}]})
    files = {"v4.json": f"\ufeff{bfcl()}\r\n\r\n{bfcl(id='irrelevance_0')}", "possible_answer/v4.json": truth}
    server.script = lambda request: call("a_b", config="on")
    trials = grid.trials(suite=str(write_files(tmp_path / "b", files) / "v4.json"), architectures=["react"])
    assert {trial.case_id: values(trial, "answer") for trial in trials} == {
        "irrelevance_0": (0,),
        "x_0": (1,),
    }
    assert "Be brief." in server.chats[0].text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (bfcl(), "no ground_truth"),
        (bfcl(ground_truth=[]) + "\n{", "line 2: not valid JSON"),
        (bfcl(ground_truth=[]) * 2, "used twice"),
        (bfcl(ground_truth=["a.b(1)"]), "write the calls as JSON"),
        (bfcl(ground_truth=[{"other": {}}]), "there is no tool other"),
        (bfcl(ground_truth=[], question=[[], []]), "several turns"),
        (bfcl(ground_truth=[], function=[{"name": "a.b"}, {"name": "a_b"}]), "both be called a_b"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load_suite(write_files(tmp_path / "b", {"cases.jsonl": text}) / "cases.jsonl")


def test_tools_from_a_file_serve_single_steps_only(grid, server, tmp_path):
    files = {
        "suite.toml": 'kind = "tools"\n[tools]\ndefinitions = "tools.json"\n',
        "tools.json": json.dumps([{"type": "function", "function": {"name": "ping"}}]),
        "questions.jsonl": json.dumps({"question": "Ping.", "calls": [{"ping": {}}]}),
    }
    server.script = lambda request: call("ping")
    (trial,) = grid.trials(suite=str(write_files(tmp_path / "own", files)), architectures=["react"])
    assert values(trial) == (1, 1, 1)
    write_files(tmp_path / "own", {"questions.jsonl": json.dumps({"question": "Ping.", "answer": "pong"})})
    with pytest.raises(InputError, match="cannot run"):
        load_suite(tmp_path / "own")
