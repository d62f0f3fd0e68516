"""Questions from Python, gates as assertions, comparisons, and what a notebook shows."""

import numpy as np
import pandas as pd
import pytest

from bakeoff.evals import api
from support.deciding import Row, finished, share
from support.logs import table

ROWS = [
    {"id": "ferry", "question": "How many ride the ferry?", "answer": 140, "tags": ["critical"]},
    {"id": "bus", "question": "How many ride the <b>bus</b>?", "answer": 52},
]


def always_140(question):
    return "140"


def run(suite=ROWS, **settings):
    return api.run(suite, [], [always_140], replicates=1, **settings)


@pytest.mark.parametrize(
    "form",
    [
        list,
        pd.DataFrame,
        lambda rows: pd.DataFrame(rows).set_index("id"),
        lambda rows: pd.DataFrame(rows).set_index(["id", "question"]),
        lambda rows: pd.DataFrame(rows).to_dict("records"),
    ],
)
def test_questions_can_be_given_in_python(form):
    trials = run(form([*ROWS, {"id": "open", "question": "Why?", "answer": np.nan}])).trials.set_index(
        "case_id"
    )
    assert trials["reference"].to_dict() == {"ferry": "140", "bus": "52", "open": ""}
    assert trials["answer_score"].dropna().to_dict() == {"ferry": 1, "bus": 0}


@pytest.mark.parametrize("suite", [[], ["A question?"], ROWS[0], [{"colour": "red", "size": 3}], None])
def test_what_is_not_a_list_of_questions_is_refused(suite, store):
    with pytest.raises(api.InputError) as refused:
        run(suite)
    assert "/rows.jsonl" not in str(refused.value)
    assert store.all() == []


def test_a_failed_check_names_the_questions():
    report = run()
    assert [each.passed for each in report.check(0.5, must_pass="critical", p95_under=60)] == [True] * 3
    with pytest.raises(AssertionError, match="bus: How many ride the <b>bus") as failed:
        report.check(fail_under={"answer": 0.9})
    assert "ferry" not in str(failed.value)


@pytest.mark.parametrize("gate", [{"must_pass": "absent"}, {"cost_under": 1}])
def test_what_was_not_measured_fails_a_check(gate):
    with pytest.raises(AssertionError):
        run().check(**gate)


def test_an_unfinished_run_fails_a_check_with_no_gate(grid):
    with pytest.raises(AssertionError, match="Only 0 of"):
        api.load(grid.create().name).check()


@pytest.fixture
def fallen(grid):
    finished(grid, {"good": Row(share(20, 20)), "poor": Row(share(10, 20))}, "main")
    finished(grid, {"good": Row(share(13, 20)), "poor": Row(share(10, 20))}, "pr")
    return api.load("main"), api.load("pr")


def test_a_fall_from_a_baseline_names_the_questions_that_broke(fallen):
    before, after = fallen
    before.check(baseline=after)
    with pytest.raises(AssertionError, match=r"q13: How many ride ferry 13\?"):
        after.check(baseline=before)


def test_an_answer_is_not_said_to_have_had_the_right_context_where_no_source_is_known():
    assert set(run().trials["why_wrong"].dropna()) - {""} == {"cause unknown"}


def test_a_log_is_told_that_it_cannot_be_gated(bakeoff):
    bakeoff("import", table("question,answer\nWhy?,Because.\n"))
    with pytest.raises(api.InputError, match="gated"):
        api.load("log").check(0.5)


def test_two_reports_are_compared(fallen):
    found = api.compare(*fallen)
    assert found.cells.set_index("model")["change"].to_dict() == pytest.approx(
        {"openai:good": -0.35, "openai:poor": 0}
    )
    assert (found.better, found.questions["b"].head(7).sum()) == ("A", 0)
    assert api.compare("main").better == "A"
    assert "chain on poor" in found._repr_html_()


def test_a_notebook_shows_the_verdict_and_the_heatmap(fallen):
    shown = fallen[0]._repr_html_()
    assert fallen[0].verdict().headline in shown
    assert 'data-score="answer"' in shown
    assert "<script" not in shown
