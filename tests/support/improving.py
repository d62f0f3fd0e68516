"""Improvements on simulated scores, through the same split, race, budget and comparison as real ones."""

import numpy as np

from bakeoff.evals.analysis.race import Race
from bakeoff.evals.jobs.improving import method
from bakeoff.evals.records.improvement import CANDIDATES, MAX_TRIALS
from bakeoff.evals.records.suite import Case


def simulate(seed, gain, *, shared=0.0, base=0.5, questions=150):
    """One of the candidates is right `gain` more often than the others and the original.

    On a `shared` part of the questions all texts have the same luck, as when a question is easy or hard.
    Returns whether the race picked that candidate, the comparison, and the trials used.
    """
    random = np.random.default_rng(seed)
    good = int(random.integers(CANDIDATES))
    # The last row is the original's.
    luck = random.random((CANDIDATES + 1, questions))
    luck = np.where(random.random(questions) < shared, luck[-1], luck)
    right = luck < base + gain * (np.arange(CANDIDATES + 1) == good)[:, None]

    def scores(row, ids):
        return {id: [float(right[row, int(id)])] for id in ids}

    practice, held_out = method.split([Case(id=str(n), question=str(n)) for n in range(questions)], seed)
    raced = practice[: method.race_budget(MAX_TRIALS, len(held_out)) // CANDIDATES]
    race = Race(range(CANDIDATES), raced)
    seen = {row: {} for row in range(CANDIDATES)}
    for id in raced:
        alive = race.alive()
        for row in alive if len(alive) > 1 else ():
            seen[row] |= scores(row, [id])
            race.record(row, id, 1, seen[row][id][0])
    best = method.best_of(seen, raced)
    trials = sum(map(len, seen.values()))
    compared = held_out[: method.held_out_size(MAX_TRIALS - trials, len(held_out), 1)[0]]
    comparison = method.compare(scores(-1, compared), scores(best, compared), compared)
    return best == good, comparison, trials + 2 * len(compared)
