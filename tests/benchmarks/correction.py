"""Do corrected intervals hold people's score? correction.py ../evouna/answers.csv

The file has `case_id`, `model`, `question`, `reference`, `answer` and people's `label`. Questions are drawn with
replacement, so people's score on the whole file is the truth. It is seeded, and exits 1 on a missed target.
"""

import csv
import sys
from itertools import combinations, product
from pathlib import Path

import numpy as np
from scipy.special import ndtri

from bakeoff.evals.analysis.correction import Labelled, estimate, estimate_gap
from bakeoff.evals.scoring.rule_based.matching import match

DRAWS = 2000
QUESTIONS = 500
COVERAGE = 0.93
NARROWER = 0.15
random = np.random.default_rng(0)
missed = []


def read(path):
    """By system, people's label and the reference match's score for the questions that every system has."""
    systems = {}
    with Path(path).open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            passed = match(row["question"], tuple(row["reference"].split(" | ")), row["answer"]).correct
            systems.setdefault(row["model"], {})[row["case_id"]] = float(row["label"]), float(passed)
    shared = sorted(set.intersection(*map(set, systems.values())))
    return {name: np.array([rows[id] for id in shared]).T for name, rows in systems.items()}


def marked(labels, scores, count, skipping=0.0):
    """With `skipping`, that share of the wrong answers is left unlabelled, and guessed to be right."""
    marks = labels[:, :count]
    skipped = (marks == 0) & (random.random(marks.shape) < skipping)
    return Labelled(scores, marks + skipped, marks, marks + skipped)


def held(limits, truth):
    return np.mean((limits[0] <= truth) & (truth <= limits[1]))


def width(limits):
    return np.mean(np.clip(limits[1], -1, 1) - np.clip(limits[0], -1, 1))


def wilson(marks, z):
    share = marks.mean(-1)
    k = z**2 / marks.shape[-1]
    half = np.sqrt(k * share * (1 - share) + k**2 / 4)
    return (share + k / 2 - half) / (1 + k), (share + k / 2 + half) / (1 + k)


def report(setting, coverage, rest="", met=True):
    met = met and coverage >= COVERAGE
    print(f"{'met   ' if met else 'MISSED'} {setting:44} holds {coverage:6.1%}  {rest}")
    if not met:
        missed.append(setting)


def on_real_answers(systems, scorer, count, skipping=0.0):
    drawn = random.integers(len(next(iter(systems.values()))[0]), size=(DRAWS, QUESTIONS))
    setting = f"{scorer}, {count} marks{', skips' if skipping else ''}"
    cells = {}
    for name, (labels, matched) in systems.items():
        scores = matched[drawn] if scorer == "match" else random.integers(2, size=drawn.shape).astype(float)
        cell = cells[name] = marked(labels[drawn], scores, count, skipping)
        truth = labels.mean()
        found = estimate(cell)
        limits = np.clip(found.limits(), 0, 1)
        coverage = held(limits, truth)
        alone = labels[drawn[:, :count]]
        z = next(z for z in np.arange(1, 9, 0.01) if held(wilson(alone, z), truth) >= coverage)
        same, usual = (1 - width(limits) / width(wilson(alone, each)) for each in (z, ndtri(0.975)))
        report(
            f"{setting}: {name}",
            coverage,
            f"width {width(limits):.3f}, narrower by {same:4.0%} (same coverage), {usual:4.0%} (95% Wilson); "
            f"bias {found.mean.mean() - truth:+.3f}; uncorrected holds {held(wilson(scores, 1.96), truth):.0%}",
            same >= NARROWER or setting != "match, 60 marks",
        )
    for a, b in combinations(systems, 2):
        limits = estimate_gap(cells[a], cells[b]).limits()
        truth = systems[a][0].mean() - systems[b][0].mean()
        report(f"{setting}: {a} - {b}", held(limits, truth), f"width {width(limits):.3f}")


def on_simulated_answers():
    """Scores near 0 and 1, scorers that lean either way, and suites that are nearly all marked."""
    sizes = ((3, 100), (10, 100), (30, 200), (60, 200), (27, 30))
    for (count, questions), truth, (fails, passes) in product(
        sizes, (0.02, 0.5, 0.8, 0.95), ((0.02, 0.02), (0.15, 0.0), (0.0, 0.4), (0.5, 0.5))
    ):
        labels = random.random((2, DRAWS, questions)) < truth
        scores = labels ^ (random.random(labels.shape) < np.where(labels, fails, passes))
        a, b = (marked(labels[side] * 1.0, scores[side] * 1.0, count) for side in (0, 1))
        setting = f"{count} of {questions} at {truth}, errs {fails}/{passes}"
        report(setting, held(estimate(a).limits(), truth))
        report(f"{setting}: gap", held(estimate_gap(a, b).limits(), 0))


if __name__ == "__main__":
    systems = read(sys.argv[1])
    for scorer, count in product(("match", "noise"), (60, 10)):
        on_real_answers(systems, scorer, count)
    on_real_answers(systems, "match", 60, skipping=0.5)
    on_simulated_answers()
    print(f"{len(missed)} settings missed their target.")
    sys.exit(bool(missed))
