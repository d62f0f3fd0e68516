"""Facts hidden in a long text: where they go, how they are scored, and what Results draws."""

import asyncio
import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.records.plan import make_plan
from bakeoff.evals.records.trial import Trial
from bakeoff.evals.reporting.html import report_html
from bakeoff.evals.reporting.pictures import picture_html, pictures_of, tiles_of
from bakeoff.evals.reporting.verdict import decide
from bakeoff.evals.service.estimate import estimate
from bakeoff.evals.suites.loading import load_suite
from bakeoff.evals.suites.managing import save_recipe
from bakeoff.evals.tasks.needles.haystack import haystack
from bakeoff.evals.tasks.needles.recipe import Recipe, make_cases, needles_of
from bakeoff.evals.tasks.needles.scorers import NeedlesFound
from support.pages import click, labelled, text_of
from support.server import Raw

FILLER = load_suite("needles").details["filler"]
WHOLE = ("openai:good", "closed_book")


def reads(text):
    listed = re.findall(r"stew is (\w+)", text)
    sold = re.findall(r"(\w+) sold (\d+) red kites and (\d+)", text)
    return ", ".join([*listed, *(f"{name}: {int(red) + int(blue)}" for name, red, blue in sold)]) or "None."


def saved(**changes):
    save_recipe("mine", load_suite("needles"), changes)
    return "mine"


def means(results, title, cell=WHOLE):
    tiles = tiles_of(results, pictures_of(results)[title])[cell]
    return {place: tile.interval and tile.interval.mean for place, tile in tiles.items()}


@settings(max_examples=25)
@given(
    st.integers(), st.integers(250, 20_000), st.integers(1, 5), st.sampled_from([FILLER, {"a": "字" * 90}])
)
def test_a_text_has_its_length_and_each_needle_once_at_its_depth(seed, length, count, filler):
    for case in make_cases(Recipe(lengths=[length], needles=[count], texts=1, seed=seed), ""):
        text = haystack(filler, case)
        assert len(text) == pytest.approx(4 * length, rel=0.06)
        rest = text
        for needle in needles_of(case):
            assert text.count(needle.sentence) == 1
            rest = rest.replace(f"{needle.sentence} ", "")
        passed = 0
        for needle in needles_of(case):
            depth = 100 * (text.index(needle.sentence) - passed) / len(rest)
            assert depth == pytest.approx(needle.depth, abs=13)
            passed += len(needle.sentence) + 1


def test_needles_at_close_depths_stay_whole():
    recipe = Recipe(lengths=[250], needles=[5], depths=[50, 51, 52, 53, 54], texts=1)
    for case in make_cases(recipe, ""):
        text = haystack(
            {"a": "x" * 470 + ". " + "y " * 400},
            case.model_copy(update={"details": case.details | {"start": 0}}),
        )
        assert [text.count(needle.sentence) for needle in needles_of(case)] == [1] * 5


def test_the_same_seed_gives_the_same_questions_and_another_gives_others():
    assert make_cases(Recipe(), "") == make_cases(Recipe(), "")
    assert make_cases(Recipe(), "")[0].answers != make_cases(Recipe(seed=1), "")[0].answers


def test_every_depth_is_used_equally_often():
    depths = [needle.depth for case in load_suite("needles").cases for needle in needles_of(case)]
    assert {depths.count(depth) for depth in Recipe().depths} == {54}


@pytest.mark.parametrize(
    ("form", "share"),
    [
        ("{a} sold {x}, and {b} sold {y}.", 1),
        ("{x} by {a}; {y} by {b}", 1),
        ("**{a}**: 1 + 2 = {x}\n**{b}**: 7", 0.5),
        ("{a} sold {y}, and {b} sold {x}.", 0),
        ("{a} and {b} sold {x} and {y} respectively.", 1),
        ("{a} and {b} sold {y} and {x} respectively.", 0),
        ("500 + 9 = 509 by {a}, and {y} by {b}", 0.5),
        ("In all, 1400. The sellers are {a} and {b}.\n| {a} | 300 | {x} |\n| {b} | 400 | {y} |", 1),
        ("{a} and {b}", 0),
        ("{text}", 0),
        ("{a} sold {x} or 502 or 503, and {b} sold {y}.", 0.5),
    ],
)
def test_a_total_counts_only_with_its_own_name(form, share):
    (case,) = make_cases(Recipe(lengths=[500], needles=[2], tasks=["reason"], texts=1), "")
    a, b = needles_of(case)
    answer = form.format(a=a.name, b=b.name, x=a.total, y=b.total, text=haystack(FILLER, case))
    assert asyncio.run(NeedlesFound().score(case, Trial("", "", case.id, 1, answer=answer))).value == share


def test_a_model_that_reads_only_the_end_shows_as_that(grid, server):
    server.script = lambda request: reads(request.text[-2600:])
    suite = saved(lengths="500, 2000", needles="5", tasks="list", texts=2)
    results = grid.run(suite=suite, architectures=["closed_book", "chain"])
    depths = ("start", "25% in", "50% in", "75% in", "end")
    positions = means(results, "Positions")
    assert [positions[depth, "500 tokens"] for depth in depths] == [1, 1, 1, 1, 1]
    assert [positions[depth, "2,000 tokens"] for depth in depths] == [0, 0, 0, 1, 1]
    assert means(results, "Length and needles")["list, 5 needles", "2,000 tokens"] == 0.4
    assert set(means(results, "Positions", ("openai:good", "chain")).values()) == {1}
    assert "25% in" in report_html(decide(results))


def test_retrieval_finds_nearly_every_needle_of_the_bundled_suite_and_reads_less(grid, server):
    server.script = lambda request: reads(request.text)
    results = grid.run(suite="needles", architectures=["chain"], limit=30)
    assert results.scores["needles_retrieved"].mean() > 0.97
    assert results.scores["answer"].tolist() == results.scores["needles_retrieved"].tolist()
    assert max(len(request.text) for request in server.chats) < 2600


def test_a_length_beyond_the_context_is_shown_as_that_and_is_not_stored(grid, server, store):
    refusal = Raw(
        400, json.dumps({"error": {"message": "This model's maximum context length is 8192 tokens."}})
    )
    server.script = lambda request: refusal if len(request.text) > 32_000 else reads(request.text)
    suite = saved(lengths="500, 128000", needles="1", tasks="list", texts=2)
    results = grid.run(suite=suite, architectures=["closed_book"])
    assert max(len(request.text) for request in server.chats) > 500_000
    assert results.interval("answer", WHOLE).mean == 0.5
    assert "2 beyond the model&#39;s context" in picture_html(results, "Length and needles")
    assert means(results, "Positions")["start", "128,000 tokens"] is None
    stored = sum(len(span.input) + len(span.output) for span in grid.stored(results)[0].spans)
    assert stored < 50_000
    assert len(results.suite.model_dump_json()) < 20_000


def test_a_local_model_s_context_is_warned_of_before_the_run(grid):
    experiment = grid.create(
        suite=saved(lengths="500, 8000"), models=["ollama:good"], architectures=["closed_book"]
    )
    assert "from 8,000 tokens are beyond the context of ollama:good" in " ".join(
        experiment.provenance.conditions
    )


def test_the_estimate_counts_the_text(store):
    prices = {"openai:good": {"input": 1, "output": 0}}
    suite = load_suite(saved(lengths="100000", needles="1", tasks="list", texts=1))
    plan = make_plan(
        suite="mine", models=["openai:good"], architectures=["closed_book"], replicates=1, prices=prices
    )
    assert estimate(store, plan, suite).agents_usd == pytest.approx(0.1, rel=0.02)


def test_own_documents_are_the_filler_and_an_agent_with_no_tools_is_handed_them(bakeoff):
    Path("notes.txt").write_text("The minutes were approved. " * 200)
    Path("mine.py").write_text(
        "def answer(question):\n    return question if 'minutes' in question else 'No.'"
    )
    settings = ["--set", "lengths=300,600", "--set", "tasks=list", "--set", "texts=1"]
    assert (
        bakeoff(
            "suite", "create", "own", "--copy", "needles", "--documents", "notes.txt", *settings
        ).returncode
        == 0
    )
    shown = bakeoff("run", "--suite", "own", "--arch", "mine.py:answer", "--replicates", 1).stdout
    assert re.search(r"list, 5 needles +1.00 .* 1.00", shown)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"lengths": "200000"}, "128000"),
        ({"lengths": ""}, "at least 1"),
        ({"needles": "8"}, "8 needles need 8 depths"),
        ({"lengths": "100"}, "at least 250"),
        ({"texts": "900"}, "the limit is 2,000"),
        ({"lengths": "128000", "texts": "30"}, "the limit is 20,000,000"),
        ({"lenghts": "500"}, "not a setting"),
    ],
)
def test_bad_settings_name_the_fix_and_save_nothing(changes, said):
    with pytest.raises(InputError, match=said):
        saved(**changes)
    with pytest.raises(InputError, match="There is no suite"):
        load_suite("mine")


def test_the_suites_page_saves_other_lengths(open_page):
    app = open_page("suites", suite="needles")
    labelled(app.text_input, "Lengths").set_value("1000, 64000")
    labelled(app.text_input, "Name of the new suite").set_value("long").run()
    assert "repeats the filler" in text_of(click(app, "Save as a new suite"))
    assert load_suite("long").details["lengths"] == [1000, 64000]


@pytest.mark.parametrize("subject", ["needles", "injection"])
def test_learn_has_a_lesson(open_page, subject):
    app = open_page("learn")
    app.get("button_group")[0].set_value(subject).run()
    assert f"--suite {subject}" in app.code[0].value
