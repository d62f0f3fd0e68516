import time
from itertools import product

import numpy as np
import pytest
from benchmarks import simulation
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from bakeoff.evals.analysis.effects import Effect, effects
from bakeoff.evals.analysis.stats import paired_difference


def constant(scores, questions, architectures):
    return simulation.as_grid([[[score]] * questions for score in scores], architectures)


def test_an_architecture_that_helps_every_model_alike():
    assert effects(constant([1, 0.5, 1, 0.5], 6, 2)) == (
        Effect("architecture", 0.5, 2 / 2**6, 6, {"a0": 1, "a1": 0.5}),
        Effect("model", 0, 1, 6, {"m0": 0.75, "m1": 0.75}),
        Effect("interaction", 0, 1, 6, {}),
    )


def test_an_architecture_that_helps_one_model_and_hurts_another():
    architecture, model, interaction = effects(constant([1, 0.5, 0, 0, 0.5, 1], 8, 3))
    assert (architecture.p_value, model.p_value) == (1, 1)
    assert interaction == Effect("interaction", 2, 2 / 2**8, 8, {})


def test_a_factor_with_one_level_is_left_out():
    assert [each.factor for each in effects(constant([1, 0], 3, 2))] == ["architecture"]
    assert [each.factor for each in effects(constant([1, 0], 3, 1))] == ["model"]
    assert effects(constant([1], 3, 1)) == ()


def test_a_grid_with_a_hole_or_no_shared_question_has_no_effects():
    assert effects({}) == ()
    assert effects(constant([1, 0, 1], 3, 2)) == ()
    assert effects({("m", "a"): {"q0": [1], "q1": []}, ("m", "b"): {"q1": [1]}}) == ()


def test_only_questions_every_cell_has_count():
    (effect,) = effects({("m", "a"): {"q0": [1], "q1": [0]}, ("m", "b"): {"q0": [0, 1]}})
    assert (effect.questions, effect.means) == (1, {"a": 1, "b": 0.5})


def test_a_bad_score_is_refused():
    with pytest.raises(ValueError, match="from 0 to 1"):
        effects(constant([1, 2], 3, 2))


@pytest.mark.parametrize("replicates", [3, (1, 5)])
def test_two_cells_give_the_paired_test(replicates):
    cells = simulation.draw(np.random.default_rng(0), (0.8, 0.6), 40, replicates, 0.3)
    (effect,) = effects(simulation.as_grid(cells))
    assert effect.p_value == pytest.approx(paired_difference(*cells).p_value)


def test_three_levels_match_brute_force():
    table = np.random.default_rng(0).integers(4, size=(9, 3)) / 3
    spreads = [np.var(np.array(signs) @ table) for signs in product((1, -1), repeat=9)]
    (effect,) = effects(simulation.as_grid(table.T[:, :, None].tolist()))
    assert effect.p_value == np.mean(np.array(spreads) >= spreads[0] - 1e-9)


def test_a_large_suite_agrees_with_a_blocked_anova():
    table = np.random.default_rng(1).random((300, 4))
    residuals = table - table.mean(axis=0) - table.mean(axis=1, keepdims=True) + table.mean()
    ratio = 300 * table.mean(axis=0).var(ddof=1) / (np.square(residuals).sum() / (299 * 3))
    (effect,) = effects(simulation.as_grid(table.T[:, :, None].tolist()))
    assert effect.p_value == pytest.approx(stats.f.sf(ratio, 3, 299 * 3), abs=0.03)


@settings(derandomize=True, deadline=None, database=None, max_examples=30)
@given(st.integers(2, 3), st.integers(2, 3), st.integers(1, 20), st.integers(0, 99))
def test_swapping_the_factors_swaps_the_effects(models, architectures, questions, seed):
    drawn = simulation.draw(np.random.default_rng(seed), [0.7] * models * architectures, questions, 2, 0.3)
    cells = simulation.as_grid(drawn, architectures)
    model, architecture, interaction = effects({(b, a): scores for (a, b), scores in cells.items()})
    for found, swapped in zip(effects(cells), (architecture, model, interaction), strict=True):
        assert (found.size, found.p_value) == pytest.approx((swapped.size, swapped.p_value))
        assert 0 < found.p_value <= 1


def test_simulation_finds_the_real_effect_and_not_the_others():
    rates = simulation.effect_rates(200, [[0.95] * 3, [0.6] * 3], 12, 3, 0.3)
    assert rates["model"] > 0.9
    assert max(rates["architecture"], rates["interaction"]) < 0.09  # 5% plus the error of 200 runs.


def test_a_large_grid_is_quick():
    cells = simulation.as_grid(simulation.draw(np.random.default_rng(0), [0.6] * 24, 1400, 3, 0.0), 4)
    start = time.thread_time()  # CPU time, so that a busy machine does not fail the test.
    effects(cells)
    assert time.thread_time() - start < 0.5
