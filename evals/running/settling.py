"""The way on from an undecided verdict: a race among the cells in contention, on unused questions."""

import math
from dataclasses import dataclass

import numpy as np

from bakeoff.evals.analysis.race import BETS
from bakeoff.evals.analysis.ranking import Means
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.analysis.stats import ALPHA
from bakeoff.evals.records.plan import MAX_TRIALS
from bakeoff.evals.records.plurals import counted
from bakeoff.evals.running.experiments import runnable
from bakeoff.evals.running.extending import Extension, Questions

# Enough for most ties. A large suite is not committed to all at once.
MOST_QUESTIONS = 1000


@dataclass(frozen=True)
class Settling:
    # None if there is no question to go on with.
    extension: Extension | None
    # Why it cannot be settled, or may not be. It is empty if there seem to be enough questions.
    doubt: str


def settling(
    results: Results, questions: Questions, margin: float, most_trials: int = MAX_TRIALS
) -> Settling:
    plan = runnable(results.experiment)
    room = most_trials // (plan.replicates * len(plan.cells())) - questions.used
    more = min(questions.unused, MOST_QUESTIONS, room)
    needed = questions_needed(results, margin)
    # The estimate is rough, and more digits would claim otherwise.
    takes = f" It may take about {counted(int(float(f'{needed:.2g}')), 'more question')}." if needed else ""
    if not questions.unused:
        return Settling(None, f"The suite is too small to settle it: every question has been used.{takes}")
    if more <= 0:
        return Settling(None, f"An experiment may hold {most_trials:,} trials. Run the best few cells anew.")
    short = needed is not None and needed > questions.unused
    doubt = f"The suite may be too small, with {questions.unused:,} unused.{takes}" if short else ""
    return Settling(Extension(limit=questions.used + more, race_margin=margin), doubt)


def questions_needed(results: Results, margin: float) -> int | None:
    """How many more a race would take, if the gaps so far held. None if they give no guide."""
    leader, *rivals = results.as_race(results.lead_score, margin).alive()
    means = Means(results.by_case(results.lead_score))
    if not rivals or not means.overall.keys() >= {leader, *rivals}:
        return None
    # About half of the race's stake is on bets near the best one.
    goal = math.log(2 * (len(results.cells) - 1) / ALPHA)
    needs = []
    for rival in rivals:
        gaps = means.gaps(leader, rival)
        # One imagined question each way, since a few questions overstate how alike two cells are.
        gains = (np.append(gaps, [-1, 1]) + margin) / (1 - margin)
        growth = float(np.log1p(np.multiply.outer(BETS, gains)).mean(axis=1).max())
        if growth <= 0:
            return None
        needs.append(math.ceil(goal / growth) - len(gaps))
    return max(1, *needs)
