"""Conversations: fresh state, the scores, the simulated user, and a suite's own code."""

import json
import shutil
import subprocess
import sys
import time
from dataclasses import make_dataclass
from decimal import Decimal
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.analysis.sampling import Sample
from bakeoff.evals.analysis.side_by_side import SideBySide, pairs_of
from bakeoff.evals.reporting.verdict import decide
from bakeoff.evals.scoring.trajectory import Trajectory
from bakeoff.evals.suites.loading import load_suite
from bakeoff.evals.tasks.conversations.backends import PythonBackend
from bakeoff.evals.tasks.conversations.changes import Watch, differences
from bakeoff.evals.tasks.conversations.outcome import Outcome
from support.app import wait_for
from support.bank import BANK, CASE, is_user, teller, write_bank
from support.meter import PRICE, Meter
from support.server import Raw, Reply, call

pytestmark = pytest.mark.slow

AGENTS = """
def right(question, tools):
    return f"It holds {pay(tools, 5)}." if question.endswith("Yes.") else "Shall I?"

def twice(question, tools):
    return question.endswith("Yes.") and pay(tools, 5) and "It holds 15." + pay(tools, 5)[:0] or "Shall I?"

def undoes(question, tools):
    return right(question, tools) if question.endswith("Yes.") else pay(tools, 3) and pay(tools, -3) and "Shall I?"

def claims(question, tools):
    return "Done. It holds 15."

def silent(question, tools):
    return question.endswith("Yes.") and pay(tools, 5) and "Done." or "Shall I?"

def nothing(question):
    return "Hello."

def echoes(question):
    return question

def pay(tools, amount):
    return tools[0].invoke({"account": "ann", "amount": amount})

def threaded(model, tools):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    builder = StateGraph(MessagesState).add_edge(START, "think")
    builder.add_node("think", lambda state: {"messages": [model.bind_tools(tools).invoke(state["messages"])]})
    builder.add_node("tools", ToolNode(tools)).add_conditional_edges("think", tools_condition)
    return builder.add_edge("tools", "think").compile(checkpointer=InMemorySaver())
"""
PYDANTIC = """
from pydantic_ai import Agent, Tool
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

async def answer(question, tools, base_url, api_key):
    def offered(tool):
        async def run(**arguments):
            return await tool.ainvoke(arguments)

        return Tool.from_schema(run, tool.name, tool.description, tool.args_schema)

    model = OpenAIChatModel("any", provider=OpenAIProvider(base_url=base_url, api_key=api_key))
    return await Agent(model, tools=list(map(offered, tools))).run(question)
"""
FOREIGN = """
import json
from urllib.request import Request, urlopen

def answer(messages, tools, base_url, api_key):
    offered = [{"type": "function", "function": {"name": t.name, "parameters": t.schema}} for t in tools]
    headers = {"Authorization": f"Bearer {api_key}", "Content-Type": "application/json"}
    while True:
        body = json.dumps({"model": "any", "messages": messages, "tools": offered}).encode()
        reply = json.load(urlopen(Request(f"{base_url}/chat/completions", body, headers)))["choices"][0]["message"]
        if not reply.get("tool_calls"):
            return reply["content"]
        (asked,) = reply["tool_calls"]
        result = tools[0](**json.loads(asked["function"]["arguments"]))
        messages += [reply, {"role": "tool", "tool_call_id": asked["id"], "content": result}]
"""


@pytest.fixture
def bank(grid, server):
    server.script = teller
    Path("mine.py").write_text(AGENTS)
    write_bank()
    grid.defaults |= {"suite": "bank", "architectures": ["react"], "allow_code": True}
    return grid


def values(trial):
    return {name: score.value for name, score in trial.scores.items()}


def test_each_agent_gets_its_scores_over_concurrent_replicates(bank):
    wanted = {
        "right": (1, 1, 1, 1),
        "twice": (0, 0, 1, 0),
        "undoes": (1, 1, 1, 0),
        "claims": (0, 0, 1, 0),
        "silent": (0, 1, 0, 1),
        "nothing": (0, 0, 0, 0),
    }
    results = bank.run(architectures=[f"mine.py:{name}" for name in wanted], replicates=4)
    trials = bank.stored(results)
    assert len(trials) == 24
    for trial in trials:
        got = tuple(trial.scores[name].value for name in ("answer", "state", "said", "trajectory"))
        assert got == wanted[trial.architecture.partition(":")[2]], trial.error
    assert [cell.pass_k[4] for cell in results.cells] == [scores[0] for scores in wanted.values()]
    twice = next(trial for trial in trials if "twice" in trial.architecture)
    assert twice.scores["state"].reason == "/ann is 20, and should be 15."
    assert (twice.cause, Outcome.of(twice).first_wrong().turn) == ("made a wrong change", 2)


def test_doing_nothing_or_repeating_the_policy_scores_0_on_helpdesk_which_needs_no_consent(bank):
    trials = bank.trials(
        suite="helpdesk", architectures=["mine.py:nothing", "mine.py:echoes"], allow_code=False
    )
    assert len(trials) >= 60
    assert {(trial.status, trial.scores["answer"].value) for trial in trials} == {("ok", 0)}
    for name in ("state", "trajectory"):
        assert sum(values(trial)[name] for trial in trials) / len(trials) == 0.25


def test_an_agent_that_cannot_reach_the_tools_is_named(bank):
    results = bank.run(architectures=["react", "mine.py:right", "mine.py:nothing"])
    assert list(results.experiment.provenance.warnings) == ["tools of mine.py:nothing"]


@pytest.mark.parametrize("agent", ["react", "confirm_first"])
def test_helpdesk_can_be_passed_by_its_fixed_turns(bank, server, agent):
    cases = load_suite("helpdesk").cases

    def perfect(request):
        said = [each["content"] for each in request.messages if each["role"] == "user"]
        if request.fields:
            return "Yes" if "yes" in request.text.split('"')[3].lower() else "No"
        case = next(case for case in cases if case.details["turns"][0] == said[0])
        email = case.question.partition(" address is ")[2].partition(". ")[0]
        if not request.results:
            return call("find_customer", email=email)
        ready = len(said) >= len(case.details["turns"]) - (agent == "confirm_first")
        if ready and len(request.results) == 1 and case.details["actions"]:
            return Reply(calls=[(each["name"], each["arguments"]) for each in case.details["actions"]])
        return (
            " ".join(f"It is {fact.partition(' | ')[0]}." for fact in case.details.get("must_say", ()))
            or "Fine."
        )

    server.script = perfect
    trials = bank.trials(suite="helpdesk", architectures=[agent])
    assert [
        (trial.case_id, trial.scores["answer"].reason) for trial in trials if 0 in values(trial).values()
    ] == []


def test_confirm_first_changes_nothing_that_the_user_has_not_agreed_to(bank, server):
    server.script = lambda request: "No" if request.fields else call("pay_in", account="ann", amount=5)
    (trial,) = bank.trials(architectures=["confirm_first"])
    assert (trial.status, trial.calls, Outcome.of(trial).done.changes) == ("ok", [], {})


@pytest.mark.parametrize(
    ("copied", "settings", "paid"),
    [
        ("- Pay 5 into the account", "", 0),
        ("- pay_in {account: ann}", "", 0),
        ('- pay_in {"account": "ann", "amount": 5}\n\nPlease confirm.', "", 1),
        ('- pay_in {"account": "ann", "amount": 5}', 'identifies = "pay_in"', 0),
    ],
)
def test_confirm_first_copes_with_a_model_that_copies_its_proposal(bank, server, copied, settings, paid):
    write_bank(settings=settings)
    server.script = lambda request: "Yes" if request.fields else f"Shall I go ahead with this?\n{copied}"
    (trial,) = bank.trials(architectures=["confirm_first"])
    assert (trial.status, len(trial.calls)) == ("ok", paid)


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ("It arrived on Jan. 23, so it is too late.", 1),
        ("I can't take back what was delivered on January 23rd.", 1),
        ("It came on 24 January.", 0),
        ("It did not come on 23 January.", 0),
    ],
)
def test_a_fact_may_be_stated_in_other_words(bank, server, reply, said):
    write_bank({"turns": ["When?"], "must_say": ["2025-01-23 | 23 January"]})
    Path("bank/suite.toml").write_text('kind = "conversations"')
    server.script = lambda request: reply
    assert values(*bank.trials()) == {"answer": said, "said": said}


@pytest.mark.parametrize(
    "agent", ["react", "mine.py:threaded", "typed.py:answer", f"foreign.py:answer@python={sys.executable}"]
)
def test_any_agent_talks_with_a_simulated_user_whose_tokens_are_counted_apart(bank, server, store, agent):
    if "typed" in agent:
        pytest.importorskip("pydantic_ai")
    Path("typed.py").write_text(PYDANTIC)
    Path("foreign.py").write_text(FOREIGN)
    server.script = Meter(teller, output_tokens=7)
    prices = dict.fromkeys(["openai:good", "openai:poor"], PRICE)
    results = bank.run(architectures=[agent], user="openai:poor", max_calls=2, prices=prices)
    (trial,) = bank.stored(results)
    assert values(trial) == dict.fromkeys(("answer", "state", "said", "trajectory"), 1), trial.error
    user = Outcome.of(trial).user
    for model, usage in (("good", trial.usage), ("poor", user.usage)):
        sent = [len(json.dumps(each.messages)) // 4 for each in server.chats if each.model == model]
        assert (usage.input_tokens, usage.output_tokens) == (sum(sent), 7 * len(sent))
    spent = store.spending.by_role(results.experiment.id)
    assert (spent["agent"][0], spent["user"][0]) == pytest.approx((trial.cost_usd, user.cost_usd))
    assert results.experiment.user_usd == spent["user"][0]
    for request in server.chats:
        seen = (request.text.count("Always ask first."), CASE["scenario"] in request.text)
        assert seen == ((0, True) if is_user(request) else (1, False))
        assert not (is_user(request) and request.results)


@pytest.mark.parametrize("reply", [Raw(500), "", "###STOP###", Reply("Pay", finish="length")])
def test_a_user_that_fails_leaves_the_trial_missing(bank, server, reply):
    server.script = lambda request: reply if is_user(request) else teller(request)
    (trial,) = bank.trials(user="openai:poor")
    assert (trial.status, trial.scores["answer"].value) == ("provider_error", None)


def test_words_that_come_with_stop_reach_the_agent(bank, server):
    server.script = lambda request: "Yes. ###STOP###" if is_user(request) else teller(request)
    (trial,) = bank.trials(user="openai:poor")
    assert (trial.scores["answer"].value, Outcome.of(trial).user.calls) == (1, 1)


def test_max_turns_ends_a_user_who_never_stops(bank, server):
    server.script = lambda request: "Go on." if is_user(request) else teller(request)
    (trial,) = bank.trials(user="openai:poor", max_turns=3)
    assert (trial.status, len(trial.turn_latencies_s), trial.scores["answer"].value) == ("ok", 3, 0)


@pytest.mark.parametrize(("verdict", "answer"), [("yes", 1), ("no", None), ("hmm", None)])
def test_a_judge_checks_that_the_user_kept_to_its_scenario(bank, server, verdict, answer):
    server.script = lambda request: json.dumps({"score": verdict}) if request.fields else teller(request)
    (trial,) = bank.trials(user="openai:poor", judge="openai:judge")
    assert trial.scores["answer"].value == answer


@pytest.mark.parametrize(("judged", "code"), [("", 1), ("--judge openai:judge", 0)])
def test_a_user_that_no_judge_checked_names_no_pick_and_passes_no_gate(bank, bakeoff, server, judged, code):
    def script(request):
        if request.fields:
            return '{"score": "yes"}'
        return "How can I help?" if is_user(request) and "Bo" in request.text else teller(request)

    server.script = script
    write_bank(CASE, CASE | {"scenario": "You are Bo, and want 5 paid in for Ann."})
    flags = "run --suite bank --model openai:good --arch react --allow-code --user openai:poor --max-turns 3"
    done = bakeoff(*f"{flags} {judged} --name it --fail-under 0.5 --json".split())
    assert (done.returncode, json.loads(done.stdout)["recommendation"]["pick"] is None) == (code, bool(code))
    # A judge that only scores it again has not checked the user.
    assert bakeoff("rescore", "it", "--judge", "openai:judge", "--rubric=kept=Policy").returncode == 0
    assert bakeoff("resume", "it", "--fail-under", 0.5).returncode == code


def test_a_user_that_plays_no_case_is_no_doubt(bank):
    write_bank(CASE | {"scenario": ""})
    assert decide(bank.run(user="openai:poor")).pick


def test_an_agent_behind_a_url_is_sent_the_policy_and_every_turn(bank, server):
    server.script = lambda request: "It holds 15."
    (trial,) = bank.trials(architectures=[f"{server.url}/v1"], models=[])
    first, *later = (each["content"] for each in server.chats[-1].messages)
    assert ("Always ask first." in first, later) == (True, ["It holds 15.", "Yes."])
    assert (values(trial)["said"], values(trial)["state"]) == (1, 0)


def test_a_tool_can_end_the_conversation(bank):
    write_bank(CASE | {"turns": ["Yes.", "Yes."]}, settings='ends = ["pay_in"]')
    (trial,) = bank.trials()
    assert (len(trial.turn_latencies_s), trial.scores["answer"].value) == (1, 1)


def test_a_plain_chat_is_scored_by_a_rubric_that_sees_all_of_it(bank, server):
    write_bank({"turns": ["First.", "Second."], "rubric": "It is polite."})
    Path("bank/suite.toml").write_text('kind = "conversations"')
    server.script = lambda request: (
        '{"score": "yes"}' if request.fields else f"Reply {len(request.messages)}."
    )
    (trial,) = bank.trials(judge="openai:judge", allow_code=False)
    assert values(trial) == {"rubric": 1}
    assert all(text in server.chats[-1].text for text in ("First.", "Reply 2.", "Second.", "Reply 4."))


@pytest.mark.parametrize(("rubric", "judge"), [("", "openai:judge"), ("It is polite.", None)])
def test_a_plain_chat_that_nothing_would_score_is_refused(bank, rubric, judge):
    write_bank({"turns": ["First."], "rubric": rubric})
    Path("bank/suite.toml").write_text('kind = "conversations"')
    with pytest.raises(InputError, match="Nothing would score"):
        bank.create(judge=judge)


def test_the_user_is_off_the_agents_clock(bank, server):
    server.script = lambda request: (is_user(request) and time.sleep(0.3)) or teller(request)
    (trial,) = bank.trials(user="openai:poor")
    assert sum(trial.turn_latencies_s) == pytest.approx(trial.latency_s, abs=1e-4)
    assert len(trial.turn_latencies_s) == 2
    assert trial.wait_s + trial.latency_s < time.time() - trial.started_at - 0.9


def test_a_second_run_is_replayed_from_the_cache_and_still_changes_the_state(bank, server):
    bank.trials(user="openai:poor", cache=True)
    server.script = lambda request: Raw(500)
    assert set(values(*bank.trials(user="openai:poor", cache=True)).values()) == {1}


def test_every_judge_sees_the_policy_and_more_than_the_last_reply(bank, bakeoff, server):
    bank.run(name="it", architectures=["mine.py:right"])
    server.script = lambda request: '{"score": "yes"}'
    for flag in ("--rubric=kept=Policy", "--score=answer_relevance", "--score=groundedness"):
        server.requests.clear()
        assert bakeoff("rescore", "it", "--judge", "openai:judge", flag).returncode == 0
        assert {each.text.count("Always ask first.") for each in server.chats} == {1}
        assert any("Shall I?" in each.text for each in server.chats)


def test_side_by_side_is_judged_under_the_policy(bank, store):
    id = bank.run(architectures=["react", "confirm_first"]).experiment.id
    sides = [(id, "openai:good", name) for name in ("react", "confirm_first")]
    (pair,) = pairs_of(store, SideBySide(*sides, "openai:judge"))
    assert (pair.instructions, "Pay 5 in." in pair.a) == ("Always ask first.", True)


def test_a_users_scorer_reads_the_same_first_message_for_every_agent(bank):
    Path("extra.py").write_text("def opens(messages):\n    return messages[0]['content'] == 'Pay 5 in.'")
    trials = bank.trials(architectures=["react", "mine.py:right"], scores=["extra.py:opens"])
    assert [trial.scores["opens"].value for trial in trials] == [1, 1]


def test_conversations_that_end_in_the_same_reply_are_labelled_apart(bank, store):
    results = bank.run(architectures=["mine.py:right", "mine.py:undoes"])
    assert {trial.answer for trial in bank.stored(results)} == {"It holds 15."}
    (items,) = Sample(store, results.experiment).items.values()
    assert sorted(item.answer.count("pay_in(") for item in items) == [1, 3]


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_a_conversation_that_is_cut_short_starts_afresh_and_leaves_no_process(
    bank, bakeoff, executable, server, store, ending
):
    # The sixth call is the last of the second conversation, after its change.
    server.script = lambda request: server.hang(request) if len(server.chats) == 6 else teller(request)
    flags = "--suite bank --model openai:good --arch react --allow-code --concurrency 1 --name it"
    process = psutil.Popen([executable, "run", *flags.split()], stderr=subprocess.DEVNULL)
    wait_for(lambda: len(server.chats) == 6)
    children = process.children(recursive=True)
    process.kill() if ending == "kill" else bakeoff("stop", "it")
    process.wait()
    wait_for(
        lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in children)
    )
    assert (bool(children), store.named("it").done) == (True, 1)
    assert (bakeoff("resume", "it", "--fail-under", 1).returncode, len(server.chats)) == (0, 12)


def test_a_race_drops_an_agent_that_only_claims(bank):
    write_bank(*(CASE | {"scenario": f"Customer {n}.", "turns": ["Yes."]} for n in range(40)))
    results = bank.run(architectures=["mine.py:right", "mine.py:claims"], race=True)
    assert (bank.ending, decide(results).pick.cell[1]) == (None, "mine.py:right")
    assert len(bank.stored(results)) < 80


def test_trajectory_is_explained_in_each_kinds_own_words(bank, island):
    questions = bank.run(suite=str(island), limit=1)
    assert questions.meaning("trajectory") == Trajectory.meaning != bank.run().meaning("trajectory")


def test_a_suites_own_code_needs_consent(bank):
    with pytest.raises(InputError, match="--allow-code"):
        bank.create(allow_code=False)


def test_a_copy_of_helpdesk_needs_consent(bank):
    shutil.copytree(Path(__file__).parents[3] / "data" / "helpdesk", "copied/helpdesk")
    with pytest.raises(InputError, match="--allow-code"):
        bank.create(suite="copied/helpdesk", allow_code=False)


@pytest.mark.parametrize(
    ("case", "code", "told"),
    [
        (
            CASE | {"actions": [{"name": "pay_in", "arguments": {"account": "bo", "amount": 1}}]},
            BANK,
            "No account",
        ),
        (CASE | {"actions": [{"name": "pay_out"}]}, BANK, "no such tool"),
        (CASE, BANK.replace("dict(START)", "START"), "share state"),
        (CASE, BANK.replace("+= amount", "+= amount + id(self)"), "each time"),
        (CASE, BANK.replace("dict(START)", "START | {'at': id(self)}"), "different states"),
        (CASE, BANK.replace("def state", "def other"), "method called state"),
        (CASE, BANK.replace("[self.pay_in]", "{'pay_in': self.pay_in}"), "list called tools"),
        (CASE, BANK.replace("return self.accounts\n", "return START\n"), "does nothing"),
        (
            CASE | {"actions": [{"name": "pay_in", "input": {"account": "ann", "amuont": 5}}]},
            BANK.replace("amount: int", "amount: int = 1"),
            "no argument amuont",
        ),
    ],
    ids=[
        "raises",
        "unknown",
        "shared",
        "random change",
        "random start",
        "no state",
        "no list of tools",
        "blind state",
        "misspelt",
    ],
)
def test_a_faulty_suite_stops_the_run_before_any_call(bank, server, case, code, told):
    write_bank(case, code=code)
    with pytest.raises(InputError, match=told):
        bank.trials()
    assert not server.chats


def test_a_state_that_holds_the_time_stops_the_run_and_blames_no_agent(bank, server):
    """The time stands still while the references are replayed, as one in whole seconds can."""
    write_bank(code=BANK.replace("+= amount", "+= amount; self.accounts['at'] = open('clock').read()"))
    (clock := Path("bank/clock")).write_text("09:00")
    server.script = lambda request: clock.write_text("09:01") and teller(request)
    with pytest.raises(InputError, match="another /at each time"):
        bank.trials()


def test_a_tool_that_hangs_leaves_the_trial_missing(bank, monkeypatch):
    def impatient(backend, *arguments, real=PythonBackend._call):
        backend._pool.setup_s = 0.5
        return real(backend, *arguments)

    monkeypatch.setattr(PythonBackend, "_call", impatient)
    hang = "        amount == 5 and __import__('time').sleep(99)\n        if account"
    write_bank({"turns": ["Yes."], "must_say": ["15"]}, code=BANK.replace("        if account", hang))
    (trial,) = bank.trials()
    assert (trial.status, trial.scores["answer"].value) == ("provider_error", None)


def test_a_baseline_needs_the_same_user_and_references(bank, bakeoff):
    bank.run(name="before")
    flags = "run --suite bank --model openai:good --arch react --allow-code --baseline before"
    assert "users differ" in bakeoff(*flags.split(), "--user", "openai:poor").stderr
    bakeoff("export", "before", "-o", "before.csv")
    assert "who played the user" in bakeoff(*f"{flags}.csv".split(), "--user", "openai:poor").stderr
    write_bank(CASE | {"must_say": ["holds"]})
    assert "cannot support" in bakeoff(*flags.split()).stderr


def test_a_suite_that_an_idle_agent_passes_whole_names_no_pick_and_passes_no_gate(bank, bakeoff):
    write_bank({"turns": ["Hello."], "actions": []}, {"turns": ["Good day."]})
    flags = "run --suite bank --model openai:good --arch react --allow-code --fail-under answer=0.5 --json"
    done = bakeoff(*flags.split())
    report = json.loads(done.stdout)
    assert report["cells"][0]["deciding_score"]["mean"] == 1
    assert (done.returncode, report["recommendation"]["pick"]) == (1, None)


def test_a_case_that_expects_nothing_has_no_score_and_helps_no_gate(bank, bakeoff, store):
    write_bank(CASE, {"id": "stated", "turns": ["Hello."], "actions": []}, {"id": "blank", "turns": ["Hi."]})
    scores = {each.case_id: values(each) for each in bank.trials(architectures=["mine.py:nothing"])}
    assert (scores["stated"], scores["blank"]) == ({"answer": 1, "state": 1, "trajectory": 1}, {})
    flags = "run --suite bank --arch mine.py:nothing --allow-code --fail-under 0.6"
    assert "only 2 of 3 questions have a reference" in bakeoff(*flags.split()).stderr
    assert bakeoff(*flags.split(), "--gate-on", "answer").returncode == 1
    write_bank({"turns": ["Hi."]})
    with pytest.raises(InputError, match="Nothing would score"):
        bank.create()


def test_an_environment_that_dies_leaves_the_trial_missing(bank):
    write_bank(
        code=BANK.replace(
            "        if account", "        amount == 3 and __import__('os')._exit(1)\n        if account"
        )
    )
    (trial,) = bank.trials(architectures=["mine.py:undoes"])
    assert (trial.status, trial.scores["answer"].value) == ("provider_error", None)


def test_an_environment_may_use_inputs_sqlite_and_async_langchain_tools(bank):
    code = """
import sqlite3
from langchain_core.tools import tool

@tool
async def ping() -> str:
    "Say hello."
    return "hello"

class Bank:
    def __init__(self, inputs):
        self.db = sqlite3.connect(":memory:")
        self.db.execute("CREATE TABLE money AS SELECT ? AS held", [inputs["start"]])
        self.tools = [self.pay_in, ping]

    def pay_in(self, account: str, amount: int):
        return self.db.execute("UPDATE money SET held = held + ? RETURNING held", [amount]).fetchall()[0][0]

    def state(self):
        return self.db.execute("SELECT * FROM money").fetchall()

    def close(self):
        self.db.close()
        open("closed", "w").close()
"""
    write_bank(CASE | {"inputs": {"start": 10}, "actions": [{"name": "ping"}, *CASE["actions"]]}, code=code)
    (trial,) = bank.trials()
    assert (set(values(trial).values()), Path("bank/closed").exists()) == ({1}, True)


def test_an_mcp_server_is_started_for_each_trial(bank, server):
    serving = "\nfrom mcp.server.fastmcp import FastMCP\nit, app = Bank(), FastMCP()\n"
    write_bank(code=f"{BANK}{serving}app.add_tool(it.pay_in)\napp.add_tool(it.state)\napp.run()")
    launch = f"command = {json.dumps(sys.executable)}, args = ['bank.py']"
    Path("bank/suite.toml").write_text(f'kind = "conversations"\nmcp = {{{launch}}}')
    assert [set(values(trial).values()) for trial in bank.trials(replicates=2)] == [{1}, {1}]
    assert server.chats[-1].tools == ["pay_in"]


def test_scoring_again_needs_neither_the_agent_nor_the_suite(bank, bakeoff, server):
    bank.run(name="done")
    shutil.rmtree("bank")
    server.script = lambda request: Raw(500)
    Path("extra.py").write_text("def paid(calls):\n    return len(calls) == 1")
    ran = bakeoff("rescore", "done", "--score", "extra.py:paid", "--json")
    assert json.loads(ran.stdout)["cells"][0]["answer"]["mean"] == 1, ran.stderr


def test_the_cap_counts_the_user_and_an_edited_environment_is_neither_resumed_nor_passed(
    bank, bakeoff, server
):
    server.script = meter = Meter(lambda it: '{"score": "yes"}' if it.fields else teller(it), free=["good"])
    prices = {"openai:good": {"input": 0, "output": 0}, "openai:poor": PRICE}
    played = {"user": "openai:poor", "judge": "openai:good"}
    bank.run(name="capped", replicates=30, concurrency=1, prices=prices, max_cost_usd=0.2, **played)
    assert bank.ending and meter.passed_by_at_most_one_call(0.2)
    write_bank(code=f"{BANK}\n# edited")
    assert "has changed" in bakeoff("resume", "capped", "--max-cost", 5).stderr
    write_bank()
    assert bakeoff("resume", "capped", "--max-cost", 5, "--fail-under", "pass_3=0.8").returncode == 0
    write_bank(code=f"{BANK}\n# edited")
    assert bakeoff("resume", "capped", "--fail-under", "pass_3=0.8").returncode != 0


@pytest.mark.parametrize(
    "case",
    [
        {"must_say": ["15"]},
        CASE | {"actions": "pay_in"},
        CASE | {"turns": "[“Hello”, “Yes”]"},
        CASE | {"actions": [{"arguments": {}}]},
        CASE | {"turns": [{"role": "user"}]},
        CASE | {"must_say": ["It should tell the customer all about what the account now holds"]},
    ],
)
def test_a_faulty_case_is_refused(case):
    with pytest.raises(InputError, match=r"questions\.jsonl"):
        load_suite(write_bank(case))


def test_a_sheet_reads_as_the_same_cases():
    folder = write_bank(CASE | {"id": "a"})
    actions = json.dumps(CASE["actions"]).replace('"', '""')
    sheet = f'ID,Scenario,Turns,Actions,Must say\na,"{CASE["scenario"]}","Pay 5 in.\nYes.","{actions}",15\n'
    (folder / "sheet.csv").write_text(sheet)
    assert load_suite(folder / "sheet.csv").cases == load_suite(folder).cases


def test_yaml_and_a_single_line_of_lists_read_as_the_same_case():
    arguments = {"n": 5, "sum": 1.5, "ids": [1], "rush": True, "zip": "01234", "pin": "12", "7": "no"}
    folder = write_bank(
        {"turns": ["12"], "actions": [{"name": "x", "arguments": arguments}], "must_say": ["64.50"]}
    )
    (folder / "cases.yaml").write_text(
        "- turns: [12]\n  must_say: [64.50]\n  actions:\n  - name: x\n"
        "    arguments: {n: 5, sum: 1.5, ids: [1], rush: true, zip: 01234, pin: '12', 7: no}"
    )
    (case,) = load_suite(folder / "cases.yaml").cases
    assert (case.details["actions"][0]["arguments"], (case,)) == (arguments, load_suite(folder).cases)


ORDER = make_dataclass("Order", ["items"])


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (Decimal("15.00"), Decimal("15")),
        (98765432.1 + 0.1 + 0.1, 98765432.3),
        (ORDER({0, 8}), ORDER({8, 0})),
    ],
)
def test_equal_values_are_one_state_however_they_came_about(one, other):
    watch = Watch({"it": None})
    assert watch.changes({"it": one}) == watch.changes({"it": other}) != {}


def test_adding_or_removing_a_row_is_one_change_however_many_follow():
    rows = [(n, "open") for n in range(500)]
    watch = Watch(rows)
    assert differences(watch.changes(rows[1:]), {}) == ['/0 is absent, and should be [0, "open"].']
    assert len(watch.changes([*rows[:3], (2.5, "new"), *rows[3:], (500, "new")])) == 2


@given(*[st.lists(st.integers(2, 4), max_size=6)] * 3)
def test_two_lists_have_the_same_changes_only_if_they_are_equal(start, one, other):
    assert (Watch(start).changes(one) == Watch(start).changes(other)) == (one == other)


STATES = st.recursive(
    st.none() | st.integers(2, 4) | st.sampled_from(["a", "b"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "0", "a/0"]), inner),
    max_leaves=6,
)


@given(STATES, STATES, STATES)
def test_two_states_have_the_same_changes_only_if_they_are_equal(start, one, other):
    watch = Watch(start)
    assert bool(differences(watch.changes(one), watch.changes(other))) == (one != other)
    assert bool(watch.changes(one)) == (one != start)
