"""Races on scores whose truth is known, and a suite whose scripted models have set rates of success."""

import re
import zlib

import numpy as np

from bakeoff.evals.analysis.race import Race
from bakeoff.evals.analysis.ranking import Means, as_good, despite_missing, level_at, rank
from support.island import write_files


def draw_table(rng, truths, questions, replicates=1, correlation=0.0):
    """Passes and fails by cell, replicate and question. The cells find unrelated questions hard."""
    shape = (len(truths), replicates, questions)
    usual = rng.random((len(truths), 1, questions))
    luck = np.where(rng.random(shape) < correlation**0.5, usual, rng.random(shape))
    return (luck < np.reshape(truths, (-1, 1, 1))).astype(float)


def grid_verdict(table, look=1, margin=0.05):
    """The cells that a finished grid shows to be good enough, and whether one beats all the others."""
    cells = {}
    missing = {}
    for cell, rows in enumerate(table):
        questions = enumerate(rows.T.tolist())
        cells[cell] = {str(place): [each for each in row if each == each] for place, row in questions}
        missing[cell] = list(map(str, np.nonzero(np.isnan(rows))[1]))
    level = level_at(look)
    means = Means(cells)
    ranking = rank(means, margin, level=level)
    good = as_good(sorted(cells, key=lambda cell: -means.overall[cell]), means.within(margin, level), ranking)
    return despite_missing(good, cells, missing, margin, level), ranking.clear


def play(table, margin=0.05, costs=None, step=1):
    """Each cell in contention takes the next `step` questions, those that are behind first.

    NaN is a missing score. `costs` has one for each cell, or one for each trial.
    """
    cells, replicates, questions = table.shape
    race = Race(range(cells), map(str, range(questions)), replicates, margin)
    taken = [0] * cells
    while len(alive := race.alive()) > 1:
        start = min(taken[cell] for cell in alive)
        if start == replicates * questions:
            break
        for cell in [cell for cell in alive if taken[cell] == start]:
            taken[cell] = min(start + step, replicates * questions)
            for place in range(start, taken[cell]):
                replicate, question = divmod(place, questions)
                score = table[cell, replicate, question]
                race.record(cell, str(question), replicate + 1, None if np.isnan(score) else score)
                if costs is not None:
                    cost = costs[cell, replicate, question] if isinstance(costs, np.ndarray) else costs[cell]
                    race.record_cost(cell, str(question), replicate + 1, cost)
    return race.standing()


class WholeTable(Race):
    """Every trial at once. What is shown stays shown, so no way of stopping or extending could show more."""

    def __init__(self, table, margin=0.05, looks=1):
        cells, replicates, questions = table.shape
        super().__init__(range(cells), map(str, range(questions)), replicates, margin, looks)
        self._scores = table
        self._depths[:] = questions
        self._stale[:] = True
        self._best_first = np.argsort(-np.nanmean(table, axis=(1, 2))).tolist()

    def ever_shown(self, cells):
        return any(self._covers_all(cell, self._best_first) for cell in cells)

    def ever_misled(self, best, outside):
        """Whatever the costs, a bad pick needs one of these bets against the best cell to be won."""
        others = [cell for cell in self._best_first if cell != best]
        return any(self._wins(cell, [best], outright=cell not in outside).all() for cell in others)

    def ever_a_winner(self):
        return any(self._beats_all(cell) for cell in self._best_first)

    def _beats_all(self, cell):
        rivals = [other for other in self._best_first if other != cell]
        return all(self._beats(cell, [rival]).all() for rival in rivals)


def write_suite(folder, questions):
    rows = "".join(f"q{n},What is the word for riddle {n}?,heron\n" for n in range(questions))
    files = {"questions.csv": f"id,question,answer\n{rows}", "corpus/riddles.md": "Riddles have words."}
    return write_files(folder, files | {"suite.toml": '[retrieval]\nretriever = "bm25"\n'})


def riddle_in(request):
    return int(re.search(r"riddle (\d+)", request.text)[1])


def by_rate(request):
    """The model `m70` is right on about 70% of riddles, always the same ones."""
    luck = zlib.crc32(str(riddle_in(request)).encode()) % 100
    return "It is heron." if luck < int(re.search(r"\d+", request.model)[0]) else "It is otter."
