"""A page shows what its button will use, and what was added on a page can be changed there."""

import pytest

from bakeoff.evals.records.settings import read_settings, save_endpoint
from support.island import write_files
from support.pages import click, labelled, text_of, until_shown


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
