"""The way on from an undecided verdict: a race among the cells in contention, on unused questions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bakeoff.evals.analysis.race import BETS, race_level
from bakeoff.evals.analysis.ranking import Means
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.jobs.experiments import runnable
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.plan import MAX_TRIALS
from bakeoff.evals.records.text import counted
from bakeoff.evals.reporting.wording import rough
from bakeoff.evals.service.extending import Extension, Questions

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
    more = max(0, min(questions.unused, MOST_QUESTIONS, room))
    looks = results.experiment.looks + 1
    alive = results.as_race(results.lead_score, margin, looks=looks).alive()
    # A race may have ended long before the last of its questions.
    unasked = questions.used - max(
        results.trials["case_id"].iloc[results.rows(cell)].nunique() for cell in alive
    )
    unused = questions.unused + unasked
    needed = _questions_needed(results, alive, margin, race_level(looks))
    takes = f" It may take about {counted(int(rough(needed)), 'more question')}." if needed else ""
    if not unused:
        return Settling(None, f"The suite is too small to settle it: every question has been used.{takes}")
    if not more and not unasked:
        return Settling(None, f"An experiment may hold {most_trials:,} trials. Run the best few cells anew.")
    short = needed is not None and needed > unused
    doubt = f"The suite may be too small, with {unused:,} unused.{takes}" if short else ""
    return Settling(Extension(limit=questions.used + more, race_margin=margin), doubt)


def _questions_needed(results: Results, alive: Sequence[CellKey], margin: float, level: float) -> int | None:
    """How many more a race would take, if the gaps so far held. None if they give no guide."""
    leader, *rivals = alive
    means = Means(results.by_question(results.lead_score))
    if not rivals or not means.overall.keys() >= {leader, *rivals}:
        return None
    # About half of the race's stake is on bets near the best one.
    goal = math.log(2 * (len(results.cells) - 1) / level)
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
