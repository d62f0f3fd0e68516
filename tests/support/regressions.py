"""Simulated pairs of runs, put through the baseline gate's rule."""

from statistics import fmean

import numpy as np
from scipy.special import betaincinv

from bakeoff.evals.analysis.stats import paired_difference
from bakeoff.evals.gates.regression import MAX_DROP, confirmed_worse, false_alarm_chance, too_far


def simulate(runs, questions, score, correlation, fall=0.0, replicates=3, seed=0):
    """The share of runs that fail, and the chance of a false alarm that was announced before each.

    Each question has a beta-distributed pass rate, and keeps its rank of difficulty when the score falls.
    """
    rng = np.random.default_rng(seed)
    ranks = rng.random((runs, questions, 1))

    def draw(mean):
        size = correlation and 1 / correlation - 1
        rates = betaincinv(mean * size, (1 - mean) * size, ranks) if correlation else mean
        return (rng.random((runs, questions, replicates)) < rates).astype(float).tolist()

    baselines = draw(score)
    changes = map(paired_difference, draw(score - fall), baselines)
    failed = fmean(too_far(each.mean, MAX_DROP) or confirmed_worse(each) for each in changes)
    return failed, np.array([false_alarm_chance(each, replicates, MAX_DROP) for each in baselines])
