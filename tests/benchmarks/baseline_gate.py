"""How often the baseline gate catches a fall, and fails an unchanged agent. Exits 1 on a missed target.

    uv run python tests/benchmarks/baseline_gate.py

The targets are for 100 questions with 3 replicates: a 10-point fall is caught in at least 90% of runs, and an
unchanged agent fails in at most 7%. At every size, the mean announced chance is within 3 points of the true one.
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))
from support.regressions import simulate

RUNS = 1000


def main():
    print(
        "| Questions | Score | Correlation | Catches a 0.10 fall | Fails unchanged | Announced (middle 80%) |"
    )
    print("|---|---|---|---|---|---|")
    misses = 0
    for questions, score, correlation in product((12, 40, 100), (0.8, 0.6), (0.8, 0.5, 0)):
        caught, _ = simulate(RUNS, questions, score, correlation, fall=0.1)
        alarms, announced = simulate(RUNS, questions, score, correlation)
        missed = abs(announced.mean() - alarms) > 0.03 or (
            questions == 100 and (caught < 0.9 or alarms > 0.07)
        )
        misses += missed
        low, high = np.quantile(announced, [0.1, 0.9])
        print(
            f"| {questions} | {score} | {correlation} | {caught:.1%} | {alarms:.1%} "
            f"| {announced.mean():.1%} ({low:.0%} to {high:.0%}) |{' missed' * bool(missed)}"
        )
    return int(bool(misses))


if __name__ == "__main__":
    sys.exit(main())
