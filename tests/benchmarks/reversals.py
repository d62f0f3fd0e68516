"""How often a reversal is pointed out where there is none, and found where there is one.

python tests/benchmarks/reversals.py [RUNS]
"""

import sys

import numpy as np
from scipy.special import expit

from bakeoff.evals.analysis.slices import reversals
from bakeoff.evals.records.slices import Slice

# Cells, questions, columns of five values, replicates, and the share of trials that are missing.
SETTINGS = [
    (2, 100, 1, 1, 0),
    (2, 400, 10, 1, 0),
    (2, 200, 4, 3, 0.1),
    (6, 200, 4, 3, 0.1),
    (24, 200, 2, 1, 0),
]
# The first cell's advantage in log-odds: on most questions, and in the first slice.
WORLDS = {"equal": (0, 0), "nearly equal": (0.1, 0.1), "ahead, level in one": (1, 0), "reversed": (1.5, -2.5)}


def rate(setting, world, runs, seed=0):
    """The share of runs in which any reversal is pointed out."""
    cells, questions, columns, replicates, missing = setting
    random = np.random.default_rng(seed)
    ids = np.array([f"q{number}" for number in range(questions)])
    told = 0
    for _ in range(runs):
        values = random.integers(5, size=(columns, questions))
        slices = {
            Slice(f"c{column}", str(value)): ids[values[column] == value].tolist()
            for column in range(columns)
            for value in range(5)
        }
        # Slices and questions differ in difficulty, and a cell's replicates of a question go together.
        odds = random.normal(size=5)[values[0]] / 2 + random.normal(size=questions)
        odds = odds + random.normal(size=(cells, questions))
        odds[0] += np.where(values[0] == 0, WORLDS[world][1], WORLDS[world][0])
        right = (random.random((cells, questions, replicates)) < expit(odds)[..., None]).astype(float)
        kept = random.binomial(replicates, 1 - missing, size=(cells, questions))
        scores = {
            ("m", str(cell)): {
                id: row[:count]
                for id, row, count in zip(
                    ids.tolist(), right[cell].tolist(), kept[cell].tolist(), strict=True
                )
                if count
            }
            for cell in range(cells)
        }
        means = {
            cell: sum(sum(row) / len(row) for row in own.values()) / len(own) for cell, own in scores.items()
        }
        told += bool(reversals(scores, max(means, key=means.get), slices))
    return told / runs


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 400
    print("cells, questions, slices, replicates, missing", *WORLDS, sep=" | ")
    for setting in SETTINGS:
        shown = (*setting[:2], 5 * setting[2], *setting[3:])
        print(shown, *(f"{rate(setting, world, runs):.1%}" for world in WORLDS), sep=" | ", flush=True)
