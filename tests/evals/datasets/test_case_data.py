"""A case's data reaches the agents that ask, any value comes back, and a user's scorer sees it all."""

import json
import os
import re
import venv
from pathlib import Path

import pytest

from bakeoff.evals import api
from bakeoff.evals.datasets.questions.reading import read_questions
from bakeoff.evals.datasets.questions.writing import write_questions
from bakeoff.evals.records.locations import ROOT
from bakeoff.evals.suites.loading import load_suite
from bakeoff.evals.suites.saved import add_new_cases, copy_suite
from support.in_memory import in_memory
from support.server import Raw, call

ORDERS = (
    "question,answer,input.customer_id,input.source,note\nMy plan?,gold,007,app,hush\nMy plan?,free,8,,hush\n"
)
TYPED = {"customerId": 7, "vip": True, "cart": {"items": [1.5, "a"]}, "coupon": None}


def write(name, text):
    Path(name).write_text(text)
    return Path(name)


@pytest.fixture
def orders(grid):
    grid.defaults["suite"] = str(write("orders.csv", ORDERS).resolve())
    return grid


def test_input_columns_are_text_and_other_columns_stay_apart():
    first, second = read_questions(write("orders.csv", ORDERS)).cases
    assert first.inputs == {"customer_id": "007", "source": "app"}
    assert second.inputs == {"customer_id": "8", "source": ""}
    assert (first.metadata, first.sources) == ({"note": "hush"}, ())


@pytest.mark.parametrize("in_a_cell", [False, True])
def test_an_inputs_object_keeps_its_further_keys_and_their_types(in_a_cell):
    given = {"question": "My plan?", **TYPED}
    row = {"inputs": json.dumps(given) if in_a_cell else given, "outputs": {"answer": "gold"}}
    (case,) = read_questions(write("rows.jsonl", json.dumps(row))).cases
    assert (case.question, case.inputs) == ("My plan?", TYPED)
    write_questions(Path("saved.csv"), [case])
    assert read_questions(Path("saved.csv")).cases == (case,)


def test_one_question_about_two_customers_is_two_questions():
    suite = load_suite(write("orders.csv", ORDERS))
    assert not suite.warnings
    copy_suite("mine", suite.model_copy(update={"cases": suite.cases[:1]}))
    add_new_cases("mine", suite.cases)
    assert load_suite("mine").cases == suite.cases


def test_an_agent_that_does_not_ask_is_not_told(orders, server):
    orders.trials(architectures=["closed_book"])
    assert not any("007" in request.text or "hush" in request.text for request in server.chats)


def test_each_kind_of_agent_can_ask(orders):
    from dataclasses import dataclass
    from typing import TypedDict

    from langchain_core.prompts import PromptTemplate
    from langgraph.graph import StateGraph

    class State(TypedDict):
        ticket: str
        inputs: dict
        answer: str

    @dataclass
    class Context:
        inputs: dict

    def graph(node, **context):
        return StateGraph(State, **context).add_node("n", node).set_entry_point("n").compile()

    agents = {
        "function": lambda ticket, inputs: inputs.pop("customer_id"),
        "alone": lambda inputs: inputs["question"] and inputs["customer_id"],
        "state": graph(lambda state: {"answer": state["inputs"]["customer_id"]}),
        "context": graph(
            lambda state, runtime: {"answer": runtime.context.inputs["customer_id"]}, context_schema=Context
        ),
        "chain": PromptTemplate.from_template("{question}{inputs}")
        | (lambda prompt: "007" if "007" in prompt.text else "8"),
    }
    with in_memory(**agents):
        trials = orders.trials(architectures=[f"python:{name}" for name in agents], replicates=2)
    assert sorted(trial.answer or trial.error for trial in trials) == ["007"] * 10 + ["8"] * 10


def test_a_service_is_sent_them_only_under_a_named_key(orders, server):
    server.script = lambda request: Raw(200, json.dumps({"answer": json.dumps(request.body)}))
    urls = [f"{server.url}/ask", f"{server.url}/ask@inputs_key=data"]
    plain, asked = (json.loads(each.answer) for each in orders.trials(architectures=urls, limit=1))
    assert plain == {"question": "My plan?"}
    assert asked["data"].keys() == {"customer_id", "source"}


def test_any_json_value_or_model_is_an_output(orders):
    from pydantic import BaseModel

    class Verdict(BaseModel):
        result: str
        role: str

    values = [
        {"vendor": "Acme", "total": 1.5},
        {"vendor": "Acme"},
        {"items": []},
        {"answer": "gold", "confidence": 0.5},
        {"name": "Kim", "role": "user"},
        [{"name": "Kim", "role": "payer"}],
        [],
        {},
        0,
        False,
    ]
    agents = {f"v{place:02}": value for place, value in enumerate([*values, Verdict(result="a", role="b")])}
    with in_memory(**{name: (lambda it: lambda question: it)(value) for name, value in agents.items()}):
        trials = orders.trials(architectures=[f"python:{name}" for name in agents], limit=1)
    assert [each.error or each.output for each in trials] == [*values, {"result": "a", "role": "b"}]


def test_a_state_that_holds_the_question_is_no_answer(orders):
    with in_memory(state=lambda question: {"topic": question, "draft": "gold or free"}):
        assert orders.trials(architectures=["python:state"], limit=1)[0].status == "agent_error"


def test_they_cross_to_a_process_and_to_another_interpreter(orders, tmp_path):
    venv.create(tmp_path / "bare", symlinks=os.name != "nt")
    write("mine.py", "def answer(question, inputs): return {'seen': inputs, 'count': 2}")
    trials = orders.trials(architectures=["mine.py:answer", "mine.py:answer@python=bare"], limit=1)
    (case,) = [case for case in load_suite("orders.csv").cases if case.id == trials[0].case_id]
    assert [trial.output for trial in trials] == [{"seen": case.inputs, "count": 2}] * 2


SEES = """
import json
def sees(output, inputs, messages, calls):
    return {"seen": (1, json.dumps([output, inputs, messages, calls])), "half": 0.5}
"""


def test_a_scorer_sees_the_same_in_a_run_and_when_scoring_again(grid, bakeoff, island):
    write(island / "one.csv", "question,answer,input.port\nHow many does the ferry carry?,140,Oban\n")
    write("scorers.py", SEES)

    def agent(question, tools):
        return {"found": bool(tools[0].invoke({"query": "ferry"})), "seats": 140}

    with in_memory(agent=agent):
        settings = {"suite": str(island / "one.csv"), "architectures": ["python:agent"]}
        results = grid.run(name="first", scores=["scorers.py:sees"], **settings)
    (trial,) = grid.stored(results)
    output, inputs, messages, (call,) = json.loads(trial.scores["seen"].reason)
    assert (output, inputs) == ({"found": True, "seats": 140}, {"port": "Oban"})
    assert [message["role"] for message in messages] == ["user", "assistant", "tool", "assistant"]
    assert (call["name"], call["arguments"]) == ("retrieve_documents", {"query": "ferry"})
    assert "140" in call["result"]

    write("scorers.py", SEES.replace("0.5", "0.25"))
    assert bakeoff("rescore", "first", "--score", "half").returncode == 0
    (again,) = grid.stored(results)
    assert (again.scores["seen"].reason, again.scores["half"].value) == (trial.scores["seen"].reason, 0.25)


@pytest.mark.parametrize("failing", [0, 1])
def test_a_failed_trial_is_0_in_each_score_of_a_dict(orders, failing):
    turns = iter(range(2))

    def agent(question):
        return 1 / (next(turns) != failing)

    with in_memory(agent=agent, several=lambda answer: {"a": 1, "b": True}):
        results = orders.run(architectures=["python:agent"], scores=["python:several"], concurrency=1)
    assert {*results.score_names} == {"answer", "a", "b"}
    assert sorted((t.scores["a"].value, t.scores["b"].value) for t in orders.stored(results)) == [
        (0, 0),
        (1, 1),
    ]


@pytest.mark.parametrize("returned", [{"answer": 1}, {}, {1: 1}, {"a\nb": 1}])
def test_a_dict_with_a_name_that_cannot_be_used_gives_no_score(orders, returned):
    with in_memory(agent=lambda question: "no", several=lambda answer: returned):
        (trial,) = orders.trials(architectures=["python:agent"], scores=["python:several"], limit=1)
    assert {name: score.value for name, score in trial.scores.items()} == {"answer": 0, "several": None}


@pytest.mark.parametrize(("least", "passes"), [("half=0.4", True), ("half=0.6", False), ("hlaf=0.4", False)])
def test_a_gate_can_name_a_score_of_a_dict(orders, bakeoff, least, passes):
    flags = ["--suite", "orders.csv", "--model", "openai:good", "--arch", "closed_book", "--replicates", 1]
    with in_memory(several=lambda answer: {"half": 0.5}):
        done = bakeoff("run", *flags, "--score", "python:several", "--fail-under", least)
    assert (done.returncode == 0) == passes


def test_the_manuals_example_works_with_five_lines_of_glue(bakeoff, server):
    manual = (ROOT / "docs/case-data.md").read_text("utf-8")
    for name, language in {"orders.csv": "csv", "support.py": "python"}.items():
        write(name, re.search(f"```{language}\n(.*?)```", manual, re.DOTALL)[1])
    assert len(Path("support.py").read_text().rpartition("\n\n\n")[2].splitlines()) <= 5

    def script(request):
        if not request.results:
            return call("latest_order")
        status, days = re.findall(r"\w+", request.results[0])[:2]
        return call("final_result", status=status, days=int(days))

    server.script = script
    assert bakeoff(*re.search("```bash\nbakeoff (.*)", manual)[1].split()).returncode == 0
    assert api.load("orders").summary[["answer_mean", "fields_mean"]].to_numpy().tolist() == [[1, 1]]
