"""The pick, its ranked table, and the limits on it."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.analysis.picking import Limits
from bakeoff.evals.analysis.ranking import Means, as_good, level_at, rank
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.analysis.stats import at_most, upper_limit
from bakeoff.evals.exchange.importing import import_trials
from bakeoff.evals.reporting.standings import standings, verdict_html
from bakeoff.evals.reporting.verdict import decide

# Right answers, seconds and dollars.
CLOSE = {"best": (180, 5, 0.9), "cheap": (179, 4, 0.2), "quick": (179, 2, 0.5), "bad": (100, 0.1, 0.01)}


@pytest.fixture
def imported(store, tmp_path):
    def imported(cells, cases=200, left=0):
        rows = [
            f"m,{name},q{case},1,{'' if right is None else int(case < right)},{seconds},{cost},{left}"
            for name, (right, seconds, cost) in cells.items()
            for case in range(cases)
        ]
        header = "model,architecture,case_id,replicate,answer_score,latency_s,cost_usd,trials_left"
        (tmp_path / "t.csv").write_text("\n".join([header, *rows]))
        return Results(store, import_trials(store, tmp_path / "t.csv", "t"))

    return imported


def table(results, verdict):
    return {row.cell[1]: row.standing for row in standings(verdict)}


def test_the_cheapest_of_those_shown_as_good_is_picked(imported):
    results = imported(CLOSE)
    verdict = decide(results)
    assert verdict.headline == (
        "Use cheap on m: of the cells confirmed to be within 0.05 of the best, it is the cheapest."
    )
    assert list(table(results, verdict).items()) == [
        ("best", "within 0.05"),
        ("cheap", "pick, confirmed"),
        ("quick", "within 0.05"),
        ("bad", "beaten"),
    ]


@pytest.mark.parametrize(
    ("cells", "pick", "ending"),
    [
        ({"a": (180, 3, 0), "b": (180, 2, 0)}, "b", "it is the fastest."),
        ({"a": (180, 1, ""), "b": (180, 2, 0.5)}, "b", "it is the cheapest with a known cost."),
        ({"a": (180, 2, ""), "b": (180, 1, "")}, "b", "it is the fastest."),
        ({"a": (180, "", 1), "b": (180, 9, 1)}, "b", "it is confirmed to be within 0.05 of the best."),
        (
            {"a": (180, 9, 9), "b": (100, 1, 1)},
            "a",
            "wins: it is statistically confirmed to beat every other cell.",
        ),
    ],
)
def test_the_sentence_gives_only_a_reason_that_is_known(imported, cells, pick, ending):
    verdict = decide(imported(cells))
    assert verdict.pick.cell == ("m", pick)
    assert verdict.headline.endswith(ending)


def test_the_pick_is_listed_before_the_cells_that_tie_with_it(imported):
    results = imported({"a": (4, 9, 9), "b": (4, 5, 5), "c": (4, 1, 1), "d": (3, 1, 0)}, cases=5)
    assert list(table(results, decide(results))) == ["c", "a", "b", "d"]


def test_a_best_guess_is_the_leader_however_cheap_the_rest(imported):
    verdict = decide(imported({"a": (4, 9, 9), "b": (3, 1, 1)}, cases=5))
    assert verdict.headline == "Too close to call: the best guess is a on m."


def test_a_limit_rules_out_a_cell(imported):
    results = imported(CLOSE)
    found = table(results, decide(results, limits=Limits(median_s=3)))
    assert found == {"best": "too slow", "cheap": "too slow", "quick": "pick, confirmed", "bad": "beaten"}


def test_an_unknown_cost_does_not_meet_a_limit(imported):
    results = imported({"a": (180, 1, ""), "b": (100, 1, 0.1)})
    assert table(results, decide(results, limits=Limits(1))) == {"a": "cost unknown", "b": "pick, confirmed"}


def test_limits_that_nothing_meets_leave_a_guess(imported):
    verdict = decide(imported(CLOSE), limits=Limits(0.001))
    assert not verdict.pick.confirmed
    assert verdict.headline.startswith("No cell is known to meet your limits")


@pytest.mark.parametrize("limit", [-1, float("nan"), float("inf")])
def test_a_limit_must_be_a_number(limit):
    with pytest.raises(InputError, match="0 or more"):
        Limits(limit)


def test_an_unfinished_grid_shows_nothing(imported):
    assert decide(imported(CLOSE, left=1)).headline == "The best guess so far is best on m."


def test_a_cell_with_no_score_could_be_the_best(imported):
    results = imported({"a": (180, 1, 1), "b": (9, 1, 1), "c": (None, 1, 1)})
    assert table(results, decide(results)) == {"a": "best guess", "b": "beaten", "c": "no score"}


@pytest.mark.parametrize(("right", "shown"), [(140, False), (190, True)])
def test_a_pick_is_shown_only_if_its_missing_scores_could_all_be_wrong(store, tmp_path, right, shown):
    rows = [f"m,steady,q{n},1,{int(n % 5 > 0)}" for n in range(200)]
    rows += [f"m,flaky,q{n},1,{1 if n < right else ''}" for n in range(200)]
    (tmp_path / "t.csv").write_text("\n".join(["model,architecture,case_id,replicate,score", *rows]))
    verdict = decide(Results(store, import_trials(store, tmp_path / "t.csv", "t")))
    assert (verdict.pick and (verdict.pick.cell, verdict.pick.confirmed)) == (
        (("m", "flaky"), True) if shown else None
    )


def test_near_the_leader_is_not_enough_while_another_may_be_far_ahead():
    twin = {f"q{n}": [float(n % 4 > 0)] for n in range(100)}
    cells = {("m", "a"): twin, ("m", "b"): twin, ("m", "c"): {f"q{n}": [float(n < 74)] for n in range(100)}}
    ranking = rank(cells, 0.06)
    assert ranking.comparisons[0].within_margin
    assert as_good(list(cells), Means(cells).within(0.06, 0.05), ranking) == []


def test_the_command_line_and_the_report_say_it(imported, bakeoff, tmp_path):
    imported(CLOSE)
    found = json.loads(bakeoff("report", "t", "--json", "--time-under", 3).stdout)["recommendation"]
    assert found["pick"] == {"model": "m", "architecture": "quick", "shown": True}
    assert found["leader"]["architecture"] == "best"
    printed = bakeoff("report", "t").stdout
    assert printed.startswith("Use cheap on m")
    assert "........==#=........" in printed
    assert "It beats" not in printed
    assert "It beats" in bakeoff("report", "t", "--details").stdout
    bakeoff("report", "t", "--html", "--cost-under", 0.3)
    assert "too costly" in (tmp_path / "t.html").read_text("utf-8")


def test_the_pick_is_never_folded_away_and_names_stay_text(imported):
    cells = {f"a{n}": (200, 1, 1) for n in range(8)} | {"z<img>": (199, 1, 0.5)}
    results = imported(cells)
    shown, _, folded = verdict_html(decide(results)).partition("<details>")
    assert "z&lt;img&gt; on m</a>" in shown
    assert "3 more cells" in folded
    assert "<img>" not in shown + folded


@given(
    st.lists(st.sampled_from([-1, -0.5, 0, 0, 0.25, 1]), min_size=1, max_size=200),
    st.floats(0, 1),
    st.sampled_from([0.025, 0.001]),
)
def test_the_quick_test_agrees_with_the_limit(gaps, margin, alpha):
    limit = upper_limit(np.array(gaps, float), alpha)
    if abs(limit - margin) > 1e-6:
        assert at_most(np.array(gaps, float), margin, alpha) == (limit <= margin)


def test_any_number_of_looks_spends_under_seven_percent():
    assert sum(map(level_at, range(1, 10_000))) < 0.07
