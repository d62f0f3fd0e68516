"""A gate goes by the verdict's number, and passes none that is in doubt."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from bakeoff.evals import api
from support.deciding import Row, finished, label, share
from support.ferries import stop_after

AGENT = "def answer(question): return {!r}"


@pytest.mark.parametrize("labels", [4, 12])
def test_answers_that_people_label_wrong_fail_the_gate(ferries, bakeoff, store, labels):
    assert ferries("--name", "it", "--fail-under", 0.9).returncode == 0
    label(store, "it", labels, lambda item: False)
    assert bakeoff("resume", "it", "--fail-under", 0.9).returncode == 1


def test_answers_that_people_label_right_pass_it(ferries, bakeoff, store):
    assert ferries("--name", "it", "--fail-under", 0.6, model="poor").returncode == 1
    label(store, "it", 12, lambda item: True)
    assert bakeoff("resume", "it", "--fail-under", 0.6).returncode == 0


def test_a_question_that_must_pass_fails_on_a_persons_label(grid, bakeoff):
    finished(grid, {"good": Row(share(12, 12))}, "it")
    label(grid.store, "it", 12, lambda item: item.case.id != "q1")
    done = bakeoff("resume", "it", "--must-pass", "critical")
    assert done.returncode == 1
    assert "tag=critical: q1." in done.stderr


def test_labels_can_show_a_fall_from_the_baseline(ferries, bakeoff, store):
    ferries("--name", "base")
    assert ferries("--name", "it", "--baseline", "base").returncode == 0
    label(store, "it", 12, lambda item: False)
    assert bakeoff("resume", "it", "--baseline", "base").returncode == 1


def test_with_no_references_the_pick_and_the_gate_go_by_one_score(ferries, island):
    (island / "questions.csv").write_text("question\nHow many ride the ferry?\n")
    Path("mine.py").write_text("def correct(answer): return 1")
    scores = ["--score", "context_relevance", "--score", "mine.py:correct", "--judge", "openai:judge"]
    found = json.loads(ferries(*scores, "--fail-under", 0.5, "--json").stdout)
    assert (found["recommendation"]["score"], found["gates"][0]["gate"]) == ("correct", "fail-under correct")


@pytest.fixture
def broken(ferries):
    """A finished run of ten questions, whose agent has been broken since."""
    Path("mine.py").write_text(AGENT.format("140"))
    assert ferries("--name", "it", "--limit", 10, "--fail-under", 0.8, arch="mine.py:answer").returncode == 0
    Path("mine.py").write_text(AGENT.format("seven"))


@pytest.mark.parametrize("gate", [["--fail-under", 0.8], ["--p95-under", 100]])
def test_a_gate_fails_on_code_that_has_changed_since_the_run(broken, bakeoff, gate):
    assert bakeoff("resume", "it", *gate, "--junit", "out.xml").returncode == 1
    assert "code of mine.py:answer has changed" in ElementTree.parse("out.xml").find(".//failure").text


def test_changed_code_is_not_extended_and_becomes_a_new_column(broken, bakeoff, store):
    refused = bakeoff("extend", "it", "--limit", 12, "--fail-under", 0.8, "--junit", "out.xml")
    assert (refused.returncode, store.named("it").total) == (2, 10)
    assert ElementTree.parse("out.xml").find(".//failure") is not None
    found = json.loads(bakeoff(*refused.stderr.rpartition("bakeoff ")[2].split(), "--json").stdout)
    assert {each["architecture"]: each["answer"]["mean"] for each in found["cells"]} == {
        "mine.py:answer": 1,
        "mine.py:answer (version 2)": 0,
    }
    assert found["recommendation"]["doubts"] == []
    assert bakeoff("extend", "it", "--arch", "mine.py:answer").returncode == 2


def test_changed_code_is_resumed_only_once_the_change_is_undone(broken, bakeoff, store):
    stop_after(store, "it", 4)
    assert (bakeoff("resume", "it").returncode, store.named("it").done) == (2, 4)
    Path("mine.py").write_text(AGENT.format("140"))
    assert bakeoff("resume", "it", "--fail-under", 0.8).returncode == 0


def test_a_gate_fails_on_a_scorer_that_has_changed_until_it_scores_again(ferries, bakeoff):
    Path("sc.py").write_text("def mine(answer): return 1")
    ferries("--name", "it", "--score", "sc.py:mine")
    Path("sc.py").write_text("def mine(answer): return 0.75")
    refused = bakeoff("resume", "it", "--fail-under", "mine=0.5")
    assert refused.returncode == 1
    bakeoff(*refused.stderr.rpartition("bakeoff ")[2].split())
    assert bakeoff("resume", "it", "--fail-under", "mine=0.5").returncode == 0


def test_trials_from_two_endpoints_decide_nothing(ferries, bakeoff, server, store, monkeypatch):
    ferries("--name", "it")
    stop_after(store, "it", 4)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/other/v1")
    done = bakeoff("resume", "it", "--fail-under", 0.5, "--json")
    assert (done.returncode, json.loads(done.stdout)["recommendation"]["pick"]) == (1, None)
    assert "The baseline 'it' is in doubt" in ferries("--baseline", "it").stderr
    bakeoff("export", "it", "-o", "it.csv")
    assert "The baseline 'it.csv' is in doubt" in ferries("--baseline", "it.csv").stderr


def test_compare_names_no_winner_between_two_scorers(ferries, bakeoff):
    ferries("--name", "a", model="poor")
    ferries("--name", "b")
    ferries("--name", "judged", "--judge", "openai:judge")
    assert json.loads(bakeoff("compare", "a", "b", "--json").stdout)["better"] == "B"
    assert json.loads(bakeoff("compare", "a", "judged", "--json").stdout)["better"] is None


def test_compare_names_no_winner_over_a_cell_that_was_cut_off(grid):
    finished(grid, {"good": Row(share(36, 40))}, "whole")
    cut = finished(grid, {"poor": Row(share(2, 40))}, "cut").experiment
    assert api.compare("whole", "cut").better == "A"
    changes = {"cut_off": {"chain on openai:poor": 38}, "warnings": {"cut off": "Cut off."}}
    grid.store.update(cut.id, provenance=cut.provenance.changed(**changes))
    assert api.compare("whole", "cut").better is None
