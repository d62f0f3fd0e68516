"""The room's rules, asked of the workspace directly: a hidden widget is not what enforces them."""

import pytest
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient

from bakeoff.agents.runtime.errors import InputError, ProviderError
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.jobs.rescoring import Rescoring
from bakeoff.evals.records.experiment import SAMPLE_ID
from bakeoff.evals.records.plan import make_plan
from bakeoff.evals.records.provenance import Provenance
from bakeoff.evals.records.settings import find_credentials
from bakeoff.evals.reporting.wording import title_of
from bakeoff.evals.service import Workspace
from bakeoff.evals.service.extending import Extension
from bakeoff.evals.service.worker.client import Worker
from bakeoff.evals.service.workspace import ASK_THE_HOST
from bakeoff.evals.storage.sample import SAMPLE, add_sample
from bakeoff.evals.suites.loading import load_suite
from bakeoff.evals.workshop.board import Pool, pool
from bakeoff.evals.workshop.login import COOKIE, Login, visitor_from
from bakeoff.evals.workshop.room import Codes, Room, Visitor
from support.app import wait_for
from support.island import write_files
from support.pages import text_of
from support.server import Raw

pytestmark = pytest.mark.slow


@pytest.fixture
def workspace(store):
    write_files(store.home / "suites" / "island")
    (store.home / "settings.toml").write_text('[prices."openai:good"]\ninput = 10000\noutput = 0\n')
    room, worker = (
        Room(Codes.kept_in(store.home), ("ollama:good",), ("openai:good",), 2, 3, ("island",)),
        Worker(),
    )
    yield lambda name, **keys: Workspace(store, worker, Visitor(f"{name}#1", name == "Host"), keys, room)
    worker.close()


def start(workspace, **settings):
    plan = make_plan(
        **{"suite": "island", "models": ["ollama:good"], "architectures": ["chain"], "replicates": 1}
        | settings
    )
    return workspace.start(plan, load_suite(plan.suite))


def finish(workspace, **settings):
    id = start(workspace, concurrency=1, **settings).id
    wait_for(lambda: not workspace.experiment(id).running)
    return workspace.experiment(id)


def test_what_an_attendee_may_not_run(workspace, island, store, server):
    workspace("Host").save_endpoint("gpu", {"base_url": server.url})
    for settings, said in [
        ({"suite": str(island)}, "has not offered"),
        ({"suite": "code", "architectures": ["closed_book"], "allow_code": True}, "generated code"),
        ({"architectures": ["agent.py:build"]}, "Python files"),
        ({"architectures": ["x"], "variants": {"x": {"architecture": "os:system"}}}, "Python files"),
        ({"architectures": ["p/langgraph.json:agent"]}, "Python files"),
        ({"architectures": [f"{server.url}/v1"], "models": []}, "by its URL"),
        ({"architectures": [f"a2a+{server.url}"]}, "by its URL"),
        ({"architectures": ["chain"], "variants": {"chain": {"architecture": server.url}}}, "by its URL"),
        ({"models": ["gpu:good"]}, "has not offered"),
        ({"scores": ["score.py:it"]}, "Python files"),
        ({"architectures": ["chain@context_model=openai:gpt-4o"]}, "context_model"),
        ({"models": ["openai:gpt-4o"]}, "has not offered"),
        ({"models": ["embedded:/models/x.gguf"]}, "has not offered"),
        ({"judge": "fireworks:judge"}, "has not offered"),
        ({"suite": "helpdesk", "architectures": ["react"], "user": "openai:gpt-4o"}, "has not offered"),
        ({"max_calls": 500}, "max_calls"),
        ({"replicates": 100, "architectures": ["chain", "react"]}, "400 trials"),
    ]:
        with pytest.raises(InputError, match=said):
            start(workspace("Ada"), **settings)
    assert store.all() == []
    assert server.requests + server.probes == []
    assert not any("KEY" in name for name in workspace("Ada").credentials().values)


def test_an_attendee_can_run_helpdesk_with_a_simulated_user_on_a_lent_key(workspace, server):
    server.script = lambda request: "Hello."
    settings = {"suite": "helpdesk", "architectures": ["react"], "limit": 1, "max_turns": 1}
    done = finish(workspace("Ada"), user="openai:good", **settings)
    assert (done.state, done.done, done.user_usd) == ("done", 1, pytest.approx(1, abs=0.2))


def test_others_work_can_be_read_but_not_changed_and_the_hosts_is_private(workspace, grid, store, server):
    private = grid.run()
    ada, bob = workspace("Ada"), workspace("Bob")
    hers = finish(ada)
    trial = next(store.trials.each(hers.id)).id
    assert bob.names() == {hers.id: "Ada-1"}
    for change in (
        bob.delete,
        bob.stop,
        bob.resume,
        lambda id: bob.rename(id, "x"),
        lambda id: bob.overrule(trial, True),
        lambda id: bob.rescore(id, Rescoring("match")),
    ):
        with pytest.raises(InputError, match="someone else's"):
            change(hers.id)
    for read in (lambda: bob.run_again(private.experiment.id), lambda: bob.trial(private.trials["id"][0])):
        with pytest.raises(InputError, match="no such experiment"):
            read()
    server.script = server.hang
    start(bob)
    with pytest.raises(InputError, match="a run going already"):
        start(bob)


def test_the_hosts_run_of_a_suite_that_was_not_offered_is_private_until_shared(workspace, store):
    write_files(store.home / "suites" / "payroll")
    host = workspace("Host")
    ada = workspace("Ada")
    private = finish(host, suite="payroll")
    offered = finish(host)
    assert list(ada.names()) == [offered.id]
    with pytest.raises(InputError, match="no such experiment"):
        ada.trial(next(store.trials.each(private.id)).id)
    with pytest.raises(InputError, match="only the host"):
        ada.share(private.id, True)
    host.share(private.id, True)
    assert private.id in ada.names()
    with pytest.raises(InputError, match="has not offered"):
        ada.run_again(private.id)
    host.share(private.id, False)
    assert private.id not in ada.names()


def test_a_stored_run_is_judged_by_what_it_holds_and_not_by_its_suites_name(workspace, store, island):
    def stored(reference, architecture="chain"):
        plan = make_plan(suite=reference, models=["ollama:good"], architectures=[architecture])
        return store.create(
            None, load_suite(reference), [], plan=plan, provenance=Provenance(), total=1, owner="Host#0"
        ).id

    secret = store.home / "suites" / "island" / "corpus" / "salaries.md"
    secret.write_text("The keeper earns 900.")
    stored("island")
    secret.unlink()
    stored(str(island))
    stored("workshop", "private_agent.py:build")
    public = {stored("island"), stored("workshop")}
    assert set(workspace("Ada").names()) == public


def test_the_rooms_runs_stay_public_when_the_host_edits_the_suite(workspace, store):
    hers = finish(workspace("Ada"))
    (store.home / "suites" / "island" / "corpus" / "new.md").write_text("A new page.")
    assert hers.id in workspace("Bob").names()


def test_a_lent_key_is_capped_for_each_and_for_all_and_own_keys_are_used_first(workspace, server):
    ada, lent = (
        workspace("Ada"),
        {"models": ["openai:good"], "prices": {"openai:good": {"input": 0, "output": 0}}},
    )
    stopped = finish(ada, **lent)
    assert (stopped.done, "used your $2" in stopped.message) == (2, True)
    ada.delete(stopped.id)
    with pytest.raises(InputError, match="used your"):
        start(ada, **lent)
    stopped = finish(workspace("Bob"), **lent)
    assert (stopped.done, "The room has used" in stopped.message) == (1, True)
    assert finish(workspace("Ada", OPENAI_API_KEY="her-own-key"), **lent).done == 4
    keys = [request.headers["authorization"] for request in server.chats]
    assert keys == ["Bearer secret-openai_api_key"] * 3 + ["Bearer her-own-key"] * 4


def board(workspace):
    return {group.title: group.rows(workspace.visitor.owner) for group in workspace.board(workspace.results)}


def test_the_board_pools_comparable_runs_and_sets_marks_aside(workspace, store):
    for name, settings in (("Ada", {}), ("Bob", {"limit": 2}), ("Cy", {"temperature": 1}), ("Di", {})):
        last = finish(workspace(name), **settings)
    before = board(workspace("Cy"))
    workspace("Di").overrule(next(store.trials.each(last.id)).id, False)
    assert board(workspace("Cy")) == before
    rows = [row for (row,) in before.values()]
    assert [(row["People"], row["Questions"], row["Trials"]) for row in rows] == [(3, 4, 10), (1, 4, 4)]
    assert [row["Architecture"] for row in rows] == ["chain", "chain (yours)"]
    assert [title.partition(" · ")[2] for title in before] == ["temperature: 0.3", "temperature: 1"]


def test_the_board_has_the_suites_second_score_and_words_the_hosts_cap(grid, store):
    (group,) = pool(store, [results := grid.run(suite="needles", architectures=["chain"], limit=2)])
    (row,) = group.rows("")
    assert results.main_scores[1] != "trajectory"
    assert row[title_of(results.main_scores[1])] == results.cells[0].scores[results.main_scores[1]]
    assert (row["Model"], row["Cap"]) == ("good", 16_384)


@pytest.mark.parametrize(
    ("scores", "standings"),
    [
        ({"lucky": [1], "sound": [1] * 64 + [0] * 16}, {"sound": "leads", "lucky": "too close to call"}),
        ({"a": [1, 0, 1], "b": [1, 1, 0]}, {"a": "tied", "b": "tied"}),
        (
            {"lucky": [1], "bad": [0] * 40, "good": [1] * 36 + [0] * 4},
            {"good": "leads", "lucky": "too close to call", "bad": "behind"},
        ),
        ({"bad": [0] * 40, "good": [1] * 40}, {"good": "wins", "bad": "behind"}),
    ],
)
def test_the_board_ranks_by_evidence(scores, standings):
    cells = {
        ("m", name): {f"q{n}": [value] for n, value in enumerate(values)} for name, values in scores.items()
    }
    rows = Pool("", {}, {"answer": cells}, {cell: {"Ada"} for cell in cells}).rows("Bob")
    assert [(row["Architecture"], row["Standing"]) for row in rows] == list(standings.items())


def test_an_attendee_sees_their_allowance_and_the_host_the_rooms_spending(workspace):
    ada = workspace("Ada")
    hers = finish(ada, models=["openai:good"], limit=1)
    finish(workspace("Bob"))
    assert ada.allowance() == pytest.approx(1)
    assert workspace("Host").borrowed() == pytest.approx({"Ada#1": 1})
    assert ada.first_experiment() == hers.id
    assert "code" not in ada.suite_names()


def test_an_attendee_is_told_when_the_rooms_cap_is_the_limit(workspace, open_page, monkeypatch):
    monkeypatch.setattr("bakeoff.pages.parts.session.workspace", lambda: workspace("Cy"))
    assert "You have $2.00 left" in text_of(open_page("board"))
    for name in ("Ada", "Bob"):
        finish(workspace(name), models=["openai:good"], limit=1)
    assert "The whole room has $1.00 left" in text_of(open_page("board"))


def test_an_attendee_is_sent_to_the_host_about_the_hosts_key(workspace, server):
    server.listing = Raw(401)
    server.probe = lambda request: Raw(401)
    with pytest.raises(ProviderError) as lent:
        start(workspace("Ada"), models=["openai:good"])
    with pytest.raises(ProviderError) as own:
        start(workspace("Bob", OPENAI_API_KEY="his-own-key"), models=["openai:good"])
    assert ASK_THE_HOST in str(lent.value)
    assert ASK_THE_HOST not in str(own.value)


@pytest.mark.parametrize("name", ["Ada", "\U0001f469\u200d\U0001f52c Ada", "علی\u200cقلی"])
def test_someone_who_leaves_is_out_until_they_join_again_as_themselves(store, name):
    room = Room(Codes.kept_in(store.home), ())
    browser = TestClient(Login(PlainTextResponse("inside"), room))
    form = {"name": name, "code": room.codes.join}
    assert browser.post("/", data=form).text == "inside"
    visitor = visitor_from(room, browser.cookies[COOKIE])
    assert store.check_name(f"{name}-1") == f"{name}-1"
    assert "Leave Bakeoff" in browser.get("/leave").text
    assert browser.post("/leave").status_code == 401
    browser.post("/", data=form)
    assert visitor_from(room, browser.cookies[COOKIE]) == visitor


def test_the_recorded_sample_opens_whole_and_stays_deleted(store):
    add_sample(store)
    results = Results(store, store.get(SAMPLE_ID))
    assert SAMPLE.stat().st_size < 2_000_000
    assert [(cell.cases, cell.trials) for cell in results.cells] == [(20, 20)] * 6
    assert all(each.trial.spans for each in store.trials.each(SAMPLE_ID))
    store.delete(SAMPLE_ID)
    add_sample(store)
    assert store.all() == []


@pytest.mark.parametrize("place", ["models", "judge"])
@pytest.mark.parametrize("setting", ["max_tokens=2049", "num_ctx=99999", "thinking=5000"])
def test_a_rows_own_settings_keep_to_the_rooms_ceilings(workspace, place, setting):
    model = f"ollama:good@{setting}"
    with pytest.raises(InputError, match="attendees cannot"):
        start(workspace("ann"), **{place: [model] if place == "models" else model})


def test_an_extension_keeps_to_the_rooms_rules_and_its_allowance(workspace, server):
    ada = workspace("Ada")
    id = finish(ada, limit=1).id
    with pytest.raises(InputError, match="someone else's"):
        workspace("Bob").extend(id, Extension(limit=2))
    for asked, said in [
        (Extension(models=("openai:gpt-4o",)), "has not offered"),
        (Extension(architectures=("agent.py:build",)), "Python files"),
        (Extension(architectures=("react",), limit=4, replicates=51), "400 trials"),
        (Extension(limit=2, prices={"openai:good": {"input": 0, "output": 0}}), "set prices"),
    ]:
        with pytest.raises(InputError, match=said):
            ada.extend(id, asked)
    ada.extend(id, Extension(models=("openai:good",), limit=4, race_margin=0.05))
    wait_for(lambda: not ada.experiment(id).running)
    assert "used your $2" in ada.experiment(id).message


def test_a_lent_model_with_an_attendees_settings_is_charged_to_the_allowance(workspace):
    experiment = finish(workspace("ann"), models=["openai:good@temperature=0"], replicates=3)
    assert "used your $2" in experiment.message


@pytest.mark.parametrize("model", ["openai:good", "openai:good@reasoning_effort=high"])
def test_the_settings_of_the_hosts_offer_cannot_be_dropped_or_changed(store, model):
    room = Room(Codes.kept_in(store.home), (), ("openai:good@reasoning_effort=low",), 1, 1)
    plan = make_plan(suite="workshop", models=[model], architectures=["chain"])
    with pytest.raises(InputError, match="has not offered"):
        room.pay_for(plan, Visitor("ann#1", is_host=False), {}, find_credentials())


@pytest.mark.parametrize(
    "work",
    [
        lambda ann: ann.chat(None),
        lambda ann: ann.last_chat(),
        lambda ann: ann.draft({"ferry.md": "The ferry carries 140."}, "openai:good", 1, []),
        lambda ann: ann.measure("island", [{"retriever": "dense", "embedder": "openai:good"}]),
    ],
)
def test_an_attendee_can_start_no_work_that_the_ledger_does_not_count(workspace, server, work):
    ann = workspace("ann")
    with pytest.raises(InputError, match="only the host"):
        work(ann)
    assert "OPENAI_API_KEY" not in ann.credentials().values
    assert server.requests == server.probes == []


def test_only_the_host_adds_an_endpoint(workspace, server):
    with pytest.raises(InputError, match="only the host"):
        workspace("ann").save_endpoint("mine", {"base_url": server.url})


def test_an_attendees_hosted_model_keeps_to_the_rooms_output_cap(workspace):
    assert (
        finish(workspace("ann"), models=["openai:good"], limit=1).plan.cells()[0].settings.max_tokens == 2048
    )
