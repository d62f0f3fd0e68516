"""Corrected scores while people are still labelling."""

import numpy as np
import pytest

from bakeoff.evals.analysis.correction import (
    CHECKPOINTS,
    Labelled,
    checkpoint,
    corrected_difference,
    corrected_interval,
)
from support.labelling import draw_cells, ever_a_winner, labelled


def cell(scores, labels):
    return Labelled(np.array(scores, float), *[np.array(labels, float)] * 3)


@pytest.mark.parametrize("questions", [5, 10, 12, 60, 61, 5000])
def test_all_the_looks_together_spend_the_error_rate_once(questions):
    looks = {checkpoint(count, questions) for count in range(1, questions + 1)}
    assert sum(share for _, share in looks) == pytest.approx(1)


def test_equal_cells_seldom_get_a_winner_however_often_people_look():
    cells = draw_cells(np.random.default_rng(0), [0.7, 0.7], 200, 1000)
    assert ever_a_winner(*cells, 200).mean() <= 0.05


def test_a_winner_first_appears_only_at_a_checkpoint():
    labels, scores = draw_cells(np.random.default_rng(1), [0.85, 0.55], 100, 8)
    firsts = []
    for run in range(8):
        looks = (labelled(labels[:, run], scores[:, run], count) for count in range(1, 101))
        wins = (count for count, pair in enumerate(looks, 1) if corrected_difference(*pair).p_value <= 0.05)
        firsts.append(next(wins, None))
    assert any(firsts)
    assert set(firsts) <= {*CHECKPOINTS, None}


def test_ten_labels_that_agree_with_the_scorer_leave_its_score():
    found = corrected_interval(cell([1] * 82 + [0] * 18, [1] * 10))
    assert found.mean == pytest.approx(0.82, abs=0.01)


def test_one_disagreement_in_ten_moves_the_score_little():
    found = corrected_interval(cell([1] * 82 + [0] * 18, [1] * 9 + [0]))
    assert 0.77 < found.mean < 0.82


def test_labels_that_all_contradict_the_scorer_overturn_it():
    assert corrected_interval(cell([1] * 100, [0] * 12)).mean < 0.05
