import math
import time

import numpy as np
import pytest
from benchmarks import simulation
from hypothesis import given, settings
from hypothesis import strategies as st

from bakeoff.evals.analysis.ranking import Comparison, Ranking, rank

A, B, C = ("m", "a"), ("m", "b"), ("m", "c")


def passing(passes, questions):
    return {f"q{index}": [float(index < passes)] for index in range(questions)}


def test_nothing_to_rank():
    assert rank({}) is None
    assert rank({A: {}, B: {"q0": []}}) is None


def test_a_lone_cell_leads_but_is_not_a_clear_winner():
    ranking = rank({A: {"q0": []}, B: passing(5, 5)})
    assert ranking == Ranking(B, ())
    assert not ranking.clear


def test_five_questions_never_settle_it_and_six_can():
    (five,) = rank({A: passing(5, 5), B: passing(0, 5)}).comparisons
    assert (five.adjusted_p, five.beaten, five.more_questions) == (2 / 32, False, 1)
    six = rank({A: passing(6, 6), B: passing(0, 6)})
    assert six.clear
    assert six.comparisons[0].more_questions is None


def test_the_correction_counts_every_pair():
    ranking = rank({C: passing(10, 20), B: passing(15, 20), A: passing(20, 20)})
    assert ranking.leader == A
    assert [(each.rival, each.adjusted_p, each.beaten) for each in ranking.comparisons] == [
        (B, 2 * 2 / 2**5, False),
        (C, 3 * 2 / 2**10, True),
    ]
    assert not ranking.clear


def test_a_rival_that_shares_no_question_is_not_compared():
    ranking = rank({A: passing(5, 5), B: {"other": [0]}})
    assert ranking.comparisons == (Comparison(B, 0, None, 1.0, False, False, None),)


def test_a_rival_ahead_on_the_shared_questions_is_not_beaten():
    easy = {f"easy{index}": [1] for index in range(100)}
    ranking = rank({A: passing(0, 20) | easy, B: passing(12, 20)})
    (comparison,) = ranking.comparisons
    assert (ranking.leader, comparison.questions) == (A, 20)
    assert comparison.adjusted_p < 0.05
    assert (comparison.beaten, comparison.more_questions) == (False, None)


def test_a_tie_goes_to_the_cell_with_more_questions_then_by_name():
    assert rank({A: passing(1, 1), B: passing(9, 9)}).leader == B
    assert rank({B: passing(9, 9), A: passing(9, 9)}).leader == A


@pytest.mark.parametrize(
    ("cells", "questions", "shown"), [(2, 5, False), (2, 72, False), (2, 73, True), (12, 73, False)]
)
def test_within_margin_takes_evidence(cells, questions, shown):
    # Identical answers leave z² / (n + z²) of room, which falls below 0.05 at 73 questions.
    ranking = rank({("m", str(index)): passing(3, questions) for index in range(cells)})
    assert {(each.within_margin, each.more_questions) for each in ranking.comparisons} == {(shown, None)}


def test_a_rival_can_be_both_beaten_and_within_the_margin():
    (comparison,) = rank({A: passing(900, 1000), B: passing(880, 1000)}).comparisons
    assert comparison.beaten and comparison.within_margin


@pytest.mark.parametrize("margin", [-0.1, 5, math.nan])
def test_a_bad_margin_is_refused(margin):
    with pytest.raises(ValueError, match="margin"):
        rank({}, margin)


def test_more_questions_gives_about_80_percent_power():
    gaps = np.array([1] * 5 + [-1] * 2 + [0] * 13)

    def compare(gaps):
        return simulation.ranked([[[float(gap == sign)] for gap in gaps] for sign in (1, -1)])

    total = len(gaps) + compare(gaps).comparisons[0].more_questions
    rng = np.random.default_rng(0)
    assert 0.74 <= np.mean([compare(rng.choice(gaps, total)).clear for _ in range(400)]) <= 0.88


scores = st.dictionaries(st.sampled_from("abcdefghij"), st.lists(st.sampled_from([0, 0.3, 1]), max_size=3))


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.dictionaries(st.sampled_from([A, B, C]), scores))
def test_order_does_not_matter_and_adjusting_never_helps(cells):
    ranking = rank(cells)
    assert ranking == rank({cell: dict(reversed(cells[cell].items())) for cell in reversed(cells)})
    for each in ranking.comparisons if ranking else ():
        assert each.difference is None or each.adjusted_p >= each.difference.p_value


def test_simulated_false_winners_and_power():
    assert simulation.false_winners(600, 2, 0.7, 20, 3, 0.3) <= 0.05
    assert simulation.false_winners(150, 12, 0.7, 20, 3, 0.3) <= 0.05
    assert simulation.power(400, 0.0, True) >= 0.7


def test_a_large_grid_is_quick():
    cells = simulation.as_grid(simulation.draw(np.random.default_rng(0), [0.6] * 24, 1400, 3, 0.0))
    start = time.thread_time()  # CPU time, so that a busy machine does not fail the test.
    rank(cells)
    assert time.thread_time() - start < 0.5
