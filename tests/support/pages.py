"""One page at a time, in this process. Each `open_page` is a new session, as after a reload."""

from html import unescape

import pytest
import streamlit as st
from streamlit.testing.v1 import AppTest

from support.app import wait_for


@pytest.fixture
def open_page(monkeypatch, tmp_path_factory):
    # Links need the app's navigation, which one page runs without.
    monkeypatch.setattr("bakeoff.pages.parts.navigation.link", lambda *_, **__: None)
    monkeypatch.setattr("bakeoff.pages.parts.navigation.go", lambda *_, **__: st.stop())
    st.cache_resource.clear()

    def open_page(name, **query):
        script = tmp_path_factory.mktemp("page") / "script.py"
        script.write_text(f"from bakeoff.pages import {name}; {name}.show()")
        app = AppTest.from_file(script, default_timeout=90)
        app.query_params.update(query)
        return app.run()

    yield open_page
    st.cache_resource.clear()


def labelled(widgets, label):
    return next(widget for widget in widgets if widget.label.startswith(label))


def click(app, label):
    return labelled(app.button, label).click().run()


def text_of(app):
    assert not app.exception
    return unescape("\n".join(html.proto.body for html in app.get("html")))


def until_shown(app, text):
    wait_for(lambda: text in text_of(app) or text in text_of(app.run()))
