"""Small grids under seeded random faults, stopped and resumed. Whatever happens, the rules for numbers hold."""

import json
import random
import re
import threading
from pathlib import Path

import pytest

from support.meter import PRICE_FLAG, Meter
from support.server import Raw, Reply, _openai

pytestmark = pytest.mark.slow

QUESTIONS = 12
MODELS = ("gpt-4o", "good")
OWN = "mine.py:build"
AGENT = """
import os, sys, time
from langgraph.graph import START, MessagesState, StateGraph

def build(model, tools):
    async def think(state):
        question = state["messages"][-1].text
        fault = FAULTS.get(question)
        if fault == "crash":
            raise KeyError(question)
        if fault == "exit":
            sys.exit()
        if fault == "abort":
            os.abort()
        if fault == "chdir":
            os.chdir("..")
        while fault == "spin":
            pass
        # These block the event loop that the node is on.
        time.sleep({"pause": 0.2, "stall": 5}.get(fault, 0))
        return {"messages": [await model.ainvoke(question)]}

    return StateGraph(MessagesState).add_node(think).add_edge(START, "think").compile()
"""
OUTAGES = {"500": Raw(500), "429": Raw(429), "no choices": Raw(200, '{"choices": []}')}
AGENT_STATUS = {
    "crash": "agent_error",
    "exit": "agent_error",
    "stall": "timeout",
    "abort": "agent_error",
    "spin": "timeout",
}
AGENT_FAULTS = [*AGENT_STATUS, "pause", "chdir"]


class Faults:
    """What goes wrong where, and so what each trial must come to."""

    def __init__(self, seed, store):
        dice = random.Random(seed)
        self.store = store
        self.questions = [f"How many ride ferry {number}?" for number in range(QUESTIONS)]
        pairs = [(model, question) for model in MODELS for question in self.questions]
        self.wrong = set(dice.sample(pairs, dice.choice([0, 2])))
        self.service = {
            pair: dice.choice(list(OUTAGES)) for pair in dice.sample(pairs, dice.choice([0, 1, 5]))
        }
        self.uncounted = set(dice.sample(pairs, 4))
        self.agent = {
            # In turn, so that the seeds cover every fault between them.
            question: AGENT_FAULTS[(seed + place) % len(AGENT_FAULTS)]
            for place, question in enumerate(dice.sample(self.questions, dice.choice([1, 1, 3])))
        }
        self.least = dice.choice([0.6, 0.8, 0.9, 1])
        self.requests_before_stop = dice.randrange(20)
        self.stopped = threading.Event()

    def reply(self, request):
        question = re.search(r"How many ride ferry \d+\?", request.text)
        if not question:
            return "Ready."
        self.requests_before_stop -= 1
        if self.requests_before_stop < 0 and not self.stopped.is_set():
            self.store.request_stop(self.store.named("it").id)
            self.stopped.wait(30)
        pair = (request.model, question[0])
        if pair in self.service:
            return OUTAGES[self.service[pair]]
        reply = _openai(request, Reply("7" if pair in self.wrong else "140"))
        return reply | {"usage": None} if pair in self.uncounted else reply

    def outcome(self, model, architecture, question):
        """Status and answer score."""
        if architecture == OWN and self.agent.get(question) in AGENT_STATUS:
            return AGENT_STATUS[self.agent[question]], 0
        if (model, question) in self.service:
            return "provider_error", None
        return "ok", 0 if (model, question) in self.wrong else 1

    def gate_holds(self):
        cells = [
            [self.outcome(model, architecture, question)[1] for question in self.questions]
            for model in MODELS
            for architecture in ("chain", OWN)
        ]
        return all(cell.count(None) <= 1 and cell.count(1) / QUESTIONS >= self.least for cell in cells)


def check_trials(store, faults):
    """Returns the ids of those that no service failed, by key."""
    experiment = store.named("it")
    questions = {case.id: case.question for case in store.suite(experiment).cases}
    served = {}
    for stored in store.trials.each(experiment.id):
        trial = stored.trial
        pair = (trial.model.removeprefix("openai:"), questions[trial.case_id])
        expected = faults.outcome(pair[0], trial.architecture, pair[1])
        assert (trial.status, trial.scores["answer"].value) == expected, (trial.key, trial.error)
        if trial.status == "ok":
            assert trial.usage.input_tokens == (None if pair in faults.uncounted else 100)
            priced = pair[0] == "gpt-4o" and pair not in faults.uncounted
            assert trial.cost_usd > 0 if priced else trial.cost_usd is None
        if trial.status != "provider_error":
            served[trial.key] = stored.id
    return served


@pytest.mark.parametrize("seed", range(8))
def test_the_rules_hold_under_random_faults(ferries, bakeoff, server, store, seed):
    faults = Faults(seed, store)
    server.script = faults.reply
    Path("mine.py").write_text(f"{AGENT}\nFAULTS = {faults.agent!r}")
    gate = ["--fail-under", faults.least, "--json"]

    first = ferries("--name", "it", "--model", "openai:gpt-4o", "--arch", OWN, "--deadline", 3, *gate)
    faults.stopped.set()
    assert json.loads(first.stdout)["state"] == "stopped"
    assert first.returncode == 1
    before = check_trials(store, faults)
    assert Path("mine.py").exists()

    resumed = bakeoff("resume", "it", *gate)
    assert json.loads(resumed.stdout)["state"] == "done"
    assert check_trials(store, faults).items() >= before.items()
    assert resumed.returncode == (0 if faults.gate_holds() else 1)

    faults.service = {}
    retried = bakeoff("resume", "it", "--retry-errors", *gate)
    after = check_trials(store, faults)
    assert len(after) == 4 * QUESTIONS
    assert after.items() >= before.items()
    assert retried.returncode == (0 if faults.gate_holds() else 1)
    for cell in json.loads(retried.stdout)["cells"]:
        unknown = cell["model"] == "openai:good" or any(
            model == "gpt-4o" and faults.outcome(model, cell["architecture"], question)[0] == "ok"
            for model, question in faults.uncounted
        )
        assert (cell["total_cost_usd"] is None) == unknown


ABANDONING = """
import asyncio

async def agent(question, model):
    spares = [asyncio.ensure_future(model.ainvoke(f"Spare {number}")) for number in range(SPARES[question])]
    answer = await model.ainvoke(question)
    # Some are cancelled, and the others are left running.
    for spare in spares[::2]:
        spare.cancel()
    return answer.text
"""


@pytest.mark.parametrize("seed", range(4))
def test_the_cap_holds_under_random_faults(ferries, bakeoff, server, store, seed):
    dice = random.Random(seed)
    spares = {f"How many ride ferry {number}?": dice.choice([0, 0, 1, 3]) for number in range(QUESTIONS)}
    Path("mine.py").write_text(f"{ABANDONING}\nSPARES = {spares!r}")

    def reply(request):
        fault = dice.choices(["", "outage", "hang", "stop"], [40, 4, 2, 1])[0]
        if fault == "stop":
            store.request_stop(store.named("it").id)
        if fault == "outage":
            return Raw(500, headers={"Retry-After": "0"})
        return server.hang(request) if fault or "Spare" in request.text else "140"

    server.script = billed = Meter(reply, counts=lambda request: dice.random() < 0.9)
    cap = dice.uniform(0.01, 0.05)
    flags = ["--price", f"openai:good={PRICE_FLAG}", "--max-tokens", 400, "--timeout", 1, "--retries", 3]
    ferries("--name", "it", "--arch", "mine.py:agent", "--max-cost", cap, *flags)
    for _ in range(30):
        experiment = store.named("it")
        assert billed.passed_by_at_most_one_call(cap)
        assert (
            experiment.spent_usd - experiment.estimated_usd - 1e-9
            <= billed.usd
            <= experiment.spent_usd + 1e-9
        )
        for stored in store.trials.each(experiment.id):
            assert "spending cap" not in stored.trial.error
            assert stored.trial.status in ("ok", "provider_error")
        if experiment.state == "done":
            return
        cap += dice.choice([0, 0.05, 0.15])
        bakeoff("resume", "it", "--max-cost", cap)
    pytest.fail(experiment.message)
