"""Replayed calls, against the server's own count."""

import asyncio
import json
import os
from itertools import count
from pathlib import Path
from uuid import uuid4

import openai
import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from bakeoff.agents.models import cache
from bakeoff.agents.models.replay import request_key
from bakeoff.evals import api
from bakeoff.evals.jobs.experiments import create_experiment
from bakeoff.evals.records.locations import cache_folder
from bakeoff.evals.records.plan import make_plan
from bakeoff.evals.records.settings import find_credentials
from bakeoff.evals.suites.loading import load_suite
from bakeoff.evals.workshop.board import pool
from support.bank import CASE, is_user, teller, write_bank
from support.in_memory import in_memory
from support.island import competent
from support.meter import PRICE, Meter
from support.server import Raw, Reply, call

LAST_PROMPT = {"generate": "Read these:\n$documents\n\nQuestion: $question"}


@pytest.fixture
def run(grid, server):
    """Runs with the cache, and gives the trials and how many calls the server got."""

    def run(agent=None, **settings):
        server.requests.clear()
        with in_memory(agent=agent):
            own = {"architectures": ["python:agent"]} if agent else {}
            trials = grid.trials(**{"cache": True} | own | settings)
        return trials, len(server.chats)

    return run


@pytest.fixture
def numbered(server):
    numbers = count()
    server.script = lambda request: f"reply {next(numbers)}"


def answers(trials):
    return [trial.answer for trial in trials]


def calls_of(trial):
    return [span for span in trial.spans if span.kind == "model"]


def entries():
    return list(cache_folder().iterdir())


async def asks(question, model):
    return (await model.ainvoke(question)).text


@pytest.mark.parametrize("provider", ["openai", "anthropic", "google", "ollama", "fireworks", "azure"])
def test_an_unchanged_rerun_makes_no_call(run, provider):
    settings = {"models": [f"{provider}:good"], "judge": f"{provider}:judge", "limit": 2}
    settings["architectures"] = ["react", "corrective_rag"]
    first, paid = run(**settings)
    again, paid_again = run(**settings)
    assert paid > 0
    assert paid_again == 0
    assert {trial.scores["answer"].value for trial in again} == {1}
    assert [(it.answer, it.usage, it.trajectory) for it in again] == [
        (it.answer, it.usage, it.trajectory) for it in first
    ]
    assert all(span.replayed for trial in again for span in calls_of(trial))


def test_tool_calls_on_the_responses_route_are_replayed_with_their_ids(run, server, island, monkeypatch):
    monkeypatch.setattr("bakeoff.agents.models.openai.OPENAI_URL", f"{server.url}/v1")
    search = call("retrieve_documents", query="ferry")
    server.script = lambda request: "140" if "call_id" in request.messages[-1] else search
    _, paid = run(architectures=["react"], limit=2)
    assert (paid, {request.path for request in server.chats}) == (4, {"/v1/responses"})
    again, paid = run(architectures=["react"], limit=2)
    assert (paid, answers(again)) == (0, ["140"] * 2)
    # Another passage changes the second call alone, which must answer the replayed tool call by its id.
    (island / "corpus" / "timetable.md").write_text("The ferry leaves at noon.")
    again, paid = run(architectures=["react"], limit=2)
    asked, answered = server.chats[-1].messages[-2:]
    assert (paid, answers(again), asked["call_id"]) == (2, ["140"] * 2, answered["call_id"])


def test_a_changed_last_prompt_makes_one_call_a_trial(run):
    run(replicates=2)
    trials, paid = run(replicates=2, prompts=LAST_PROMPT)
    assert paid == len(trials) == 8
    assert [span.replayed for span in calls_of(trials[0])] == [True, True, True, False]


def test_it_is_off_by_default(run):
    _, paid = run(cache=False)
    assert not cache_folder().exists()
    run()
    assert run(cache=False)[1] == paid


def test_questions_replicates_and_repeats_never_replay_each_other(run, numbered):
    async def twice(question, model):
        return "|".join([await asks("Pick a number.", model), await asks("Pick a number.", model)])

    first, paid = run(twice, replicates=2)
    assert len({part for answer in answers(first) for part in answer.split("|")}) == paid == 16
    more, paid = run(twice, replicates=3)
    assert paid == 8
    assert answers(trial for trial in more if trial.replicate < 3) == answers(first)


def test_cells_that_share_a_call_go_on_from_the_same_reply(grid, server, numbered):
    async def chained(question, model):
        return await asks(await asks(question, model), model)

    server.delay = 0.05
    with in_memory(one=chained, other=chained):
        settings = {"architectures": ["python:one", "python:other"], "cache": True}
        assert answers(grid.trials(**settings)) == answers(grid.trials(**settings))
    assert len(server.chats) == 8


@pytest.mark.parametrize(
    ("change", "paid"),
    [
        ({"temperature": 1}, 1),
        ({"max_tokens": 99}, 1),
        ({"models": ["openai:poor"]}, 1),
        ({"models": ["openai:good@reasoning_effort=low"]}, 1),
        ({"retries": 2, "timeout_s": 50, "concurrency": 2}, 0),
    ],
)
def test_only_a_setting_that_can_change_a_reply_pays_again(run, change, paid):
    run(asks, limit=1)
    assert run(asks, limit=1, **change)[1] == paid


def test_another_endpoint_pays_again_and_another_key_does_not(run, server, monkeypatch):
    run(asks, limit=1)
    monkeypatch.setenv("OPENAI_API_KEY", "another-secret")
    assert run(asks, limit=1)[1] == 0
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/other/v1")
    assert run(asks, limit=1)[1] == 1


def test_a_local_model_that_was_pulled_again_pays_again(run, server):
    for digest, paid in (("a", 1), ("a", 0), ("b", 1)):
        server.listing = {"models": [{"name": "good", "digest": digest}]}
        assert run(asks, limit=1, models=["ollama:good"])[1] == paid


def test_ids_are_no_part_of_a_request_but_which_result_answers_which_call_is():
    def key(order):
        ids = [uuid4().hex, uuid4().hex]
        asked = [{"id": id, "name": "add", "args": {"n": n}} for n, id in enumerate(ids)]
        results = [ToolMessage(text, tool_call_id=ids[n]) for n, text in zip(order, "ab", strict=True)]
        return request_key(
            "m", [HumanMessage("Q", id=ids[0]), AIMessage("", tool_calls=asked), *results], None, {}
        )

    assert key([0, 1]) == key([0, 1]) != key([1, 0])


def test_calls_through_the_gateway_are_replayed(run, numbered):
    def agent(question, base_url, api_key):
        id = uuid4().hex
        asked = {"id": id, "type": "function", "function": {"name": "look", "arguments": "{}"}}
        messages = [
            {"role": "user", "content": question},
            {"role": "assistant", "tool_calls": [asked]},
            {"role": "tool", "tool_call_id": id, "content": "Nothing."},
        ]
        client = openai.OpenAI(base_url=base_url, api_key=api_key)
        return client.chat.completions.create(model="any", messages=messages).choices[0].message.content

    first, _ = run(agent, limit=2)
    again, paid = run(agent, limit=2)
    assert (answers(again), paid) == (answers(first), 0)


def test_an_agent_in_its_own_process_is_replayed(run, tmp_path):
    (tmp_path / "mine.py").write_text("def agent(question, model):\n    return model.invoke(question).text\n")
    assert [run(architectures=["mine.py:agent"])[1] for _ in range(2)] == [4, 0]


def test_a_replay_keeps_its_price_and_spends_nothing_under_a_cap(grid, server):
    server.script = billed = Meter(competent)
    settings = {"prices": {"openai:good": PRICE}, "cache": True}
    first = grid.run(**settings)
    again = grid.run(**settings, max_cost_usd=0.0001)
    assert first.experiment.spent_usd == pytest.approx(billed.usd)
    assert (again.experiment.state, again.experiment.spent_usd) == ("done", 0)
    assert again.trials["cost_usd"].sum() == pytest.approx(billed.usd)
    assert again.experiment.provenance.replayed_calls == len(billed.calls)


def recorded_as(seconds):
    for path in entries():
        path.write_text(json.dumps(json.loads(path.read_text()) | {"seconds": seconds}))


async def three_at_once(question, model):
    await asyncio.gather(*(asks(f"{question} {n}", model) for n in range(3)))
    return await asks(question, model)


async def three_in_turn(question, model):
    for n in range(3):
        await asks(f"{question} {n}", model)
    return await asks(question, model)


@pytest.mark.parametrize(
    ("agent", "model", "latency_s"),
    [
        (three_at_once, "openai:good", 40),
        (three_in_turn, "openai:good", 80),
        (three_at_once, "ollama:good", 80),
    ],
)
def test_replays_take_their_recorded_time_side_by_side_where_the_server_would(run, agent, model, latency_s):
    run(three_at_once, limit=1, models=[model])
    recorded_as(20)
    (trial,), paid = run(agent, limit=1, models=[model])
    assert paid == 0
    assert trial.latency_s == pytest.approx(latency_s, abs=3)
    assert [span.duration_s for span in calls_of(trial)] == pytest.approx([20] * 4, abs=1)


def test_the_recorded_time_is_the_calls_own(run, server):
    server.delay = 0.3
    (first,), _ = run(asks, limit=1)
    assert json.loads(entries()[0].read_text())["seconds"] == pytest.approx(
        calls_of(first)[0].duration_s, abs=1e-3
    )


def test_replayed_time_counts_towards_the_deadline(run):
    run(three_in_turn, limit=1)
    recorded_as(20)
    assert run(three_in_turn, limit=1, deadline_s=30)[0][0].status == "timeout"


def test_a_services_failure_is_not_kept(grid, run, server):
    server.script = lambda request: Raw(503)
    grid.run(cache=True, limit=1)
    assert entries() == []


def test_a_models_mistake_is_kept_so_that_reruns_cannot_raise_the_score(run, server):
    server.script = lambda request: Raw(400, '{"error": {"message": "Bad call", "code": "tool_use_failed"}}')
    (first,), _ = run(architectures=["react"], limit=1, max_calls=2)
    server.script = competent
    (again,), paid = run(architectures=["react"], limit=1, max_calls=2)
    assert (again.status, again.scores["answer"].value, paid) == (first.status, 0, 0)


def test_an_unreadable_verdict_is_asked_for_again(run, server):
    server.script = lambda request: "Hmm" if request.model == "judge" else competent(request)
    assert run(judge="openai:judge", limit=1)[0][0].scores["answer"].value is None
    server.script = competent
    (trial,), paid = run(judge="openai:judge", limit=1)
    assert (trial.scores["answer"].value, paid) == (1, 1)


def test_a_replay_still_says_what_the_service_refused(grid, server):
    refusal = Raw(400, '{"error": {"message": "Unsupported parameter: temperature"}}')
    server.script = lambda request: refusal if "temperature" in request.body else competent(request)
    first, again = (grid.run(cache=True, limit=1).experiment.provenance.sent for _ in range(2))
    assert again == first
    assert again["openai:good"]["refused"] == ["temperature"]


def test_neither_a_key_nor_a_prompt_is_written(run, server):
    key = os.environ["OPENAI_API_KEY"]
    server.script = lambda request: Reply(f"It is {key}." if "ferry" in request.text else "Fine.")
    run(asks)
    kept = "".join(path.read_text() for path in entries())
    assert len(entries()) == 3
    assert key not in kept
    assert "island" not in kept


@pytest.mark.parametrize(
    "change",
    [
        lambda good: b"\x80\x04not json",
        lambda good: json.dumps(good)[:50].encode(),
        lambda good: json.dumps(good | {"messages": []}).encode(),
        lambda good: json.dumps(
            good | {"messages": [{"lc": 1, "type": "constructor", "id": ["os"]}]}
        ).encode(),
        lambda good: json.dumps(good | {"messages": [{"content": "", "tool_calls": [7]}]}).encode(),
        lambda good: json.dumps(good | {"seconds": -1}).encode(),
        lambda good: json.dumps(good | {"left_out": ["extra_headers"]}).encode(),
    ],
)
def test_a_file_that_does_not_fit_is_replaced(run, change):
    run(asks, limit=1)
    (path,) = entries()
    path.write_bytes(change(json.loads(path.read_text())))
    assert [run(asks, limit=1)[1] for _ in range(2)] == [1, 0]


def test_a_link_is_neither_read_nor_written_through(run, tmp_path):
    run(asks, limit=1)
    (path,) = entries()
    outside = path.rename(tmp_path / "outside")
    before = outside.read_bytes()
    path.symlink_to(outside)
    assert run(asks, limit=1)[1] == 1
    assert outside.read_bytes() == before


def test_the_least_recently_used_go_first_and_other_files_stay(run, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 2 * cache.BLOCK_BYTES)
    cache_folder().mkdir(parents=True)
    (cache_folder() / "my.reply.json").write_text("{}")
    paid = [run(asks, limit=1, temperature=each)[1] for each in (0, 1, 0, 2, 0, 1)]
    assert paid == [1, 1, 0, 1, 0, 1]
    assert len(entries()) == 3


def test_people_in_a_workshop_share_nothing_and_the_board_counts_no_replay(grid, store, server, island):
    plan = make_plan(**grid.defaults, architectures=["chain"], cache=True)
    runs = [
        grid.work(create_experiment(store, plan, load_suite(island), find_credentials(), None, owner))
        for owner in ("Ada#1", "Bob#2", "Ada#1")
    ]
    assert len(server.chats) == 8
    assert pool(store, runs)[0].rows("")[0]["Trials"] == 8


def test_the_flag_a_saved_file_and_python_share_the_chosen_folder(
    ferries, bakeoff, server, island, tmp_path, monkeypatch
):
    monkeypatch.setenv("BAKEOFF_CACHE", str(tmp_path / "kept"))
    ferries("--cache")
    ferries("--cache", "--save", "it.toml")
    monkeypatch.setenv("BAKEOFF_HOME", str(tmp_path / "another home"))
    bakeoff("run", "it.toml")
    api.run(island, "openai:good", ["chain"], replicates=1, cache=True)
    assert len(server.chats) == len(list((tmp_path / "kept").iterdir())) == 12
    bakeoff("run", "it.toml", "--no-cache")
    assert len(server.chats) == 24


def test_a_gate_passes_a_replay_and_fails_a_change(ferries, server):
    ferries("--cache", "--name", "main")
    server.script = lambda request: "It is 7."
    assert ferries("--cache", "--baseline", "main").returncode == 0
    assert ferries("--cache", "--baseline", "main", "--temperature", 1).returncode == 1


def test_a_run_says_beforehand_what_the_cache_will_and_will_not_save(ferries):
    Path("own.py").write_text("def agent(question): return '140'")
    said = ferries("--cache", "--arch", "own.py:agent", "--limit", 1, model="gpt-4o").stderr
    assert "cannot replay the calls of own.py:agent," in said
    assert "less whatever the cache replays" in said


def test_a_folder_that_cannot_be_made_stops_the_run_before_any_call(ferries, server, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("BAKEOFF_CACHE", str(tmp_path / "file"))
    assert ferries("--cache").returncode != 0
    assert server.chats == []


def test_a_simulated_user_is_replayed_unless_it_failed(run, server):
    suite = write_bank({name: value for name, value in CASE.items() if name != "turns"})
    settings = {"suite": str(suite), "architectures": ["react"], "user": "openai:good", "allow_code": True}
    server.script = lambda request: "" if is_user(request) else teller(request)
    assert run(**settings)[0][0].status == "provider_error"
    server.script = teller
    (first,), paid = run(**settings)
    (again,), paid_again = run(**settings)
    assert (first.status, paid, paid_again) == ("ok", 6, 0)
    assert again.scores == first.scores
