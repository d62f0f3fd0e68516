"""What was chosen is still there in a new session, no button acts twice, and messages are in the page's words."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from bakeoff.evals.reporting.wording import spent_so_far
from bakeoff.evals.suites.loading import load_suite
from bakeoff.pages.parts.once import Press
from support.app import wait_for
from support.island import write_files
from support.pages import click, labelled, text_of, until_shown


@pytest.fixture
def form(open_page, store):
    write_files(store.home / "suites" / "mine")
    app = open_page("run", suite="mine")
    return labelled(app.multiselect, "Models").set_value(["openai:good"]).run()


def test_the_run_form_comes_back_and_runs_what_it_shows(form, open_page, store, server, tmp_path):
    labelled(form.text_input, "OpenAI key").set_value("typed-in-the-page")
    labelled(form.number_input, "Replicates").set_value(1)
    labelled(form.number_input, "Output cap").set_value(99)
    labelled(form.selectbox, "Judge").set_value("openai:judge")
    form.number_input(key="variant-mine-k-3").set_value(1)
    click(click(form, "Add this variant"), "Add this variant")

    server.script = server.hang
    again = open_page("run")
    assert "12 trials" in text_of(again)
    click(again, "Run")
    run = store.named("mine-1")
    assert (run.total, run.plan.judge, run.plan.max_tokens) == (12, "openai:judge", 99)
    assert "mine-1 is running." in text_of(open_page("run"))
    store.request_stop(run.id)
    assert [f for f in tmp_path.rglob("*") if f.is_file() and b"typed-in-the-page" in f.read_bytes()] == []


def test_a_row_is_given_its_own_settings(form):
    labelled(form.text_input, "Its temperature").set_value("1.0")
    click(click(form, "Add as a row"), "Add as a row")
    assert labelled(form.multiselect, "Models").value == ["openai:good", "openai:good@temperature=1"]
    labelled(form.text_input, "Its temperature").set_value("hot")
    assert "temperature must be a number from 0 to 2" in text_of(click(form, "Change this row"))


def test_a_link_to_a_deleted_run_still_offers_the_form(open_page):
    shown = text_of(open_page("run", experiment="gone"))
    assert "no such experiment" in shown
    assert "Which architecture" in shown


def test_a_cleared_box_stays_clear_and_an_idle_tab_undoes_nothing(form, open_page):
    labelled(form.selectbox, "Judge").set_value("openai:judge").run()
    labelled(open_page("run").selectbox, "Judge").set_value(None).run()
    form.run()
    assert labelled(open_page("run").selectbox, "Judge").value is None


def test_a_refused_setting_is_named_as_on_the_page(form):
    labelled(form.number_input, "Spending cap").set_value(0).run()
    assert "“Spending cap, US$” must be greater than 0." in text_of(form)


def test_overlapping_scripts_share_one_act():
    press = Press(0)
    acts = []
    together = threading.Barrier(4)

    def script(_):
        together.wait()
        return press.do(lambda: acts.append("paid") or len(acts))

    with ThreadPoolExecutor(4) as scripts:
        assert list(scripts.map(script, range(4))) == [1, 1, 1, 1]


def test_an_act_that_failed_can_be_tried_again():
    press = Press(0)
    with pytest.raises(ValueError):
        press.do(int, "one")
    assert press.do(int, "1") == 1


def test_a_stopped_run_resumes_with_a_key_typed_beside_it(open_page, grid, store, server, monkeypatch):
    id = grid.create(models=["fireworks:good"]).id
    monkeypatch.delenv("FIREWORKS_API_KEY")
    app = open_page("experiments", experiment=id)
    assert "is not set" in text_of(click(app, "Resume"))
    labelled(app.text_input, "Fireworks key").set_value("typed").run()
    click(app, "Resume")
    wait_for(lambda: store.get(id).state == "done")
    assert server.chats[-1].headers["authorization"] == "Bearer typed"


@pytest.mark.parametrize(
    ("models", "shown"),
    [
        (["openai:gpt-4o"], r"\$[\d.]+ spent"),
        (["openai:gpt-4o", "openai:good"], r"at least \$[\d.]+ spent; the cost of 4 trials is unknown"),
        (["openai:good"], "the cost of 4 trials is unknown"),
        (["ollama:good"], ""),
    ],
)
def test_spending_says_what_it_leaves_out(grid, models, shown):
    results = grid.run(models=models)
    assert re.fullmatch(shown, spent_so_far(results.experiment, results.unknown_costs))


def test_a_conversation_outlasts_a_reload_and_a_turn_is_saved_once(open_page, store):
    write_files(store.home / "suites" / "mine")
    app = open_page("playground", suite="mine")
    labelled(app.number_input, "Pairs").set_value(1)
    labelled(app.selectbox, "Model 1").set_value("openai:poor").run()
    app.chat_input[0].set_value("How high is the lighthouse?").run()
    until_shown(app, "Trace of")
    wait_for(lambda: app.run().text_area)

    app = open_page("playground")
    assert "Type the right answer first." in text_of(click(app, "Save as a case"))
    labelled(app.text_area, "Right answer").set_value("38")
    assert "Saved in mine as q5." in text_of(click(app, "Save as a case"))
    labelled(app.text_area, "Right answer").set_value("38 m | 38 metres")
    assert "Updated q5 in mine." in text_of(click(app, "Save as a case"))
    assert [case.answers for case in load_suite("mine").cases[4:]] == [("38 m", "38 metres")]
    click(app, "New conversation")
    assert labelled(open_page("playground").selectbox, "Model 1").value == "openai:poor"
