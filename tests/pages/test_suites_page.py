"""The ways through the Suites page that the browser test does not take."""

import json
import re

import pytest

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.suites import saved
from bakeoff.evals.suites.loading import load_suite
from bakeoff.evals.suites.managing import SavedSuite
from support.island import write_files
from support.pages import click, labelled, text_of, until_shown

FERRY = ("ferry.md", b"It carries 140.", "text/plain")


@pytest.fixture
def app(open_page):
    return open_page("suites")


@pytest.fixture
def mine(store):
    return write_files(store.home / "suites" / "mine")


def test_a_suite_begins_with_drafts_and_grows_by_upload(app, server):
    server.script = lambda request: json.dumps({"questions": ["How many ride?"], "answers": ["140"]})
    labelled(app.text_input, "Name").set_value("mine")
    labelled(app.file_uploader, "Documents").set_value([("ferry.md", b"It carries 140.", "text/plain")]).run()
    labelled(app.selectbox, "Model").set_value("openai:good").run()
    labelled(app.button, "Draft").click().run()
    until_shown(app, "From ferry.md")
    labelled(app.checkbox, "Keep").check().run()
    labelled(app.button, "Create with").click().run()
    (case,) = load_suite("mine").cases
    assert (case.answers, case.sources, case.tags) == (("140",), ("ferry.md",), ("model-written",))

    labelled(app.file_uploader, "Questions").set_value(
        ("q.csv", b"question,route\nWho?,sea", "text/csv")
    ).run()
    assert labelled(app.button, "Add to").disabled
    assert any("q.csv, row 2" in html.proto.body for html in app.get("html"))
    labelled(app.file_uploader, "Questions").set_value(("q.csv", b"question,answer\nWho?,007", "text/csv"))
    labelled(app.file_uploader, "Documents").set_value([("../../spy.md", b"It is 007.", "text/plain")]).run()
    labelled(app.button, "Add to").click().run()
    suite = load_suite("mine")
    assert not app.exception
    assert (suite.cases[1].answers, list(suite.corpus)) == (("007",), ["ferry.md", "spy.md"])


def test_a_doubtful_file_is_warned_of_before_and_after_saving(app):
    def warnings():
        return [html.proto.body for html in app.get("html") if "semicolons" in html.proto.body]

    labelled(app.text_input, "Name").set_value("mine")
    labelled(app.file_uploader, "Questions").set_value(("q.csv", b"q,a\nWho?,Ann; Bo", "text/csv")).run()
    (before,) = warnings()
    assert "--column" not in before
    labelled(app.button, "Create suite").click().run()
    assert load_suite("mine").warnings
    assert warnings() == [before]


def test_drafts_stay_with_their_documents_until_discarded(open_page, server):
    def with_document(document):
        app = open_page("suites")
        return labelled(app.file_uploader, "Documents").set_value([document]).run()

    server.script = lambda request: json.dumps({"questions": ["How many ride?"], "answers": ["140"]})
    app = with_document(FERRY)
    labelled(app.selectbox, "Model").set_value("openai:good").run()
    until_shown(click(app, "Draft"), "From ferry.md")
    labelled(app.checkbox, "Keep").check()
    labelled(app.text_input, "Answer").set_value("140 people").run()

    other = with_document(("ferry.md", b"It sank.", "text/plain"))
    assert not other.checkbox
    assert "1 draft from ferry.md" in text_of(other)
    app = with_document(FERRY)
    assert labelled(app.checkbox, "Keep").value
    assert labelled(app.text_input, "Answer").value == "140 people"
    click(app, "Discard 1 draft")
    assert not with_document(FERRY).checkbox


def test_a_document_is_replaced_only_when_asked_and_can_be_removed(open_page, mine):
    app = open_page("suites", suite="mine")
    labelled(app.file_uploader, "Documents").set_value([FERRY]).run()
    assert "No document was added or changed." in text_of(click(app, "Add to"))
    labelled(app.checkbox, "Replace").check()
    assert "Replaced 1 document." in text_of(click(app, "Add to"))
    assert load_suite("mine").corpus["ferry.md"] == "It carries 140."
    labelled(app.multiselect, "Documents to remove").set_value(["ferry.md"]).run()
    assert "Removed ferry.md." in text_of(click(app, "Remove"))
    assert "ferry.md" not in load_suite("mine").corpus


def test_a_suite_is_renamed_and_deleted(open_page, mine):
    app = open_page("suites", suite="mine")
    labelled(app.text_input, "New name").set_value("workshop")
    assert "is a bundled suite" in text_of(click(app, "Save name"))
    labelled(app.text_input, "New name").set_value("Ours")
    assert "Renamed to Ours." in text_of(click(app, "Save name"))
    assert saved.saved_names() == ["Ours"]
    assert "Deleted Ours." in text_of(click(app, "Delete for good"))
    assert saved.saved_names() == []
    assert labelled(app.selectbox, "Suite").value == "workshop"


def test_documents_outside_the_suites_folder_are_never_removed(mine, island):
    (mine / "suite.toml").write_text(f'corpus = "{island / "corpus"}"')
    with pytest.raises(InputError, match="outside it"):
        SavedSuite("mine").remove_documents(["ferry.md"])
    SavedSuite("mine").delete()
    assert (island / "corpus" / "ferry.md").exists()


def test_retrievers_keep_their_headings_and_the_winner_is_saved(open_page, mine):
    app = open_page("retrievers", suite="mine")
    labelled(app.multiselect, "Retrievers").set_value(["bm25"])
    for k in (1, 2):
        labelled(app.number_input, "k").set_value(k)
        until_shown(click(app, "Measure"), f"bm25, k {k}")
    app = open_page("retrievers")
    (table,) = [line for line in text_of(app).splitlines() if "<table>" in line]
    headings, *rows = [re.findall("<t[hd][^>]*>(.*?)</t", row) for row in table.split("</tr>")[:-1]]
    shown = {row[0]: dict(zip(headings, row, strict=True)) for row in rows}
    assert shown["bm25, k 1"]["recall@2"] == "–"
    assert shown["bm25, k 2"]["precision@2"].startswith("0.50")
    labelled(app.selectbox, "Use in runs").set_value("bm25, k 2")
    assert "bm25, k 1" in text_of(click(app, "Save to the suite"))
    assert load_suite("mine").options == {"retriever": "bm25", "k": 2}


def test_a_saved_doubt_is_cleared_by_confirming_the_references(open_page, mine):
    (mine / "suite.toml").write_text('doubts = ["This looks like a log."]')
    app = open_page("suites", suite="mine")
    assert "looks like a log" in text_of(app)
    assert "looks like a log" not in text_of(click(app, "The references are right"))
