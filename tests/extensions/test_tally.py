"""A task type of several turns goes through the same loop as one question, for every kind of agent."""

import asyncio
import json
import pickle
import zlib
from pathlib import Path

import pytest

from bakeoff.agents.runtime.errors import ProviderError
from bakeoff.evals.tasks import TASK_TYPES
from bakeoff.evals.trial.spec import TrialSpec
from extensions.tally import Tally, Till
from support.a2a_server import a2a_server
from support.server import call

AGENTS = """
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from openai import OpenAI

def graph(model, tools, checkpointer=None):
    builder = StateGraph(MessagesState).add_edge(START, "think")
    builder.add_node("think", lambda state: {"messages": [model.bind_tools(tools).invoke(state["messages"])]})
    builder.add_node("tools", ToolNode(tools)).add_conditional_edges("think", tools_condition)
    return builder.add_edge("tools", "think").compile(checkpointer=checkpointer)

def threaded(model, tools):
    return graph(model, tools, InMemorySaver())

def function(messages, tools, base_url, api_key):
    booked = tools[0].invoke({"amount": int(messages[-1]["content"].split()[1])})
    called = {"id": "now", "type": "function", "function": {"name": "book", "arguments": "{}"}}
    messages.append({"role": "assistant", "tool_calls": [called]})
    messages += [{"role": "tool", "tool_call_id": "now", "content": str(booked)}]
    reply = OpenAI(base_url=base_url, api_key=api_key).chat.completions.create(model="any", messages=messages)
    return reply.choices[0].message.content

def counter(model, tools):
    State = type(MessagesState)("State", (MessagesState,), {"__annotations__": {"turns": int, "answer": dict}})
    def count(state):
        turns = state.get("turns", 0) + 1
        return {"turns": turns, "answer": {"turns": turns, "messages": len(state["messages"])}}
    return StateGraph(State).add_node(count).add_edge(START, "count").compile(checkpointer=InMemorySaver())

def spender(question):
    return {"answer": "Done.", "usage": {"input_tokens": 10, "output_tokens": 1}, "cost_usd": 0.25}
"""


def clerk(request):
    last = request.messages[-1]
    return "Booked." if last["role"] == "tool" else call("book", amount=int(last["content"].split()[1]))


@pytest.fixture
def talk(grid, server, monkeypatch):
    monkeypatch.setitem(TASK_TYPES, Tally.name, Tally())
    server.script = clerk
    Path("mine.py").write_text(AGENTS)

    def run(amounts="5 7 9", agent="react", **settings):
        Path("day.tally").write_text(amounts)
        return grid.trials(suite="day.tally", architectures=[agent], **settings)

    return run


@pytest.mark.parametrize("agent", ["react", "mine.py:graph", "mine.py:threaded", "mine.py:function"])
def test_an_agent_keeps_its_transcript_and_each_trial_has_its_own_state(talk, server, agent):
    trials = talk(agent=agent, replicates=3)
    assert [(trial.error, trial.state) for trial in trials] == [("", {"booked": [5, 7, 9]})] * 3
    trial = trials[0]
    assert trial.scores["answer"].value == 1
    assert [message.role for message in trial.messages] == ["user", "assistant", "tool", "assistant"] * 3
    assert [(each.turn, each.arguments["amount"]) for each in trial.calls] == [(1, 5), (2, 7), (3, 9)]
    last = max(server.chats, key=lambda request: len(request.messages))
    assert [each["content"] for each in last.messages if each["role"] == "user"] == [
        "Book 5",
        "Book 7",
        "Book 9",
    ]
    assert list(map(json.loads, last.results)) == [[5], [5, 7], [5, 7, 9]]
    assert sum(each.model_calls for each in trials) == len(server.chats)


def test_a_graph_with_a_checkpointer_keeps_its_own_state_for_one_trial(talk):
    assert [trial.output for trial in talk(agent="mine.py:counter", replicates=2)] == [
        {"turns": 3, "messages": 3}
    ] * 2


def test_an_agent_behind_a_url_is_sent_the_conversation(talk, server):
    server.script = lambda request: "Booked."
    talk(agent=f"{server.url}/v1")
    assert server.chats[-1].text == "Book 5\nBooked.\nBook 7\nBooked.\nBook 9"


def test_an_a2a_agent_keeps_one_context_for_each_trial(talk):
    heard = {}

    def reply(context):
        heard.setdefault(context.context_id, []).append(context.get_user_input())
        return "Booked."

    with a2a_server(reply) as url:
        talk(agent=f"a2a+{url}", replicates=2)
    assert list(heard.values()) == [["Book 5", "Book 7", "Book 9"]] * 2


def test_what_an_agent_reports_is_added_up_over_its_turns(talk):
    (trial,) = talk(agent="mine.py:spender")
    assert (trial.usage.input_tokens, trial.cost_usd) == (30, 0.75)


def test_the_budget_is_for_each_turn(talk):
    (trial,) = talk(max_calls=2)
    assert (trial.status, trial.model_calls) == ("ok", 6)


def test_an_agent_that_fails_ends_the_conversation_and_its_state_is_kept(talk, server):
    server.script = lambda request: call("book", amount=7) if "Book 7" in request.text else clerk(request)
    (trial,) = talk(max_calls=3)
    assert (trial.status, trial.scores["answer"].value) == ("limit", 0)
    assert trial.state == {"booked": [5, 7, 7, 7]}
    assert len(trial.turn_latencies_s) == 2


def test_the_users_time_and_model_calls_are_not_the_agents(talk, monkeypatch):
    from bakeoff.agents.runtime import clock, context

    skipped, now, scripted = [0], clock.perf_counter, Till.next_message
    for module in ("runtime.clock", "adapters.attempt", "runtime.tracing", "models.endpoint"):
        monkeypatch.setattr(f"bakeoff.agents.{module}.perf_counter", lambda: now() + skipped[0])

    async def slow(self, transcript):
        skipped[0] += 10_000
        context.current().spend_call()
        return await scripted(self, transcript)

    monkeypatch.setattr(Till, "next_message", slow)
    (trial,) = talk(max_calls=2)
    assert (trial.status, trial.model_calls) == ("ok", 6)
    assert trial.latency_s == pytest.approx(sum(trial.turn_latencies_s), abs=1e-5)
    assert max(trial.latency_s + trial.wait_s, *(span.start_s for span in trial.spans)) < 300


@pytest.mark.parametrize("step", ["set_up", "next_message", "snapshot", "tear_down"])
@pytest.mark.parametrize("error", [KeyError("gone"), ProviderError("down")])
def test_a_failure_of_the_environment_is_missing_and_it_is_torn_down(talk, monkeypatch, step, error):
    steps = []

    def watched(name, usual):
        async def method(self, *arguments):
            steps.append((self, name))
            if name == step and self.case.id == "1":
                raise error
            return await usual(self, *arguments)

        return method

    for name in {"set_up", step, "tear_down"}:
        monkeypatch.setattr(Till, name, watched(name, getattr(Till, name)))
    assert [trial.scores["answer"].value for trial in talk("5\n7")] == [1, None]
    assert {till for till, _ in steps} == {till for till, name in steps if name == "tear_down"}


def test_an_environment_is_torn_down_when_its_trial_is_cancelled():
    from bakeoff.evals.trial.turns import opened

    async def stopped():
        async with opened(till):
            till.booked.append(1)
            asyncio.current_task().cancel()
            await asyncio.sleep(10)

    till = Till(None, None)
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(stopped())
    assert till.booked == []


def test_a_conversation_that_never_ends_scores_0(talk):
    (trial,) = talk(" ".join(["1"] * 101), agent="mine.py:spender")
    assert (trial.status, len(trial.turn_latencies_s)) == ("limit", 100)


def test_storage_grows_in_line_with_the_transcript(talk, server, store):
    server.script = lambda request: f"Reply {len(request.messages)}: " + "word " * 200
    talk(" ".join(["1"] * 10) + "\n" + " ".join(["1"] * 40))
    traces = store.database.read("SELECT trace FROM traces JOIN trials ON id = trial_id ORDER BY case_id")
    short, long = (len(zlib.decompress(trace)) for (trace,) in traces)
    assert long < 5 * short


def test_a_spec_can_be_sent_to_another_process(grid, store):
    experiment = grid.create()
    spec = TrialSpec(experiment.plan.cells()[0], store.suite(experiment).cases[0], 1, 20, 60.0)
    assert pickle.loads(pickle.dumps(spec)) == spec
