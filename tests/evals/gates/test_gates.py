"""Exit 0 means that everything asked for was measured, and held."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from releases import observing

from support.ferries import no_judge, stop_after
from support.island import competent
from support.server import Raw

CRASHING = """
from langgraph.graph import START, MessagesState, StateGraph
def think(state):
    raise KeyError("no such shelf")
graph = StateGraph(MessagesState).add_node(think).add_edge(START, "think").compile()
"""
NOISY = """
import atexit, os, subprocess, sys
print("imported")
os.write(1, b"through the descriptor")
print("around sys.stdout", file=sys.__stdout__)
atexit.register(print, "leaving")
def short(answer):
    subprocess.run([sys.executable, "-S", "-c", "print('a child')"])
    return True
"""


def trials_asked(server):
    return sum("ferry" in request.text for request in server.chats)


def test_an_unfinished_baseline_cannot_support_the_check(ferries, server, store):
    ferries("--name", "base")
    stop_after(store, "base", 4)
    before = trials_asked(server)
    done = ferries("--baseline", "base", model="poor")
    assert done.returncode == 1
    assert "has answer scores for 4 of this run's 12 questions" in done.stderr
    assert trials_asked(server) == before


def test_a_baseline_with_another_scorer_fails_before_anything_is_paid_for(ferries, server):
    ferries("--name", "base", "--judge", "openai:judge")
    before = len(server.requests)
    done = ferries("--baseline", "base")
    assert done.returncode == 1
    assert "The scorers differ" in done.stderr
    assert len(server.requests) == before


@pytest.mark.parametrize("judge", [[], ["--judge", "openai:judge"]])
def test_the_advice_for_a_baseline_of_an_older_version_works(ferries, bakeoff, store, judge):
    ferries("--name", "base", *judge)
    with store.database.write() as db:
        db.execute("UPDATE scores SET scorer = rtrim(scorer, '0123456789') || '0'")
    refused = ferries("--baseline", "base", *judge)
    assert refused.returncode == 1
    assert bakeoff(*refused.stderr.rpartition("bakeoff ")[2].split()).returncode == 0
    assert ferries("--baseline", "base", *judge).returncode == 0


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("rag", "--suite island --arch chain --limit 3 --set k=2"),
        ("judged", "--suite island --arch adaptive_rag --limit 2 --judge openai:judge"),
    ],
)
def test_a_baseline_of_the_first_release_is_usable_once_scored_again(bakeoff, server, tmp_path, name, flags):
    observing.unpack(Path(observing.__file__).parent / "v1", tmp_path, server.url)
    run = ["run", "--model", "openai:good", *flags.split(), "--replicates", 1, "--baseline", name]
    refused = bakeoff(*run)
    assert refused.returncode == 1
    assert bakeoff(*refused.stderr.rpartition("bakeoff ")[2].split()).returncode == 0
    assert bakeoff(*run).returncode == 0


def test_a_baseline_by_an_edited_scorer_is_refused(ferries):
    gate = ["--score", "sc.py:mine", "--gate-on", "mine", "--baseline", "base"]
    Path("sc.py").write_text("def mine(answer): return 0.5")
    ferries("--name", "base", "--score", "sc.py:mine")
    assert ferries(*gate).returncode == 0
    Path("sc.py").write_text("def mine(answer): return 1")
    assert "The scorers differ" in ferries(*gate).stderr


def test_a_baseline_with_other_references_is_refused(ferries, island):
    ferries("--name", "base")
    questions = island / "questions.csv"
    questions.write_text(questions.read_text().replace(",140", ",7"))
    assert "cannot support the check" in ferries("--baseline", "base", model="poor").stderr


def test_a_fall_fails_where_the_questions_are_too_few_to_show_any(ferries):
    ferries("--name", "base")
    assert ferries("--baseline", "base", "--limit", 3).returncode == 0
    assert ferries("--baseline", "base", "--limit", 3, model="poor").returncode == 1


def test_another_endpoint_than_the_baselines_is_told(ferries, server, monkeypatch):
    ferries("--name", "base")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/other/v1")
    assert "endpoint of openai:good differs from the baseline's" in ferries("--baseline", "base").stderr


@pytest.mark.parametrize("answered", [0, 1])
def test_a_gate_does_not_pass_on_answers_that_nothing_scores(ferries, island, server, answered):
    rows = [f"How many ride ferry {number}?,{'banana' if number < answered else ''}" for number in range(12)]
    (island / "questions.csv").write_text("\n".join(["question,answer", *rows]))
    server.script = lambda request: "banana"
    done = ferries("--fail-under", 0.99)
    assert done.returncode == 1
    assert "The gate cannot pass" in done.stderr


def test_another_score_is_gated_by_name(ferries):
    flags = ["--gate-on", "trajectory", "--fail-under", 0.99]
    assert ferries(*flags, model="poor", arch="corrective_rag").returncode == 0
    assert ferries(*flags, arch="closed_book").returncode == 1


@pytest.mark.parametrize(
    "flags", [["--fail-under", "nan"], ["--gate-on", "answer"], ["--fail-under", 0, "--gate-on", "x"]]
)
def test_a_gate_that_checks_nothing_is_bad_input(ferries, flags):
    assert ferries(*flags).returncode == 2


@pytest.mark.parametrize(("least", "code"), [(0.9, 0), (0.95, 1)])
def test_a_gate_must_hold_whatever_the_missing_scores_were(ferries, server, least, code):
    server.script = lambda request: Raw(500) if "ferry 3?" in request.text else competent(request)
    assert ferries("--fail-under", least).returncode == code


def test_a_resumed_run_can_be_gated(ferries, bakeoff, store):
    ferries("--name", "it", model="poor")
    stop_after(store, "it", 4)
    assert "scored 0.000 on answer" in bakeoff("resume", "it", "--fail-under", 0.5).stderr


def test_a_judge_that_fails_all_run_exits_1_with_its_error(ferries, server):
    server.script = no_judge
    done = ferries("--judge", "openai:judge")
    assert done.returncode == 1
    assert "scripted failure" in done.stderr


def test_a_run_in_which_every_trial_crashes_exits_1_with_the_first_error(ferries):
    Path("mine.py").write_text(CRASHING)
    done = ferries(arch="mine.py:graph")
    assert done.returncode == 1
    assert "no such shelf" in done.stderr


def test_a_cell_that_crashes_beside_a_healthy_one_is_a_result_and_is_told(ferries):
    Path("mine.py").write_text(CRASHING)
    done = ferries("--arch", "mine.py:graph")
    assert done.returncode == 0
    assert "no such shelf" in done.stderr


def test_a_scorer_that_always_raises_exits_1_with_its_error(ferries):
    Path("sc.py").write_text("def mine(answer): return 1 / 0")
    done = ferries("--score", "sc.py:mine")
    assert done.returncode == 1
    assert "ZeroDivisionError" in done.stderr


def test_calibrating_a_judge_that_mostly_fails_exits_1(bakeoff, server):
    Path("labels.csv").write_text("question,reference,answer,label\nQ,a,good,1\nQ,a,b,0\nQ,a,c,0")
    server.script = lambda request: "yes" if "good" in request.text else "eh"
    assert bakeoff("calibrate", "labels.csv", "--judge", "openai:judge").returncode == 1


def test_calibrating_gives_up_a_judge_that_always_fails(bakeoff, server):
    rows = (f"Q{number},a,b,0" for number in range(200))
    Path("labels.csv").write_text("\n".join(["question,reference,answer,label", *rows]))
    asked = set()
    server.script = lambda request: asked.add(request.text) or "eh"
    assert bakeoff("calibrate", "labels.csv", "--judge", "openai:judge").returncode == 1
    assert 20 <= len(asked) < 100


def test_only_json_is_printed_whatever_a_users_file_prints(executable, island):
    Path("sc.py").write_text(NOISY)
    flags = [
        "--model",
        "openai:good",
        "--arch",
        "chain",
        "--limit",
        "1",
        "--replicates",
        "1",
        "--score",
        "sc.py:short",
        "--json",
    ]
    done = subprocess.run(
        [executable, "run", "--suite", island, *flags], capture_output=True, text=True, env=os.environ
    )
    assert json.loads(done.stdout)["state"] == "done"
    assert "through the descriptor" in done.stderr
