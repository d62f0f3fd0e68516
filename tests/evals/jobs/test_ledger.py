"""Spending, against the server's own count."""

import asyncio
import json
import re
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

from bakeoff.agents.models.resources import Shared
from bakeoff.evals.jobs.experiment_job import ExperimentJob
from bakeoff.evals.jobs.grid import run_trials
from bakeoff.evals.jobs.job import Job
from bakeoff.evals.jobs.judging import SideBySide, judge_side_by_side
from bakeoff.evals.records.settings import find_credentials
from bakeoff.evals.storage.spending import Allowance
from support.island import competent
from support.meter import PRICE, PRICE_FLAG, Meter
from support.server import Raw, call

PRICES = {"openai:good": PRICE, "openai:judge": PRICE}
# A low output cap leaves room for many calls at once, which is when a spending cap is hardest to keep.
PAID = {"prices": PRICES, "max_tokens": 400}
FLAGS = ["--name", "it", "--price", f"openai:good={PRICE_FLAG}", "--max-tokens", 400]
JUDGE = "openai:judge@max_tokens=400"
YES = json.dumps({"reason": "Fine.", "score": "yes"})

FIRST_OF_FIVE = """
import asyncio

async def agent(question, model):
    calls = [asyncio.ensure_future(model.ainvoke(f"{question} {way}")) for way in ["quick", *["slow"] * 4]]
    done, rest = await asyncio.wait(calls, return_when="FIRST_COMPLETED")
    for call in rest:
        call.cancel()
    return done.pop().result().text
"""
GIVES_UP = """
import asyncio

async def agent(question, model):
    try:
        await asyncio.wait_for(model.ainvoke(f"{question} slow"), 0.3)
    except TimeoutError:
        pass
    return (await model.ainvoke(question)).text
"""


@pytest.fixture
def meter(server):
    def start(script=competent, **settings):
        server.script = Meter(script, **settings)
        return server.script

    return start


def judged(request):
    return YES if request.model == "judge" else competent(request)


def run_jobs(*jobs):
    async def together():
        return await asyncio.gather(*(job.run(work) for job, work in jobs))

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, together()).result()


def test_a_looping_agent_with_long_prompts_keeps_to_the_cap(grid, island, meter, server):
    (island / "questions.csv").write_text(f"question,answer\nHow many? {'ferry ' * 3000},140\n")
    billed = meter(lambda request: call(request.tools[0], query="ferry"))
    server.delay = 0.02
    results = grid.run(architectures=["react"], replicates=12, max_cost_usd=0.5, **PAID)
    assert billed.passed_by_at_most_one_call(0.5)
    assert results.experiment.spent_usd == pytest.approx(billed.usd)
    assert results.experiment.state == "stopped"
    assert server.most_in_flight > 1


def test_a_trial_that_the_cap_cut_short_is_run_again_and_never_scored(ferries, bakeoff, meter, store):
    billed = meter()
    assert ferries(*FLAGS, "--max-cost", 0.03, arch="corrective_rag").returncode == 1
    assert set(store.trials.statuses(store.named("it").id).values()) <= {"ok"}
    calls = len(billed.calls)
    assert bakeoff("resume", "it").returncode == 1
    assert len(billed.calls) == calls
    assert bakeoff("resume", "it", "--max-cost", 5, "--fail-under", 1).returncode == 0
    assert store.named("it").spent_usd == pytest.approx(billed.usd)


def test_a_rubric_of_thirty_criteria_keeps_to_the_cap(grid, meter, store):
    billed = meter(judged)
    rubrics = {"long": [f"Meets rule {number}" for number in range(30)]}
    results = grid.run(architectures=["chain"], judge=JUDGE, rubrics=rubrics, max_cost_usd=0.2, **PAID)
    assert billed.passed_by_at_most_one_call(0.2)
    assert results.experiment.spent_usd == pytest.approx(billed.usd)
    assert all(trial.scores["long"].value == 1 for trial in grid.stored(results))
    assert store.spending.by_role(results.experiment.id).keys() == {"agent", "judge"}


def test_writing_contexts_keeps_to_the_cap(grid, meter, store):
    billed = meter()
    options = {"context_model": JUDGE}
    results = grid.run(architectures=["chain"], options=options, max_cost_usd=0.005, **PAID)
    assert billed.passed_by_at_most_one_call(0.005)
    assert (results.experiment.state, results.experiment.done) == ("stopped", 0)
    assert store.spending.by_role(results.experiment.id) == {"context": (pytest.approx(billed.usd), 0)}


def test_embeddings_are_charged_apart_from_the_agent(grid, meter, server, store):
    billed = meter()
    options = {"retriever": "dense", "embedder": "openai:vectors"}
    prices = PRICES | {"openai:vectors": {"input": 1, "output": 0}}
    results = grid.run(architectures=["chain"], options=options, prices=prices)
    embedded = [
        text for request in server.requests if "embed" in request.path for text in request.body["input"]
    ]
    usd, estimated = store.spending.by_role(results.experiment.id)["embedding"]
    assert usd == estimated >= len("".join(embedded)) / 4 / 1e6 > 0
    assert results.cells[0].total_cost_usd == pytest.approx(billed.usd)


def test_side_by_side_on_a_log_keeps_to_the_logs_cap(bakeoff, meter, store):
    rows = "".join(f"Ferry {n}?,{side} says {n},{side},m,9\n" for n in range(20) for side in "ab")
    Path("log.csv").write_text(f"question,answer,architecture,model,cost_usd\n{rows}")
    assert bakeoff("import", "log.csv", "--name", "log").returncode == 0
    (store.home / "settings.toml").write_text('[prices."openai:judge"]\ninput = 2.5\noutput = 10\n')
    billed = meter(judged)
    bakeoff("rescore", "log", "--judge", JUDGE, "--rubric", "kind=Is kind", "--max-cost", 0.05)
    id = store.named("log").id
    asked = SideBySide((id, "m", "a"), (id, "m", "b"), JUDGE)
    job = Job(Shared(store.home), find_credentials())
    run_jobs((job, partial(judge_side_by_side, store=store, asked=asked)))
    assert "spending cap" in job.status().error
    assert billed.passed_by_at_most_one_call(0.05)


def test_a_stop_while_rubrics_are_judged_loses_no_spending(grid, meter, server, store):
    experiment = grid.create(
        architectures=["chain"], judge=JUDGE, rubrics={name: name for name in "abcd"}, **PAID
    )

    def stopping(request):
        if len(billed.calls) > 14:
            store.request_stop(experiment.id)
            return server.hang(request)
        return judged(request)

    billed = meter(stopping)
    stopped = grid.work(experiment).experiment
    assert stopped.state == "stopped"
    assert 0 < stopped.spent_usd - stopped.estimated_usd < billed.usd <= stopped.spent_usd


@pytest.mark.parametrize("agent", [FIRST_OF_FIVE, GIVES_UP], ids=["first of five", "gives up"])
def test_abandoned_calls_are_charged_and_pass_no_cost_gate(ferries, bakeoff, meter, server, store, agent):
    Path("mine.py").write_text(agent)
    billed = meter(
        lambda request: server.hang(request) if "slow" in request.text else time.sleep(0.1) or "140"
    )
    ferries(*FLAGS, "--limit", 3, "--concurrency", 1, "--max-cost", 0.2, arch="mine.py:agent")
    trials = [stored.trial for stored in store.trials.each(store.named("it").id)]
    assert [trial.cost_usd for trial in trials] == [None] * 3
    assert sum(trial.cost_estimate_usd for trial in trials) >= billed.usd
    assert bakeoff("resume", "it", "--cost-under", 0.005).returncode == 1
    cap = 1.5 * store.named("it").spent_usd
    bakeoff("extend", "it", "--limit", 12, "--max-cost", cap)
    assert store.named("it").state == "stopped"
    assert billed.passed_by_at_most_one_call(cap)
    assert store.named("it").spent_usd >= billed.usd


def test_requests_that_time_out_are_charged(grid, meter, server):
    billed = meter(lambda request: server.hang(request) if len(billed.calls) % 2 else "140")
    results = grid.run(
        architectures=["closed_book"], replicates=20, timeout_s=0.3, retries=3, max_cost_usd=0.2, **PAID
    )
    assert billed.passed_by_at_most_one_call(0.2)
    assert results.experiment.spent_usd >= billed.usd
    assert results.cells[0].total_cost_usd is None


@pytest.mark.parametrize("model", ["openai:good", "anthropic:good", "google:good", "fireworks:good"])
def test_a_request_whose_connection_is_cut_is_charged(grid, server, model):
    def cut(request):
        raise ConnectionResetError

    server.script = cut
    results = grid.run(architectures=["closed_book"], models=[model], prices={model: PRICE}, limit=1)
    assert results.experiment.estimated_usd > 0


def test_a_request_that_never_connects_costs_nothing(grid, server):
    experiment = grid.create(architectures=["closed_book"], limit=1, **PAID)
    server.close()
    results = grid.work(experiment)
    assert (results.cells[0].statuses, results.experiment.spent_usd) == ({"provider_error": 1}, 0)


def test_a_refused_request_costs_nothing(grid, meter):
    billed = meter(lambda request: Raw(500, headers={"Retry-After": "0"}) if next(turns) % 2 == 0 else "140")
    turns = iter(range(100))
    results = grid.run(architectures=["closed_book"], concurrency=1, retries=1, **PAID)
    assert results.cells[0].total_cost_usd == pytest.approx(billed.usd)
    assert results.experiment.spent_usd == pytest.approx(billed.usd)


def test_replies_with_no_usage_keep_to_the_cap_across_resumes(ferries, bakeoff, meter, store):
    billed = meter(counts=lambda request: False)
    assert "at least $0 spent; up to $0.02" in ferries(*FLAGS, "--max-cost", 0.02).stdout
    assert [bakeoff("resume", "it").returncode for _ in range(3)] == [1, 1, 1]
    assert billed.passed_by_at_most_one_call(0.02)
    assert store.named("it").estimated_usd == store.named("it").spent_usd >= billed.usd


def test_an_agent_that_cannot_be_metered_is_not_run_again_under_the_same_cap(ferries, bakeoff, store):
    Path("mine.py").write_text("def agent(question):\n    return '140'\n")
    ferries("--name", "it", "--max-cost", 1, "--concurrency", 1, arch="mine.py:agent")
    assert (bakeoff("resume", "it").returncode, store.named("it").done) == (1, 1)


def test_attendees_keep_to_their_own_and_the_rooms_limits_together(grid, meter, server, store):
    billed = meter()
    server.delay = 0.02
    shared = Shared(store.home)
    jobs = [
        (
            ExperimentJob(store, grid.create(replicates=9, **PAID).id, find_credentials(), shared),
            partial(run_trials, allowance=Allowance(name, each_usd=0.1, all_usd=0.25, providers=["openai"])),
        )
        for name in ("Ada", "Bob", "Cy")
    ]
    run_jobs(*jobs)
    borrowed = store.spending.by_borrower()
    assert billed.passed_by_at_most_one_call(0.25)
    assert sum(borrowed.values()) == pytest.approx(billed.usd)
    assert max(borrowed.values()) <= 0.1 + max(billed.calls)


def test_only_calls_on_the_lent_key_concern_the_allowance(grid, meter, store):
    billed = meter(judged, free=["good"])
    experiment = grid.create(models=["fireworks:good"], replicates=3, judge=JUDGE, prices=PRICES)
    results = grid.work(experiment, allowance=Allowance("Ada", each_usd=5, all_usd=5, providers=["openai"]))
    assert results.experiment.state == "done"
    assert store.spending.by_borrower() == pytest.approx({"Ada": billed.usd})


def test_the_estimate_counts_the_contexts_that_are_not_yet_written(ferries, meter):
    billed = meter(output_tokens=60, free=["good"])
    flags = ["--price", f"openai:judge={PRICE_FLAG}", "--limit", 1]
    first, again = (ferries(*flags, arch="chain@context_model=openai:judge").stderr for _ in range(2))
    estimated = float(re.search(r"\$([\d.]+) for writing chunk contexts", first)[1])
    assert estimated == pytest.approx(billed.usd, rel=0.3)
    assert "chunk contexts" not in again


def test_a_long_reply_gets_time_to_finish_and_past_the_deadline_is_an_overrun(grid, server, monkeypatch):
    monkeypatch.setattr("bakeoff.agents.models.spec.USUAL_WAIT_S", 0.1)
    server.delay = 0.5
    one = {"architectures": ["closed_book"], "limit": 1}
    assert [trial.status for trial in grid.trials(**one)] == ["ok"]
    (late,) = grid.trials(deadline_s=0.3, **one)
    assert (late.status, late.scores["answer"].value) == ("timeout", 0)
    assert [trial.status for trial in grid.trials(max_tokens=1, **one)] == ["provider_error"]


def test_a_hung_service_is_shown_and_gets_the_long_timeout_only_once(grid, server, store, monkeypatch):
    monkeypatch.setattr("bakeoff.agents.models.spec.USUAL_WAIT_S", 0.1)
    monkeypatch.setattr("bakeoff.agents.models.endpoint.SLOW_S", 0.1)
    experiment = grid.create(architectures=["closed_book"], limit=1, max_tokens=30, retries=3)
    shown = []

    def hang(request):
        server.closing.wait(1.2)
        shown.append(store.get(experiment.id).activity["wait"])
        return server.hang(request)

    server.script = hang
    (trial,) = grid.stored(grid.work(experiment))
    assert (trial.status, len(server.chats)) == ("provider_error", 1)
    assert "has not replied" in shown[0]


def killed_when(executable, reached, *arguments):
    with subprocess.Popen([executable, *map(str, arguments)], stderr=subprocess.DEVNULL) as process:
        try:
            assert reached.wait(120)
        finally:
            process.send_signal(signal.SIGKILL)


def test_a_killed_rescoring_goes_on_by_the_new_wording_and_its_calls_are_charged(
    grid, bakeoff, executable, meter, server, store
):
    billed = meter(judged)
    grid.work(grid.create("it", architectures=["chain"], judge=JUDGE, rubrics={"tone": "OLD"}, **PAID))
    reached = threading.Event()
    billed.script = lambda request: reached.set() or server.hang(request)
    killed_when(executable, reached, "rescore", "it", "--rubric", "tone=NEW")
    assert bakeoff("resume", "it", "--fail-under", "tone=0.5").returncode == 1

    server.requests.clear()
    billed.script = lambda request: YES.replace("yes", "no") if "NEW" in request.text else YES
    assert bakeoff("rescore", "it", "--score", "tone").returncode == 0
    assert ["NEW" in request.text for request in server.chats] == [True] * 4
    assert bakeoff("resume", "it", "--fail-under", "tone=0.5").returncode == 1
    assert store.named("it").spent_usd >= billed.usd
    assert store.spending.holds() == {}
