"""A user's own graphs, scorers and servers."""

import re
import threading
from pathlib import Path
from textwrap import dedent

import pytest

from bakeoff.agents.runtime.errors import InputError, ProviderError
from support.island import competent
from support.server import Server

IMPORTS = "from langgraph.graph import START, MessagesState, StateGraph\n"
TWO_NODES = """
def build(model, tools):
    def look(state):
        return {}

    def sift(state):
        return {}

    def reply(state):
        return {"messages": [model.invoke(state["messages"])]}

    return StateGraph(MessagesState).add_sequence([look, sift, reply]).add_edge(START, "look").compile()
"""


def write(code, name="mine.py"):
    Path(name).write_text(IMPORTS + dedent(code))


def values(trials, score):
    return [trial.scores[score].value for trial in trials]


def test_synchronous_nodes_are_traced_and_counted(grid, server):
    server.script = lambda request: "It is 140."
    write(TWO_NODES)
    trials = grid.trials(architectures=["mine.py:build"])
    assert values(trials, "answer") == [0, 1, 0, 0]
    for trial in trials:
        assert [(s.name, s.parent_id) for s in trial.spans] == [
            *(("look", None), ("sift", None), ("reply", None), ("openai:good", 3))
        ]
        assert (trial.model_calls, trial.usage.input_tokens) == (1, 100)


def test_synchronous_nodes_do_not_queue_for_threads(grid, server):
    # More at once than asyncio's own pool has threads, on any machine.
    everyone = threading.Barrier(36, timeout=30)
    server.script = lambda request: f"I was number {everyone.wait()}."
    write(TWO_NODES)
    trials = grid.trials(architectures=["mine.py:build"], replicates=9, concurrency=36)
    assert len({trial.answer for trial in trials if trial.status == "ok"}) == 36


def test_a_synchronous_loop_is_held_to_the_budget(grid, server):
    write(TWO_NODES.replace('[model.invoke(state["messages"])]', '[model.invoke("Hi") for _ in range(9)]'))
    (trial,) = grid.trials(architectures=["mine.py:build"], max_calls=3, limit=1)
    assert (trial.status, len(server.chats)) == ("limit", 3)


def test_a_step_map_lets_nodes_count_as_steps(grid):
    write(TWO_NODES)
    assert values(grid.trials(architectures=["mine.py:build"]), "trajectory") == [None] * 4
    steps = {"look": "retrieve_documents", "sift": "grade_documents"}
    trials = grid.trials(architectures=["mine.py:build"], trajectory={"step_map": steps})
    assert trials[0].trajectory == ("retrieve_documents", "grade_documents", "generate_answer")
    # The last question needs the web, which a map cannot make up for.
    assert values(trials, "trajectory") == [1, 1, 1, 0]
    assert values(trials, "procedure") == [1, 1, 1, 0]


def test_create_agent_scores_like_our_own_react(grid):
    write(
        "from langchain.agents import create_agent\ndef build(model, tools): return create_agent(model, tools)"
    )
    trials = grid.trials(architectures=["mine.py:build", "react"])
    assert values(trials, "answer") == values(trials, "trajectory") == [1] * 8
    assert [t.trajectory for t in trials[:4]] == [t.trajectory for t in trials[4:]]
    assert [t.model_calls for t in trials[:4]] == [t.model_calls for t in trials[4:]]


def test_an_existing_graph_is_traced_and_its_row_says_that_the_model_is_its_own(grid, server):
    server.script = lambda request: "It is 140."
    write(f"""{TWO_NODES}
from langchain_openai import ChatOpenAI
graph = build(ChatOpenAI(model="poor", base_url="{server.url}/v1"), [])
""")
    results = grid.run(architectures=["mine.py:graph"])
    trials = grid.stored(results)
    assert values(trials, "answer") == [0, 1, 0, 0]
    assert [trial.usage.output_tokens for trial in trials] == [10] * 4
    assert {trial.model for trial in trials} == {"its own model"}


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("x = 1 / 0", r'mine\.py", line 2.*x = 1 / 0.*ZeroDivisionError'),
        ("def build(:", r'mine\.py", line 2.*SyntaxError'),
        ("raise SystemExit(3)", "SystemExit: 3"),
        ("other = 1", "nothing called 'build'"),
        ("build = 1", "must be a LangGraph graph"),
    ],
)
def test_a_file_that_cannot_load_shows_its_own_traceback(grid, store, code, message):
    write(code)
    with pytest.raises(InputError, match=re.compile(message, re.DOTALL)) as raised:
        grid.create(architectures=["mine.py:build"])
    assert "user_code.py" not in str(raised.value) and store.all() == []


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return tools['x']", r"(?s)line 2, in build.*TypeError"),
        ("return 5", "compiled LangGraph graph, not int"),
    ],
)
def test_a_builder_that_fails_stops_the_run(grid, body, message):
    write(f"def build(model, tools): {body}")
    with pytest.raises(InputError, match=message):
        grid.trials(architectures=["mine.py:build"])


def test_a_node_that_crashes_scores_0_with_only_the_users_frames(grid):
    write(TWO_NODES.replace("return {}", "return state['absent']", 1))
    (trial,) = grid.trials(architectures=["mine.py:build"], limit=1)
    assert (trial.status, trial.scores["answer"].value) == ("agent_error", 0)
    assert re.findall(r'File ".*?(\w+\.py)", line (\d+)', trial.error) == [("mine.py", "5")]
    assert "KeyError: 'absent'" in trial.error


SCORERS = {
    "def it(answer, references): return references[0] in answer": (1, ""),
    "def it(question, documents, trajectory, tags): return 0.25, trajectory[0]": (0.25, "retrieve_documents"),
    "async def it(answer, limit=3, **rest): return len(answer) < limit": (0, ""),
    "import numpy\ndef it(): return numpy.True_": (1, ""),
    "def it(): return None": (None, ""),
    "def it(): return 7": (None, "from 0 to 1, not 7"),
    "def it(): return float('nan')": (None, "not nan"),
    "def it(): return '1'": (None, "not '1'"),
    "def it(): raise SystemExit": (None, "SystemExit"),
    "def it(answer): return answer.nope": (None, "line 2, in it"),
}


def test_scorers_are_plain_functions_and_a_broken_one_leaves_its_score_missing(grid):
    for number, code in enumerate(SCORERS):
        write(code.replace("def it", f"def it{number}"), f"s{number}.py")
    (trial,) = grid.trials(scores=[f"s{n}.py:it{n}" for n in range(len(SCORERS))], limit=1)
    for number, (code, (value, reason)) in enumerate(SCORERS.items()):
        score = trial.scores[f"it{number}"]
        assert score.value == value and reason in score.reason, code


@pytest.mark.parametrize(
    ("name", "message"),
    [("odd", "takes 'reply'"), ("answer", "already a score"), ("START", "not a function")],
)
def test_a_scorer_that_cannot_work_is_refused(grid, name, message):
    write("def odd(reply): ...\ndef answer(): ...")
    with pytest.raises(InputError, match=message):
        grid.create(scores=[f"mine.py:{name}"])


@pytest.fixture
def two_servers():
    servers = Server(competent), Server(competent)
    yield servers
    for each in servers:
        each.close()


@pytest.mark.parametrize(("provider", "path"), [("openai", "/v1"), ("ollama", ""), ("fireworks", "")])
@pytest.mark.parametrize("second_key", ["SECOND_KEY", ""])
def test_each_named_endpoint_gets_only_its_own_key(
    grid, store, server, two_servers, monkeypatch, provider, path, second_key
):
    monkeypatch.setenv("FIRST_KEY", "secret-first")
    monkeypatch.setenv("SECOND_KEY", "secret-second")
    (store.home / "settings.toml").write_text(
        "".join(
            f'[endpoints.{name}]\nprovider = "{provider}"\nbase_url = "{each.url}{path}"\napi_key_env = "{key}"\n'
            for name, each, key in zip(("one", "two"), two_servers, ("FIRST_KEY", second_key), strict=True)
        )
    )
    trials = grid.trials(models=["one:good", "two:poor"], architectures=["chain"])
    assert values(trials, "answer") == [1, 1, 1, 0, 0, 0, 1, 0]
    keys = [set(re.findall(r"secret-\w+", str([vars(r) for r in each.requests]))) for each in two_servers]
    assert keys == [{"secret-first"}, {"secret-second"} if second_key else set()]
    assert server.requests == []
    assert not any(b"secret-" in file.read_bytes() for file in store.home.glob("bakeoff.sqlite*"))


def test_a_named_endpoint_with_no_key_set_names_its_own_variable(grid, store, server):
    (store.home / "settings.toml").write_text(
        f'[endpoints.one]\nbase_url = "{server.url}/v1"\napi_key_env = "ONE_KEY"'
    )
    with pytest.raises(ProviderError, match="ONE_KEY is not set"):
        grid.create(models=["one:good"])
    assert server.requests == []


def test_a_users_scorer_keeps_a_name_that_a_bundled_score_took_later(grid, tmp_path):
    (tmp_path / "older.py").write_text("def procedure(answer): return 0.25")
    (trial,) = grid.trials(scores=["older.py:procedure"], limit=1)
    assert trial.scores["procedure"].value == 0.25
