import math
from dataclasses import astuple

import numpy as np
import pytest
from benchmarks import simulation
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

from bakeoff.evals.analysis.stats import (
    disagreement,
    holm,
    mean_interval,
    paired_difference,
    pass_k,
    sign_flip,
)

Z = stats.norm.ppf(0.975)

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)
replicates = st.lists(st.sampled_from([0.0, 1.0]) | st.floats(0, 1), min_size=1, max_size=4)
suites = st.lists(replicates, min_size=1, max_size=25)
paired_suites = st.lists(st.tuples(replicates, replicates), min_size=1, max_size=25)


def singles(scores):
    return [[score] for score in scores]


def discordant(wins, losses, ties=0):
    return singles([1] * wins + [0] * losses + [1] * ties), singles([0] * wins + [1] * losses + [1] * ties)


def test_each_question_counts_once_however_many_replicates_it_has():
    assert mean_interval([[1, 1, 1, 1], [], [0], [0.25, 0.75]]).mean == 0.5


@pytest.mark.parametrize(("passes", "questions"), [(20, 40), (30, 40), (80, 100)])
def test_one_replicate_gives_wilsons_interval(passes, questions):
    interval = mean_interval(singles([1] * passes + [0] * (questions - passes)))
    assert (interval.low, interval.high) == pytest.approx(
        tuple(stats.binomtest(passes, questions).proportion_ci(method="wilson"))
    )


def test_identical_replicates_add_nothing():
    once = mean_interval([[1]] * 14 + [[0]] * 6)
    assert astuple(mean_interval([[1] * 5] * 14 + [[0] * 5] * 6)) == pytest.approx(astuple(once))


def test_replicates_count_at_most_as_independent_trials():
    interval = mean_interval([[1, 0]] * 30)
    wilson = stats.binomtest(30, 60).proportion_ci(method="wilson")
    assert (interval.low, interval.high) == pytest.approx(tuple(wilson))


def test_five_perfect_questions_prove_little():
    assert astuple(mean_interval([[1, 1, 1]] * 5)) == pytest.approx((1, 0.05 ** (1 / 5), 1))


def test_a_failure_does_not_raise_the_lower_limit():
    perfect = [[1, 1, 1]] * 40
    assert mean_interval([[1, 1, 0], *perfect[1:]]).low < mean_interval(perfect).low


def test_exact_coverage_holds_between_the_simulated_scores():
    truths = np.arange(0.5, 0.951, 0.002)
    for n in range(5, 41):
        intervals = [mean_interval(singles([1] * k + [0] * (n - k))) for k in range(n + 1)]
        covers = [(each.low <= truths) & (truths <= each.high) for each in intervals]
        assert (stats.binom.pmf(np.arange(n + 1)[:, None], n, truths) * covers).sum(axis=0).min() >= 0.91


@seeded
@given(suites)
def test_interval_surrounds_the_mean_and_mirrors(cases):
    interval = mean_interval(cases)
    assert 0 <= interval.low <= interval.mean <= interval.high <= 1
    assert interval.low < interval.high
    assert all(type(value) is float for value in astuple(interval))
    if 1e-6 < interval.mean < 1 - 1e-6:
        mirrored = mean_interval([[1 - score for score in scores] for scores in cases])
        assert mirrored.low == pytest.approx(1 - interval.high, abs=1e-6)


@pytest.mark.parametrize(("wins", "losses"), [(5, 0), (6, 0), (9, 3), (10, 10), (15, 0), (25, 9), (380, 310)])
def test_yes_no_scores_give_the_exact_sign_test(wins, losses):
    difference = paired_difference(*discordant(wins, losses, ties=7))
    assert difference.mean == pytest.approx((wins - losses) / (wins + losses + 7))
    assert difference.p_value == pytest.approx(stats.binomtest(wins, wins + losses).pvalue)


@pytest.mark.parametrize(("questions", "steps", "tolerance"), [(9, 0, 1e-9), (16, 7, 1e-9), (16, 0, 1e-3)])
def test_sign_flip_agrees_with_scipy(questions, steps, tolerance):
    rng = np.random.default_rng(questions)
    a = rng.integers(1, steps + 1, questions) / steps if steps else rng.random(questions)
    b = np.full(questions, 0.5)
    expected = stats.permutation_test((a - b,), np.mean, permutation_type="samples", n_resamples=np.inf)
    assert paired_difference(singles(a), singles(b)).p_value == pytest.approx(expected.pvalue, abs=tolerance)


@pytest.mark.parametrize(("wins", "losses"), [(10_100, 9_900), (25_000, 25_000), (6_000, 4_000), (9_000, 0)])
def test_the_sign_test_is_exact_far_into_the_tail_of_a_large_suite(wins, losses):
    expected = stats.binomtest(wins, wins + losses).pvalue
    assert sign_flip(np.repeat([1.0, -1.0], [wins, losses])) == pytest.approx(expected, rel=1e-8, abs=1e-300)


@pytest.mark.parametrize("shift", [0, 0.05, 0.4, 2])
def test_counting_by_fft_agrees_with_counting_one_by_one(shift, monkeypatch):
    gaps = np.random.default_rng(0).uniform(-0.5, 0.5, 300) + shift
    expected = sign_flip(gaps)
    monkeypatch.setattr("bakeoff.evals.analysis.stats._SLOW", -1)
    assert sign_flip(gaps) == pytest.approx(expected, rel=1e-8, abs=0)


def test_many_fractional_scores_agree_with_the_t_test():
    a, b = np.random.default_rng(0).random((2, 1400, 3))
    expected = stats.ttest_rel(a.mean(axis=1), b.mean(axis=1))
    difference = paired_difference(a.tolist(), b.tolist())
    assert difference.p_value == pytest.approx(expected.pvalue, abs=0.02)
    assert (difference.low, difference.high) == pytest.approx(tuple(expected.confidence_interval()), abs=2e-3)


@pytest.mark.parametrize(("wins", "losses", "ties"), [(12, 2, 26), (8, 0, 32), (4, 5, 11)])
def test_yes_no_scores_give_tangos_interval(wins, losses, ties):
    n = wins + losses + ties

    def score(gap, z):
        linear = -wins - losses + (2 * n - wins + losses) * gap
        loss_rate = (math.sqrt(linear**2 + 8 * n * losses * gap * (1 - gap)) - linear) / (4 * n)
        return (wins - losses - n * gap) / math.sqrt(n * (2 * loss_rate + gap * (1 - gap))) - z

    difference = paired_difference(*discordant(wins, losses, ties))
    expected = [optimize.brentq(score, -0.99, 0.98, args=(z,)) for z in (Z, -Z)]
    assert [difference.low, difference.high] == pytest.approx(expected, abs=1e-7)


def test_identical_cells_still_leave_room():
    room = Z**2 / (10 + Z**2)
    assert astuple(paired_difference([[1]] * 10, [[1]] * 10)) == pytest.approx((0, -room, room, 1))


def test_five_wins_out_of_five_do_not_exclude_a_tie():
    assert astuple(paired_difference(*discordant(5, 0))) == (1, 0, 1, 0.0625)


def test_rounding_error_is_not_a_difference():
    difference = paired_difference([[0.1, 0.2]] * 30, [[0.3, 0.0]] * 30)
    assert (difference.mean, difference.p_value) == (0, 1)


def test_only_questions_both_have_are_compared():
    assert paired_difference([[1], [], [0], [1]], [[0], [1], [], [1]]).mean == 0.5


def test_fewer_replicates_do_not_win_by_hiding_rare_failures():
    assert paired_difference([[1]] * 10, [[1, 1, 1, 1, 0]] * 10).p_value > 0.05


@seeded
@given(paired_suites)
def test_difference_is_coherent_and_antisymmetric(pairs):
    a, b = zip(*pairs, strict=True)
    forward, back = paired_difference(a, b), paired_difference(b, a)
    assert -1 <= forward.low <= forward.mean <= forward.high <= 1
    assert forward.low < forward.high
    assert 0 < forward.p_value <= 1
    assert forward.p_value <= 0.05 or forward.low <= 0 <= forward.high
    assert astuple(back) == pytest.approx((-forward.mean, -forward.high, -forward.low, forward.p_value))
    assert all(type(value) is float for value in astuple(forward))


def test_pass_k_by_hand():
    assert pass_k([[1, 1, 0], [1, 1, 1], [1], [0.9, 1], []]) == pytest.approx(
        {1: (2 / 3 + 1 + 1 + 1 / 2) / 4, 2: (1 / 3 + 1 + 0) / 3, 3: (0 + 1) / 2}
    )


def test_disagreement_is_over_repeated_questions():
    assert disagreement([[1, 0], [1, 1], [0.5, 0.5], [0.5, 1], [1]]) == 0.5
    assert disagreement([[1], [0], []]) is None


def test_holm_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.6, 0.7]) == pytest.approx([0.12, 0.05, 0.12, 1, 1])
    assert holm([]) == []
    with pytest.raises(ValueError, match="from 0 to 1"):
        holm([math.nan])


@pytest.mark.parametrize("function", [mean_interval, pass_k, disagreement, lambda x: paired_difference(x, x)])
@pytest.mark.parametrize("cases", [[], [[]], [[1], [math.nan]], [[1.01]], [[-0.1]], [[None]]])
def test_bad_input_is_refused(function, cases):
    with pytest.raises(ValueError, match=r"No question has a score|must be from 0 to 1"):
        function(cases)


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        ([[1]], [[1], [0]], "a has 1 questions and b has 2"),
        ([[1], []], [[], [1]], "in both"),
        ([[1], [2]], [[1], []], "from 0 to 1"),
    ],
)
def test_bad_pairs_are_refused(a, b, message):
    with pytest.raises(ValueError, match=message):
        paired_difference(a, b)


@pytest.mark.parametrize("correlation", [0.0, 0.5, 1.0])
def test_simulated_coverage(correlation):
    assert simulation.mean_coverage(500, 0.9, 20, 3, correlation) >= 0.91
    assert simulation.difference_coverage(500, (0.8, 0.63), 20, 3, correlation) >= 0.91
