"""A log's score over time."""

import json
from itertools import pairwise

import numpy as np
import pytest

from bakeoff.evals.analysis.periods import change
from bakeoff.evals.analysis.stats import mean_interval
from support.logs import table


def import_days(bakeoff, column):
    """Monday scores 0.80 and Tuesday 0.30, and five questions are asked on both."""
    days = {"Monday": ("2026-03-02T09:00", range(20), 16), "Tuesday": ("2026-03-03T09:00", range(15, 35), 6)}
    for day, (time, questions, right) in days.items():
        when = {"time": time, "day": day, "desk": "north"}[column]
        rows = [f"Ferry {n}?,{140 if place < right else 7},140,{when}" for place, n in enumerate(questions)]
        file = table("\n".join([f"question,answer,reference,{column}", *rows]), f"{day}.csv")
        bakeoff("import", file, "--name", "log", *(["--append"] if day == "Tuesday" else []))
    bakeoff("rescore", "log", "--judge", "match")


@pytest.mark.parametrize(
    ("column", "last"), [("time", "2026-03-03"), ("day", "Tuesday"), ("desk", "Tuesday.csv")]
)
def test_each_day_or_file_has_its_score_and_the_fall_is_pointed_out(bakeoff, column, last):
    import_days(bakeoff, column)
    monday, tuesday = json.loads(bakeoff("report", "log", "--json").stdout)["over_time"]
    assert (monday["score"]["mean"], tuesday["score"]["mean"]) == pytest.approx((0.8, 0.3))
    assert (tuesday["name"], tuesday["fell"], monday["fell"]) == (last, True, False)
    assert f"to 0.30 ({last})" in bakeoff("report", "log").stdout


@pytest.mark.parametrize(
    "days", [("2026-03-31", "2026-04-01"), ("03/31/2026", "04/01/2026"), ("12/03/2026", "01/04/2026")]
)
def test_times_that_are_not_iso_are_grouped_by_day_and_the_newest_may_come_first(bakeoff, days):
    rows = [
        f"Ferry {n}?,{said},140,{day} 9:{n:02} AM"
        for day, said in zip(days, (7, 140), strict=True)
        for n in range(9)
    ]
    bakeoff("import", table("\n".join(["question,answer,reference,time", *rows[::-1]])))
    bakeoff("rescore", "log", "--judge", "match")
    periods = json.loads(bakeoff("report", "log", "--json").stdout)["over_time"]
    assert [(each["name"], each["score"]["mean"]) for each in periods] == [(days[0], 0), (days[1], 1)]


def test_a_logged_answer_s_columns_are_its_own(bakeoff):
    import_days(bakeoff, "day")
    slices = json.loads(bakeoff("report", "log", "--by", "day", "--json").stdout)["slices"]
    assert [each["cells"][0]["mean"] for each in slices] == pytest.approx([0.8, 0.3])
    (cell,) = json.loads(bakeoff("report", "log", "--slice", "day=Tuesday", "--json").stdout)["cells"]
    assert (cell["trials"], cell["answer"]["mean"]) == (20, pytest.approx(0.3))
    assert bakeoff("export", "log").stdout.count(",Tuesday") == 20


def test_an_unchanged_system_is_seldom_said_to_have_fallen_in_a_fortnight():
    intervals = [mean_interval([[1.0]] * right + [[0.0]] * (40 - right)) for right in range(41)]
    fortnights = np.random.default_rng(0).binomial(40, 0.8, (500, 14))
    fell = [
        any(change(intervals[a], intervals[b], 13).high < 0 for a, b in pairwise(days)) for days in fortnights
    ]
    assert np.mean(fell) <= 0.05
