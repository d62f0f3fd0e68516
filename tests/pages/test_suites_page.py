"""The ways through the Suites page that the browser test does not take."""

import json

import pytest
import streamlit as st
from streamlit.testing.v1 import AppTest

from bakeoff.evals.suites.loading import load_suite
from support.app import wait_for


@pytest.fixture
def app(monkeypatch):
    # A link needs the app's navigation, which this one page runs without.
    monkeypatch.setattr("bakeoff.pages.parts.navigation.link", lambda *_, **__: None)
    st.cache_resource.clear()
    yield AppTest.from_string("from bakeoff.pages import suites; suites.show()", default_timeout=60).run()
    st.cache_resource.clear()


def labelled(widgets, label):
    return next(widget for widget in widgets if widget.label.startswith(label))


def test_a_suite_begins_with_drafts_and_grows_by_upload(app, server):
    server.script = lambda request: json.dumps({"questions": ["How many ride?"], "answers": ["140"]})
    labelled(app.text_input, "Name").set_value("mine")
    labelled(app.file_uploader, "Documents").set_value([("ferry.md", b"It carries 140.", "text/plain")]).run()
    labelled(app.selectbox, "Model").set_value("openai:good").run()
    labelled(app.button, "Draft").click().run()
    wait_for(lambda: app.run().checkbox)
    labelled(app.checkbox, "Keep").check()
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
