"""Can labelling until there is a winner make one? Exits 1 on a missed target. See docs/statistics.md."""

from itertools import product

import numpy as np
from harness import finish

from bakeoff.evals.analysis.correction import CHECKPOINTS, estimate, estimate_gap
from bakeoff.evals.analysis.stats import ALPHA
from support.labelling import draw_cells, ever_a_winner, labelled

RUNS = 2000
rng = np.random.default_rng(0)


def false_winners():
    rates = []
    for questions, truth, accuracy in product((30, 200, 500), (0.5, 0.8, 0.95), (0.5, 0.85, 0.98)):
        cells = draw_cells(rng, [truth, truth], questions, RUNS, accuracy)
        rates.append(ever_a_winner(*cells, questions).mean())
    print(f"Equal cells get a winner in {np.mean(rates):.1%} of runs, and at worst in {max(rates):.1%}")
    return {f"a false winner in at most 5% of runs, in {len(rates)} settings": max(rates) <= 0.05}


def with_sixty_labelled():
    covered = []
    wider = []
    for questions, truth, gap, accuracy in product((200, 500), (0.5, 0.8, 0.95), (0, 0.1), (0.5, 0.85, 0.98)):
        a, b = labelled(*draw_cells(rng, [truth, truth - gap], questions, RUNS, accuracy), 60)
        difference = estimate_gap(a, b)
        limits = difference.limits(ALPHA * CHECKPOINTS[60])
        for (low, high), true in ((estimate(a).limits(), truth), (limits, gap)):
            covered.append(np.mean((low <= true) & (true <= high)))
        wider.append(np.ptp(limits, axis=0).mean() / np.ptp(difference.limits(), axis=0).mean() - 1)
    print(f"Intervals cover at least {min(covered):.1%}. A difference's is at most {max(wider):.1%} wider.")
    return {
        "coverage of at least 93%": min(covered) >= 0.93,
        "at most a quarter wider than for a single look": max(wider) <= 0.25,
    }


def power():
    cells = draw_cells(rng, [0.8, 0.6], 200, RUNS)
    found = ", ".join(f"{ever_a_winner(*cells, most).mean():.0%} by {most}" for most in (30, 60, 100, 200))
    print(f"0.80 beats 0.60 in {found} labelled questions")


if __name__ == "__main__":
    power()
    finish(false_winners() | with_sixty_labelled())
