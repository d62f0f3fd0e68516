"""A page shows what its button will use, and what was added on a page can be changed there."""

import json
import re

import pytest

from bakeoff.evals.jobs.rescoring import Rescoring, rescore
from bakeoff.evals.records.settings import read_settings, save_endpoint
from bakeoff.evals.records.suite import Case
from bakeoff.evals.suites.loading import load_suite
from bakeoff.evals.suites.managing import SavedSuite
from bakeoff.evals.suites.saved import put_case
from support.app import wait_for
from support.island import write_files
from support.pages import click, labelled, text_of, until_shown
from support.server import Raw


@pytest.fixture
def mine(store):
    return write_files(store.home / "suites" / "mine")


def test_a_saved_retriever_is_the_one_shown_and_outranks_an_older_choice(open_page, mine):
    labelled(open_page("run", suite="mine").number_input, "k").set_value(1).run()
    app = open_page("retrievers", suite="mine")
    labelled(app.multiselect, "Retrievers").set_value(["bm25"])
    for overlap in (1, 2):
        labelled(app.number_input, "Chunk overlap").set_value(overlap)
        until_shown(click(app, "Measure"), f"bm25, chunk overlap {overlap}")
    last = labelled(app.selectbox, "Use in runs").options[-1]
    labelled(app.selectbox, "Use in runs").set_value(last)
    click(app, "Save to the suite")

    reloaded = open_page("retrievers", suite="mine")
    assert labelled(reloaded.selectbox, "Use in runs").value == last
    assert f"Runs of mine use {last}." in text_of(reloaded)
    assert labelled(open_page("run", suite="mine").number_input, "k").value == 3


def test_an_endpoint_is_edited_renamed_and_removed(open_page, store, server):
    (file := store.home / "settings.toml").write_text("# Mine.\n")
    save_endpoint("box", {"base_url": f"{server.url}/wrong", "slots": 2, "headers": {"X-Team": "a"}})
    save_endpoint("other", {"base_url": server.url})
    app = labelled(open_page("run").selectbox, "Endpoint").set_value("box").run()
    assert labelled(app.text_input, "Address").value == f"{server.url}/wrong"
    labelled(app.text_input, "Endpoint's name").set_value("other")
    assert "already a provider" in text_of(click(app, "Save endpoint"))

    labelled(app.text_input, "Address").set_value(server.url)
    labelled(app.text_input, "Endpoint's name").set_value("gpu")
    click(app, "Save endpoint")
    endpoints = read_settings().endpoints
    assert set(endpoints) == {"gpu", "other"}
    assert (endpoints["gpu"].base_url, endpoints["gpu"].slots) == (server.url, 2)
    assert endpoints["gpu"].headers == {"X-Team": "a"}

    click(labelled(open_page("run").selectbox, "Endpoint").set_value("gpu").run(), "Remove endpoint")
    assert set(read_settings().endpoints) == {"other"}
    assert "# Mine." in file.read_text()


def test_a_password_in_an_address_does_not_reach_the_form(open_page, store, server):
    address = server.url.replace("://", "://me:hunter2@")
    (store.home / "settings.toml").write_text(f'[endpoints.box]\nbase_url = "{address}"\n')
    app = labelled(open_page("run").selectbox, "Endpoint").set_value("box").run()
    assert labelled(app.text_input, "Address").value == ""


def test_back_from_a_trace_keeps_the_lists_score(open_page, grid, monkeypatch):
    links = {}
    monkeypatch.setattr(
        "bakeoff.pages.parts.navigation.link", lambda _, label, **query: links.update({label: query})
    )
    results = grid.run()
    cell = {"experiment": results.experiment.id, "model": "openai:good", "architecture": "corrective_rag"}
    open_page("results", **cell, by="trajectory", slice="route=web")
    open_page("trace", trial=str(results.trials["id"][0]))
    assert (
        links["← Back to the trials"].items() >= (cell | {"by": "trajectory", "slice": "route=web"}).items()
    )


@pytest.mark.parametrize(("architecture", "suite"), [("self_rag", "workshop"), ("code_check", "code")])
def test_learn_opens_run_with_its_architecture_on_a_suite_that_it_fits(open_page, store, architecture, suite):
    click(open_page("learn", architecture=architecture), "Run ")
    run = open_page("run")
    assert labelled(run.selectbox, "Suite").value == suite
    assert architecture in labelled(run.multiselect, "Architectures").value


def test_run_and_results_name_the_settings_that_are_folded_away(open_page, mine, grid):
    app = labelled(open_page("run", suite="mine").multiselect, "Models").set_value(["openai:good"]).run()
    assert "Changed settings" not in text_of(app)
    app.selectbox(key="run-mine-retriever-bm25").set_value("hybrid")
    labelled(app.number_input, "Output cap").set_value(99).run()
    reloaded = open_page("run")
    assert "Retriever: hybrid · Output cap, tokens: 99" in text_of(reloaded)
    assert "Changed settings" not in text_of(click(reloaded, "Reset them"))
    assert "Changed settings" not in text_of(open_page("run"))
    assert "k: 1" in text_of(open_page("results", experiment=grid.run(options={"k": 1}).experiment.id))


@pytest.mark.parametrize(("chosen", "after"), [(5, 7), (3, 3)])
def test_a_new_case_leaves_the_count_of_questions_as_it_was_meant(open_page, mine, chosen, after):
    def grow(question):
        put_case("mine", Case(id="", question=question, answers=("1",)), load_suite("mine"))

    grow("How many?")
    count = labelled(open_page("run", suite="mine").number_input, "Questions")
    labelled(count.set_value(1).run().number_input, "Questions").set_value(chosen).run()
    grow("How few?")
    grow("How long?")
    assert labelled(open_page("run").number_input, "Questions").value == after


def test_a_conversation_follows_its_suites_new_documents_and_name(open_page, mine, server):
    def ask(app, question):
        app.chat_input[0].set_value(question).run()
        wait_for(lambda: not app.run().chat_input[0].disabled)

    app = labelled(open_page("playground", suite="mine").number_input, "Pairs").set_value(1).run()
    labelled(app.selectbox, "Architecture 1").set_value("chain")
    labelled(app.selectbox, "Model 1").set_value("openai:good").run()
    ask(app, "How tall is the lighthouse?")
    (mine / "corpus" / "windmill.md").write_text("The windmill has seven sails.")
    ask(app, "What about the windmill's sails?")
    assert "seven sails" in server.chats[-1].text

    SavedSuite("mine").rename("ours")
    app = open_page("playground")
    labelled(app.text_area, "Right answer").set_value("38")
    assert "Saved in ours" in text_of(click(app, "Save as a case"))


def test_run_again_has_the_keys_that_it_asks_for(open_page, grid, store, monkeypatch):
    id = grid.run(models=["fireworks:good"], architectures=["closed_book"]).experiment.id
    monkeypatch.delenv("FIREWORKS_API_KEY")
    app = open_page("experiments", experiment=id)
    assert "under Keys" in text_of(click(app, "Run again"))
    labelled(app.text_input, "Fireworks key").set_value("typed").run()
    click(app, "Run again")
    wait_for(lambda: store.all()[0].id != id and store.all()[0].state == "done")


def test_now_running_names_the_model(open_page, grid, store):
    id = grid.create(models=["openai:good", "openai:poor"]).id
    with store.lease(id):
        store.update(
            id, state="running", activity={"steps": [["openai:poor", "corrective_rag", "q1", 1, "grade"]]}
        )
        assert re.search(r"Now running: grade \(.*poor.*, q1\)", text_of(open_page("run", experiment=id)))


def test_a_live_race_shows_one_total(open_page, grid, store):
    id = grid.run(models=["openai:good", "openai:poor"], race=True).experiment.id
    with store.lease(id):
        # As after a cell has dropped out, when the total is no longer the full grid's.
        store.update(id, state="running", total=409)
        shown = text_of(open_page("run", experiment=id))
    assert re.findall(r"of \D*(\d+) trials(?! is unknown)", shown) == ["409"]


@pytest.fixture
def scored(grid, server):
    """A finished run with no judge, scored afterwards by two rubrics."""
    experiment = grid.run(architectures=["chain"]).experiment
    server.script = lambda request: json.dumps({"reason": "Looked.", "score": "yes"})
    rubrics = {"kind": ["Is kind"], "short": ["Is short"]}
    grid.work(experiment, rescore, rescoring=Rescoring("openai:judge", rubrics=rubrics))
    return experiment.id


def name_rubric(app, name):
    return labelled(app.text_input, "Rubric name").set_value(name).run()


def test_each_rubric_has_its_own_criteria_heatmap_and_estimate(open_page, scored):
    app = name_rubric(open_page("results", experiment=scored), "kind")
    assert all(f'data-score="{name}"' in text_of(app) for name in ("kind", "short"))
    assert labelled(name_rubric(app, "short").text_area, "Criteria").value == "Is short"
    assert "No answer is left" in text_of(
        labelled(app.selectbox, "Rubric judge").set_value("openai:judge").run()
    )
    assert "Scoring 4 answers" in text_of(
        labelled(app.selectbox, "Rubric judge").set_value("openai:good").run()
    )
    assert "replaces the scores of short" in text_of(
        labelled(app.text_area, "Criteria").set_value("Is brief").run()
    )


def test_a_rubric_is_removed_with_its_scores(open_page, scored, store):
    app = click(name_rubric(open_page("results", experiment=scored), "kind"), "Remove for good")
    assert 'data-score="kind"' not in text_of(app)
    assert list(store.get(scored).rubrics) == ["short"]
    assert {"kind", "short"} & {*store.trials.score_names(scored)} == {"short"}
    assert all("kind" not in each.trial.scores for each in store.trials.each(scored))


def test_a_failed_judge_leaves_a_finished_run_finished(open_page, scored, bakeoff, store, server):
    server.script = lambda request: Raw(401)
    assert (
        bakeoff(
            "rescore", store.get(scored).name, "--judge", "openai:judge", "--rubric", "new=Is new"
        ).returncode
        == 1
    )
    assert store.get(scored).state == "done"
    assert "Scoring it again did not finish" in text_of(open_page("results", experiment=scored))


def test_improve_offers_only_the_scores_that_it_can_raise(open_page, scored):
    app = open_page("improve", experiment=scored)
    assert "Answer" in labelled(app.selectbox, "Score").options
    assert "Kind" not in labelled(app.selectbox, "Score").options


def test_an_endpoint_that_answers_404_gets_no_tick(open_page, store, server):
    server.listing = Raw(404)
    save_endpoint("box", {"base_url": server.url})
    assert "? box: It answers, but lists no models. Check its address" in text_of(open_page("run"))
