"""Check the race's guarantee and what it saves. Exits 1 on a missed target. See docs/benchmarks.md.

uv run python tests/benchmarks/race.py [picks] [settled] [cheapest] [cheap_picks] [winners] [savings] [replay]
"""

import csv
import re
import sys
from itertools import product
from pathlib import Path
from statistics import fmean

import numpy as np
from harness import finish, scratch
from simulation import draw

from bakeoff.evals import api
from support.racing import WholeTable, draw_table, grid_verdict, play
from support.server import Server

EVOUNA = Path(__file__).parents[3] / "shared" / "data" / "evouna" / "answers.csv"
# The runs of each setting, by its cells. The fewer the cells, the nearer the error comes to its bound.
CELLS = {2: 2000, 3: 1000, 6: 500, 12: 300, 24: 200}
# The questions of a grid that is later settled.
GRID = 100
BEST = 0.8
OUTSIDE = BEST - 0.0501
FIELDS = {
    "all others just outside": lambda cells: [BEST] + [OUTSIDE] * (cells - 1),
    "half tied, half just outside": lambda cells: [BEST] * (cells // 2) + [OUTSIDE] * (cells - cells // 2),
    "near-ties over 0.08": lambda cells: np.linspace(BEST, BEST - 0.08, cells).tolist(),
}


def nothing(rng, table):
    return np.zeros(table.shape, bool)


def at_random(rng, table):
    return rng.random(table.shape) < 0.03


def outage(rng, table):
    """The best cell loses twenty questions in a row."""
    lost = nothing(rng, table)
    start = rng.integers(100)
    lost[0, :, start : start + 20] = True
    return lost


def flattering(rng, table):
    """Every other cell loses a third of its wrong answers. Leaving those out would put it ahead."""
    lost = (table == 0) & (rng.random(table.shape) < 1 / 3)
    lost[0] = False
    return lost


# Questions, replicates, their correlation, and which trials go missing.
CONDITIONS = {
    "1 replicate": (1000, 1, 0.0, nothing),
    "3 replicates, correlation 0.3": (300, 3, 0.3, nothing),
    "3 replicates, correlation 0.9": (300, 3, 0.9, nothing),
    "3% missing": (1000, 1, 0.0, at_random),
    "an outage": (1000, 1, 0.0, outage),
    "wrong answers missing": (1000, 1, 0.0, flattering),
}


def raced(table, outside):
    return WholeTable(table).ever_shown(outside)


def grid_then_raced(table, outside):
    good, _ = grid_verdict(table[:, :, :GRID])
    return bool(set(good) & set(outside)) or WholeTable(table, looks=2).ever_shown(outside)


def picks(shows=raced, share=1.0):
    print(f"Runs in which a cell outside the margin could ever be shown, with {list(CELLS)} cells")
    rates = []
    for field, condition in product(FIELDS, CONDITIONS):
        row = [
            bad_picks(shows, int(share * runs), FIELDS[field](cells), *CONDITIONS[condition])
            for cells, runs in CELLS.items()
        ]
        print(f"| {field} | {condition} | {' | '.join(f'{rate:.1%}' for rate in row)} |", flush=True)
        rates += row
    return {
        f"{shows.__name__}: a bad pick in at most 5% of runs, in {len(rates)} settings": max(rates) <= 0.05
    }


def settled():
    """The verdict of a plain grid, and then of Settle it. It is slower, so it has half the runs."""
    return picks(grid_then_raced, 0.5)


def bad_picks(shows, runs, truths, questions, replicates, correlation, lose):
    rng = np.random.default_rng([1, len(truths), replicates])
    outside = [cell for cell, truth in enumerate(truths) if truth < BEST - 0.05]
    bad = 0
    for _ in range(runs):
        table = draw_table(rng, truths, questions, replicates, correlation)
        table[lose(rng, table)] = np.nan
        bad += shows(table, outside)
    return bad / runs


def cheapest(runs=100):
    """A dear model at 0.80, a cheap one at 0.785 and a poor one at 0.56, whose costs vary from trial to trial."""
    print("Correlation | the cheap model is picked | ignoring cost | share of the grid used | ignoring cost")
    targets = {}
    for correlation in (1.0, 0.7, 0.5, 0.0):
        rng = np.random.default_rng([4, int(10 * correlation)])
        by_cost = []
        by_score = []
        for _ in range(runs):
            table = np.swapaxes(draw(rng, [0.8, 0.785, 0.56], 3000, 1, correlation, shared=True), 1, 2)
            costs = np.reshape([10, 1, 0.5], (3, 1, 1)) * rng.lognormal(0, 0.5, table.shape)
            by_cost.append(play(table, costs=costs, step=10))
            by_score.append(play(table, step=10))
        cheap = [fmean(each.confirmed and each.pick == 1 for each in found) for found in (by_cost, by_score)]
        used = [fmean(each.trials / each.full_grid for each in found) for found in (by_cost, by_score)]
        print(f"| {correlation:g} | {' | '.join(f'{share:.0%}' for share in cheap + used)} |", flush=True)
        targets[f"the cheap model in at least 90% of runs, at correlation {correlation:g}"] = cheap[0] >= 0.9
    return targets


def cheap_picks():
    """An upper bound that holds for any costs: the runs in which any bet that a bad pick needs is ever won."""
    print(f"Runs in which costs could ever lead to a pick outside the margin, with {list(CELLS)} cells")
    rates = []
    for field, condition in product(FIELDS, ("1 replicate", "3 replicates, correlation 0.3", "an outage")):
        row = [
            bad_picks(misled, runs, FIELDS[field](cells), *CONDITIONS[condition])
            for cells, runs in CELLS.items()
        ]
        print(f"| {field} | {condition} | {' | '.join(f'{rate:.1%}' for rate in row)} |", flush=True)
        rates += row
    return {f"by cost: a bad pick in at most 5% of runs, in {len(rates)} settings": max(rates) <= 0.05}


def misled(table, outside):
    return WholeTable(table).ever_misled(0, outside)


def extended_five_times(table):
    """The questions double each time."""
    return any(grid_winner(table[:, :, : table.shape[2] >> (6 - look)], look) for look in range(1, 7))


def grid_winner(table, look):
    means = table.mean(axis=1)
    second, first = means[np.argsort(means.sum(axis=1))[-2:]]
    # A lead of under one standard error never wins, and most runs are spared the whole test.
    return (first - second).sum() > np.linalg.norm(first - second) and grid_verdict(table, look)[1]


WAYS = {
    "a race": lambda table: WholeTable(table).ever_a_winner(),
    "a grid, extended five times": extended_five_times,
    "a grid, then Settle it": lambda table: (
        grid_winner(table[:, :, :GRID], 1) or WholeTable(table, looks=2).ever_a_winner()
    ),
}


def winners():
    print(f"Runs in which one of {list(CELLS)} equal cells is ever the winner")
    rates = []
    for way, (questions, replicates, correlation) in product(WAYS, ((1600, 1, 0.0), (320, 3, 0.7))):
        row = []
        for cells, runs in CELLS.items():
            rng = np.random.default_rng([2, cells, replicates])
            tables = (draw_table(rng, [0.7] * cells, questions, replicates, correlation) for _ in range(runs))
            row.append(fmean(map(WAYS[way], tables)))
        print(
            f"| {way} | {questions} × {replicates} | {' | '.join(f'{rate:.1%}' for rate in row)} |",
            flush=True,
        )
        rates += row
    return {"a winner among equal cells in at most 7% of runs": max(rates) <= 0.07}


def savings(runs=20):
    print(
        "Share of the grid used (and of picks shown) by 12 cells from 0.30 to 0.85, at 68, 200 and 500 questions"
    )
    truths = np.linspace(0.3, 0.85, 12)
    targets = {}
    for replicates, correlation in product((1, 3), (1.0, 0.5, 0.0)):
        row = []
        for questions, most in ((68, None), (200, 0.35), (500, 0.16)):
            rng = np.random.default_rng([3, questions, replicates])
            drawn = (draw(rng, truths, questions, replicates, correlation, shared=True) for _ in range(runs))
            found = [play(np.swapaxes(cells, 1, 2)) for cells in drawn]
            used = fmean(each.trials / each.full_grid for each in found)
            row.append(f"{used:.1%} ({fmean(each.confirmed for each in found):.0%})")
            if most:
                setting = f"{questions} questions × {replicates}, correlation {correlation:g}"
                targets[f"at most {most:.0%} of {setting}"] = used <= most
        print(f"| {replicates} | {correlation:g} | {' | '.join(row)} |", flush=True)
    return targets


def replay(runs=5):
    """People's marks of five real systems, served over HTTP to the real scheduler at concurrency 8."""
    marks = {}
    with EVOUNA.open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            marks.setdefault(row["model"], {})[row["case_id"]] = int(row["label"])
    ids = list(marks["gpt4"])

    def marked(request):
        return "heron" if marks[request.model][re.search(r"Item (q\d+)", request.text)[1]] else "otter"

    server = Server(marked)
    shares = []
    with scratch(server.url) as folder:
        rows = "".join(f"{id},Item {id}?,heron\n" for id in ids)
        (folder / "questions.csv").write_text(f"id,question,answer\n{rows}")
        models = [f"openai:{name}" for name in marks]
        for seed in range(runs):
            settings = {"race": True, "limit": 1000, "replicates": 1, "concurrency": 8, "seed": seed}
            race = api.run("questions.csv", models, ["closed_book"], **settings).race
            shares.append(race.trials / race.full_grid)
            print(
                f"Seed {seed}: {race.trials} trials, {shares[-1]:.1%}, {race.pick[0]}, confirmed: {race.confirmed}",
                flush=True,
            )
    server.close()
    return {f"the replay uses at most 22% at 1,000 questions: {fmean(shares):.1%}": fmean(shares) <= 0.22}


if __name__ == "__main__":
    sections = {
        section.__name__: section
        for section in (picks, settled, cheapest, cheap_picks, winners, savings, replay)
    }
    finish({target: met for name in sys.argv[1:] or sections for target, met in sections[name]().items()})
