"""How a trial ended is put down to its true cause, and what was not seen is never 0."""

import json
from pathlib import Path
from textwrap import dedent

import pytest

from bakeoff.evals.reporting.verdict import decide
from bakeoff.evals.suites.loading import load_suite
from support.island import write_files
from support.server import Raw, Reply, call

PRELUDE = """
import dataclasses, os, threading, openai, requests
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

HI = [{"role": "user", "content": "Hi"}]

@dataclasses.dataclass
class Locked:
    lock: object = dataclasses.field(default_factory=threading.Lock)

class Unprintable:
    def __repr__(self): raise RuntimeError

def sdk():
    return openai.OpenAI(max_retries=0).chat.completions.create(model="good", messages=HI).choices[0].message.content

def posted():
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    return requests.post(url, json={"model": "good", "messages": HI}).json()["choices"][0]["message"]["content"]

def graph_of(node, *keys):
    State = type(MessagesState)("State", (MessagesState,), {"__annotations__": dict.fromkeys(keys, object)})
    return StateGraph(State).add_node("node", node).add_edge(START, "node").compile()
"""


@pytest.fixture
def ask(grid, server):
    """Runs a graph whose one node returns this, and gives the trial for the question about the ferry."""
    server.script = lambda request: "It is 140."

    def run(returned, keys=("answer", "other"), **settings):
        write(f"def build(model, tools): return graph_of(lambda state: {returned}, *{keys})")
        return grid.trials(architectures=["mine.py:build"], **settings)[1]

    return run


def write(code):
    Path("mine.py").write_text(PRELUDE + dedent(code))


@pytest.mark.parametrize("model", ["ChatOpenAI(model='good', max_retries=0).invoke('Hi').text", "sdk()"])
@pytest.mark.parametrize(("status", "ending"), [(429, "provider_error"), (400, "agent_error")])
def test_an_outage_of_the_agents_own_model_is_missing(ask, server, model, status, ending):
    server.script = lambda request: Raw(status)
    assert ask(f"{{'answer': {model}}}").status == ending


@pytest.mark.parametrize(
    ("answer", "text"),
    [("0", "0"), ("False", "False"), ("model.invoke('Hi')", "It is 140."), ("'a' + chr(0xD83D)", "a\ufffd")],
)
def test_an_answer_need_not_be_plain_text(ask, answer, text):
    assert ask(f"{{'answer': {answer}}}").answer == text


@pytest.mark.parametrize(
    ("value", "shown"), [("Locked()", "_thread.lock"), ("Unprintable()", "<Unprintable>")]
)
def test_anything_in_the_state_is_traced_as_text(ask, value, shown):
    assert shown in ask(f"{{'answer': 'Yes', 'other': {value}}}").spans[0].output


def test_a_command_to_the_parent_graph_is_a_step(grid):
    write("""
    def retrieve_documents(state): return Command(goto="reply", graph=Command.PARENT)
    def reply(state): return {"messages": [("ai", "It is 140.")]}
    inner = StateGraph(MessagesState).add_node(retrieve_documents).add_edge(START, "retrieve_documents").compile()
    graph = StateGraph(MessagesState).add_node("inner", inner).add_node(reply).add_edge(START, "inner")
    """)
    (trial,) = grid.trials(architectures=["mine.py:graph"], limit=1)
    assert trial.trajectory == ("retrieve_documents", "generate_answer")
    assert [span.error for span in trial.spans] == ["", "", ""]


def test_an_interrupt_is_named(ask):
    assert "stopped at an interrupt" in ask("interrupt('May I?')").error


def test_an_answer_under_another_key_is_found_if_usual_and_named_if_not(ask):
    assert ask("{'generation': 'It is 140.'}", ("generation",)).answer == "It is 140."
    assert "There is text in: draft." in ask("{'draft': 'It is 140.'}", ("draft",)).error


def test_a_refusal_is_named(grid, server):
    message = {"role": "assistant", "content": None, "refusal": "I cannot help."}
    body = {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}
    server.script = lambda request: Raw(200, json.dumps(body))
    (trial,) = grid.trials(architectures=["chain"], limit=1)
    assert trial.error == "The model refused to answer: I cannot help."


@pytest.mark.parametrize("text", ["", "It is"])
def test_replies_cut_off_by_the_cap_are_warned_of(grid, server, text):
    server.script = lambda request: Reply(text, finish="length")
    results = grid.run(architectures=["chain"])
    assert {trial.cause for trial in grid.stored(results)} == {"cut off by the output cap"}
    warnings = " ".join(decide(results).warnings)
    assert "cut off a reply in 4 trials of chain on good." in warnings
    assert "max_tokens" in warnings


@pytest.mark.parametrize(
    "answer", ["sdk()", "model.invoke(sdk()).text", "model.invoke(posted()).text", "'140'"]
)
def test_a_call_that_was_not_traced_makes_cost_and_tokens_unknown(ask, answer):
    trial = ask(f"{{'answer': {answer}}}", models=["openai:gpt-4o"])
    assert trial.status == "ok"
    assert trial.cost_usd is None
    assert trial.usage.input_tokens is None


def test_an_agent_on_the_rows_model_has_a_cost(ask):
    assert ask("{'answer': model.invoke('Hi').text}", models=["openai:gpt-4o"]).cost_usd > 0


def test_retrieval_by_other_means_is_missing(ask):
    trial = ask(
        "{'answer': 'It is 140.'}", judge="openai:judge", scores=["groundedness", "context_relevance"]
    )
    for name in ("recall", "groundedness", "context_relevance", "trajectory"):
        assert trial.scores[name].value is None, name
    assert trial.cause == "no search was seen"


def test_a_wrong_answer_with_no_search_is_not_said_to_have_had_the_right_context(ask):
    assert ask("{'answer': 'It is 7.'}").cause == "no search was seen"


def test_a_right_answer_with_no_search_has_no_cause(ask):
    assert ask("{'answer': 'It is 140.'}").cause == ""


def test_an_agent_that_was_offered_the_tools_and_skipped_them_scores_0(ask):
    trial = ask("{'answer': model.bind_tools(tools).invoke('Hi').text}")
    assert trial.scores["recall"].value == 0
    assert trial.scores["trajectory"].value == 0
    assert trial.cause == "a step was skipped"


def test_a_router_that_drops_a_needed_tool_is_the_cause_of_the_bad_call(grid, server, tmp_path):
    case = next(case for case in load_suite("tools").cases if len(case.paths[0]) > 1)
    step = case.paths[0][0]
    rows = [{"question": case.question, "answer": case.answers, "trajectory": step.name}]
    suite = write_files(
        tmp_path / "one", {"suite.toml": 'kind = "tools"', "questions.json": json.dumps(rows)}
    )

    def script(request):
        if "tools" in request.fields:
            return '{"tools": ["nothing"]}'
        return "I cannot." if request.results else call(step.name, **step.arguments)

    server.script = script
    (trial,) = grid.trials(suite=str(suite), architectures=["tool_router@select=model"])
    assert trial.failed_calls == 1
    assert trial.cause == "routed away from a needed tool"


def test_a_right_guess_at_a_query_has_no_cause(grid, server):
    cases = load_suite("shop").cases
    server.script = lambda request: next(c.details["sql"] for c in cases if c.question in request.text)
    (trial,) = grid.trials(suite="shop", architectures=["closed_book"], limit=1)
    assert trial.scores["answer"].value == 1
    assert trial.cause == ""


def test_a_changed_copy_of_a_suite_has_its_own_hash(island):
    suite = load_suite(str(island))
    assert suite.hash != suite.model_copy(update={"cases": suite.cases[:1]}).hash
