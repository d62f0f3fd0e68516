"""Gates on named scores, tags, cost and time, and the files that tell a CI service of them."""

import json
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bakeoff.evals.gates.checks import Check
from bakeoff.evals.gates.files import MAX_CHARACTERS, junit, markdown
from support.island import competent
from support.server import Raw

PRICE = ["--price", "openai:good=1,1"]


@pytest.fixture
def tagged(ferries, island):
    rows = [f"f{n},How many ride ferry {n}?,140,{'critical' * (n < 3)},{'ab'[n % 2]}" for n in range(12)]
    (island / "questions.csv").write_text("\n".join(["id,question,answer,tags,team", *rows]))
    return ferries


def on_ferry(number, reply):
    return lambda request: reply if f"ferry {number}?" in request.text else competent(request)


def failures_in(file):
    return [each.get("message") for each in ElementTree.parse(file).iter("failure")]


def test_each_named_score_is_checked_and_a_pass_says_what_it_compared(ferries):
    Path("sc.py").write_text("def mine(answer): return 0.5")
    done = ferries("--score", "sc.py:mine", "--fail-under", 0.9, "--fail-under", "mine=0.6", "--json")
    assert done.returncode == 1
    assert (
        "Gate passed: chain on openai:good scored 1.000 on answer, not under 0.9 (12 questions)"
        in done.stderr
    )
    assert "Gate failed: chain on openai:good scored 0.500 on mine, under 0.6" in done.stderr
    assert [each["outcome"] for each in json.loads(done.stdout)["gates"]] == ["passed", "failed"]


@pytest.mark.parametrize(
    "flags",
    [
        "--fail-under answer",
        "--fail-under =0.5",
        "--fail-under answer=80",
        "--fail-under nothing=0.5",
        "--p95-under nan",
        "--cost-under -1",
        "--baseline nowhere.csv",
        "--junit no/folder/out.xml",
        "--junit out --markdown out",
        "--race --arch react --must-pass critical",
    ],
)
def test_bad_input_is_refused_before_anything_is_paid_for(tagged, server, flags):
    assert tagged(*flags.split()).returncode == 2
    assert server.chats == []


@pytest.mark.parametrize(
    ("reply", "ferry", "code"), [("It is 7.", 1, 1), (Raw(500), 1, 1), ("It is 7.", 5, 0)], ids=str
)
def test_every_trial_with_the_tag_must_pass(tagged, server, reply, ferry, code):
    server.script = on_ferry(ferry, reply)
    done = tagged("--must-pass", "Critical")
    assert done.returncode == code
    assert ("1 of the 3 questions with tag=critical: f1." in done.stderr) == bool(code)


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        ("--must-pass critcal", "No question has the tag 'critcal'. They have: critical."),
        ("--must-pass team=c", "They have: a, b."),
        ("--must-pass team=a --limit 5", "the limit leaves out"),
    ],
)
def test_questions_that_must_pass_must_be_asked(tagged, server, flags, why):
    done = tagged(*flags.split(), "--junit", "out.xml")
    assert done.returncode == 1
    assert why in failures_in("out.xml")[0]
    assert server.chats == []


def test_a_question_that_must_pass_needs_a_score(tagged, island):
    questions = island / "questions.csv"
    questions.write_text(questions.read_text().replace("ferry 1?,140", "ferry 1?,"))
    assert "would get no answer score, such as f1" in tagged("--must-pass", "critical").stderr


def test_limits_on_cost_and_time(ferries, bakeoff, store):
    ferries("--name", "it", *PRICE)
    with store.database.write() as db:
        db.execute("UPDATE trials SET cost_usd = 0.002, latency_s = id")

    def code(*flags):
        return bakeoff("resume", "it", *flags).returncode

    assert code("--cost-under", 0.002, "--p95-under", 11.5) == 0
    assert code("--cost-under", 0.0019) == 1
    assert code("--p95-under", 11.4) == 1
    with store.database.write() as db:
        db.execute("UPDATE trials SET cost_usd = NULL, latency_s = NULL WHERE id = 1")
    assert code("--cost-under", 100) == 1
    assert code("--p95-under", 100) == 1


def test_an_unpriced_model_fails_a_limit_on_cost(ferries):
    done = ferries("--cost-under", 100, "--limit", 1)
    assert done.returncode == 1
    assert "unknown cost" in done.stderr


def test_an_exported_file_is_a_baseline_and_is_not_stored(ferries, bakeoff, store, island):
    ferries("--name", "base")
    bakeoff("export", "base", "-o", "base.csv")
    store.delete(store.named("base").id)
    same = ferries("--baseline", "base.csv")
    assert same.returncode == 0
    assert "is 1.000, against 1.000 for chain on openai:good in 'base.csv'" in same.stderr
    assert "is 1.00 below the baseline" in ferries("--baseline", "base.csv", model="poor").stderr
    assert len(store.all()) == 2
    assert "The scorers differ" in ferries("--baseline", "base.csv", "--judge", "openai:judge").stderr
    questions = island / "questions.csv"
    questions.write_text(questions.read_text().replace(",140", ",7"))
    assert "cannot support the check" in ferries("--baseline", "base.csv", model="poor").stderr


def test_a_file_scored_by_an_edited_scorer_is_no_baseline(ferries, bakeoff):
    Path("sc.py").write_text("def mine(answer): return 0.5")
    flags = ["--score", "sc.py:mine", "--limit", 2]
    ferries("--name", "base", *flags)
    bakeoff("export", "base", "-o", "base.csv")
    Path("sc.py").write_text("def mine(answer): return 1")
    assert "The scorers differ" in ferries(*flags, "--gate-on", "mine", "--baseline", "base.csv").stderr


def test_the_files_hold_every_check(tagged):
    files = ["--junit", "out.xml", "--markdown", "out.md"]
    tagged("--model", "openai:poor", "--must-pass", "critical", *files)
    cases = list(ElementTree.parse("out.xml").iter("testcase"))
    assert [(each.get("classname"), each.get("name"), each.find("failure") is None) for each in cases] == [
        ("bakeoff", "measured", True),
        ("chain on openai:good", "must-pass tag=critical", True),
        ("chain on openai:poor", "must-pass tag=critical", False),
    ]
    summary = Path("out.md").read_text("utf-8")
    assert summary.startswith("### ❌ 1 of 3 checks failed")
    assert "| poor | chain | 0.00" in summary


def test_a_run_that_measured_nothing_fails_in_its_files_with_no_gate(ferries, server):
    server.script = lambda request: Raw(500)
    ferries("--limit", 1, "--junit", "out.xml")
    assert "trials are missing" in failures_in("out.xml")[0]


def test_a_race_is_gated_on_its_pick_by_the_low_end_of_its_range(ferries, island):
    rows = "".join(f"How many ride ferry {number}?,140\n" for number in range(60))
    (island / "questions.csv").write_text(f"question,answer\n{rows}")
    done = ferries("--race", "--model", "openai:poor", "--concurrency", 1, "--fail-under", 0.5, "--json")
    assert done.returncode == 0
    assert "Gate skipped: chain on openai:poor is out of the race" in done.stderr
    assert "The low end of its range is 0." in done.stderr


@given(st.text(st.characters()))
def test_any_text_makes_well_formed_files(text):
    check = Check(text, (text, text), False, text)
    assert len(ElementTree.fromstring(junit(text, [check]).encode()).findall("*/testcase")) == 1
    assert markdown(text, [check], [text], [{text: text}]).encode().count(b"\n") == 11


def test_markdown_keeps_text_as_text():
    written = markdown("it", [Check("g", None, False, "![x](http://a.example) <img> @team #12 a|b")])
    assert r"!\[x\](http:&#8203;//a.example) \<img\> @&#8203;team \#&#8203;12 a\|b" in written


def test_a_long_summary_keeps_its_failures():
    passed = Check("g", None, True, "x" * 500)
    written = markdown("it", [*[passed] * 500, replace(passed, passed=False, message="the one")])
    assert "the one" in written
    assert len(written) < MAX_CHARACTERS + 100


def test_the_files_are_written_where_they_were_named_though_an_agent_moves(tagged, tmp_path):
    Path("moves.py").write_text("import os\nos.chdir('island')\ndef answer(question): return '140'")
    tagged("--arch", "moves.py:answer", "--junit", "out.xml")
    assert failures_in(tmp_path / "out.xml") == []
