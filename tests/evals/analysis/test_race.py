"""The race's test, on numbers alone."""

from statistics import fmean

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bakeoff.evals.analysis.race import Race, anytime_difference, fewest_questions, wealth
from support.racing import WholeTable, draw_table, play


def race_on(table, places=None):
    cells, replicates, questions = table.shape
    race = Race(range(cells), map(str, range(questions)), replicates)
    for cell, replicate, question in np.ndindex(table.shape) if places is None else places:
        score = table[cell, replicate, question]
        race.record(cell, str(question), replicate + 1, None if np.isnan(score) else score)
    return race


def steady(*scores, questions=100):
    return np.reshape(scores, (-1, 1, 1)) * np.ones((1, 1, questions))


def test_a_fair_bet_keeps_its_stake_on_average():
    every_way = np.array(list(np.ndindex(2, 2, 2, 2))) * 2.0 - 1
    assert wealth(every_way).mean(axis=0) == pytest.approx(1)


@pytest.mark.parametrize("cells", [2, 6])
def test_a_cell_just_outside_the_margin_is_seldom_shown_however_often_one_looks(cells):
    rng = np.random.default_rng(cells)
    tables = (draw_table(rng, [0.8] + [0.7499] * (cells - 1), 500, 2, 0.9) for _ in range(300))
    assert fmean(WholeTable(table).ever_shown(range(1, cells)) for table in tables) <= 0.05


def test_equal_cells_seldom_have_a_winner():
    rng = np.random.default_rng(1)
    assert fmean(WholeTable(draw_table(rng, [0.7, 0.7], 800)).ever_a_winner() for _ in range(300)) <= 0.07


def test_a_clear_field_is_settled_on_a_small_part_of_the_grid():
    standing = play(draw_table(np.random.default_rng(0), [0.3, 0.9, 0.5, 0.6], 500))
    assert standing.good_enough == (1,)
    assert standing.trials < 0.15 * standing.full_grid
    assert standing.left == 0


def test_a_hopeless_cell_is_dropped_after_the_fewest_questions():
    dropped = play(steady(1, 0)).dropped[1]
    assert dropped.questions == fewest_questions(2, 0.05) == 6
    assert dropped.by == 0
    assert dropped.behind == 1


def test_identical_cells_are_both_good_enough_and_neither_wins():
    standing = play(steady(1, 1, questions=200))
    assert standing.good_enough == (0, 1)
    assert len(standing.beaten) < len(standing.alive) + len(standing.dropped) - 1


def test_too_few_questions_leave_a_best_guess():
    standing = play(steady(0, 1, questions=5))
    assert standing.pick == 1
    assert not standing.confirmed
    assert standing.left == 0


def test_with_no_score_there_is_no_pick():
    assert Race("ab", ["q"]).standing().pick is None


def test_replicates_of_a_few_questions_show_nothing():
    assert not race_on(steady(1, 0, questions=5).repeat(50, axis=1)).standing().confirmed


def test_replicates_can_settle_what_one_pass_cannot():
    table = steady(1, 0, questions=20).repeat(2, axis=1)
    table[1, 0] = 1
    assert play(table).dropped[1].replicates == 2


def test_losing_its_wrong_answers_does_not_help_a_cell():
    table = draw_table(np.random.default_rng(0), [0.8, 0.6], 600)
    table[1][table[1] == 0] = np.nan
    assert 1 not in race_on(table).standing().good_enough


def test_a_cell_whose_service_is_down_is_neither_dropped_nor_picked():
    table = steady(0.7, np.nan)
    table[1, 0, 0] = 1
    standing = race_on(table).standing()
    assert standing.alive == (0, 1)
    assert not standing.confirmed


def test_a_new_cell_reopens_a_race_without_bringing_back_the_dropped():
    places = [*np.ndindex(2, 1, 30), (2, 0, 0)]
    assert race_on(steady(0.9, 0.1, 1), places).alive() == [0, 2]


def test_a_dropped_cell_comes_back_when_its_better_falls():
    table = steady(1, 0, 1, questions=24)
    table[0, 0, 8:] = 0
    table[2, 0, :8:2] = 0
    places = [place for place in np.ndindex(table.shape) if place[0] != 1 or place[2] < 8]
    assert race_on(table[:, :, :8]).standing().dropped[1].by == 0
    assert race_on(table, places).alive() == [2, 1]


@settings(max_examples=5)
@given(st.integers(0, 10_000))
def test_the_standing_depends_on_the_scores_and_not_on_when_they_came(seed):
    rng = np.random.default_rng(seed)
    table = draw_table(rng, [0.95, 0.7, 0.2], 25, 2, 0.5)
    table[rng.random(table.shape) < 0.03] = np.nan
    watched = race_on(table, [])
    for cell, replicate, question in rng.permutation(list(np.ndindex(table.shape))).tolist():
        score = table[cell, replicate, question]
        watched.record(cell, str(question), replicate + 1, None if np.isnan(score) else score)
        watched.alive()
    assert watched.standing() == race_on(table).standing()


@pytest.mark.parametrize("margin", [-0.1, 1, float("nan")])
def test_a_margin_out_of_range_is_refused(margin):
    with pytest.raises(ValueError, match="margin"):
        Race("ab", ["q"], margin=margin)


def test_a_cheap_cell_within_the_margin_is_picked_over_a_better_one():
    table = steady(0.9, 0.88, 0.3, questions=400)
    assert play(table).pick == 0
    race = play(table, costs=[10, 1, 0.5])
    assert (race.pick, race.decided, race.dropped[2].worse) == (1, True, True)


@pytest.mark.parametrize("costs", [[1, 1, 1], [1, 0.95, 1], [10, None, None]])
def test_costs_that_are_alike_or_unknown_change_nothing(costs):
    table = draw_table(np.random.default_rng(0), [0.8, 0.785, 0.56], 300)
    assert play(table, costs=costs) == play(table)


def test_a_cheaper_cell_that_is_surely_but_slightly_worse_is_still_picked():
    race = play(steady(0.9, 0.865, questions=600), costs=[10, 1])
    assert (race.pick, race.decided) == (1, True)


def test_a_cheaper_cell_that_is_still_in_doubt_is_not_dropped():
    race = play(steady(0.9, 0.85, questions=80), costs=[10, 1])
    assert (race.pick, race.confirmed, race.cheaper, race.decided, race.dropped) == (0, True, (1,), False, {})


def test_no_costs_can_lead_to_a_pick_outside_the_margin_often():
    rng = np.random.default_rng(3)
    tables = (draw_table(rng, [0.8, 0.7499], 500) for _ in range(300))
    assert fmean(WholeTable(table).ever_misled(0, [1]) for table in tables) <= 0.05


def test_a_difference_holds_where_a_race_stopped_on_its_largest_lead():
    rng = np.random.default_rng(0)
    found = []
    for gaps in rng.choice([-1.0, 0.0, 1.0], (200, 300)):
        stop = np.argmax(gaps.cumsum() / np.arange(1, 301) ** 0.5) + 1
        found.append(anytime_difference(gaps[:stop]))
    assert fmean(each.p_value <= 0.05 for each in found) <= 0.05
    assert fmean(each.low <= 0 <= each.high for each in found) >= 0.95
    assert anytime_difference(np.ones(10)).low > 0
