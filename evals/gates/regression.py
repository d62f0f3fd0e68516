"""The rule by which a cell fails against a baseline, and how often chance alone would fail it."""

import math
from collections.abc import Sequence
from statistics import fmean, pvariance, variance

from scipy.special import ndtr, ndtri

from bakeoff.evals.analysis.stats import ALPHA, NOISE, Difference

MAX_DROP = 0.05
# A chance of failing an unchanged agent that counts as rare.
RARE = 0.05
MOST_REPLICATES = 100
# With fewer questions than this, the estimated chance can be out by ten points.
FEW_QUESTIONS = 30
# With one replicate, the share of the scores' variance that is taken to be chance.
_USUAL_NOISE = 0.5

# Each question's replicate scores.
Questions = Sequence[Sequence[float]]


def too_far(change: float, max_drop: float) -> bool:
    return -change > max_drop + NOISE


def confirmed_worse(change: Difference) -> bool:
    """Whether a fall is significant. Other cells are not allowed for, so they cannot change this one's result."""
    return change.mean < -NOISE and change.p_value <= ALPHA


def false_alarm_chance(baseline: Questions, replicates: int, max_drop: float, *, both: bool = False) -> float:
    """Roughly how often an unchanged agent would fail, judging by how much the baseline's replicates differ.

    With `both`, the baseline is taken to have been run with that many replicates too.
    """
    scores = [score for question in baseline for score in question]
    repeated = [variance(question) for question in baseline if len(question) > 1]
    noise = fmean(repeated) if repeated else _USUAL_NOISE * pvariance(scores)
    counts = [replicates if both else len(question) for question in baseline]
    spread = math.sqrt(noise * sum(1 / count + 1 / replicates for count in counts)) / len(baseline)
    if not spread:
        return 0.0
    # Means of right and wrong answers move in steps, and a fall must reach the next one.
    step = 1 / (len(baseline) * math.lcm(max(counts), replicates)) if {*scores} <= {0, 1} else NOISE
    far = (math.floor((max_drop + NOISE) / step) + 0.5) * step
    confirmed = -ndtri(ALPHA / 2) * spread + step / 2
    return float(ndtr(-min(far, confirmed) / spread))


def replicates_needed(baseline: Questions, max_drop: float) -> int | None:
    """How many replicates, in both runs, would make a false alarm rare. None if no allowed number would."""
    counts = range(1, MOST_REPLICATES + 1)
    return next((n for n in counts if false_alarm_chance(baseline, n, max_drop, both=True) <= RARE), None)
