"""The test that a run's claims rest on: a grid's, a race's, or one on scores corrected by people's labels."""

from collections.abc import Sequence
from dataclasses import replace

from bakeoff.evals.analysis.race import Standing
from bakeoff.evals.analysis.ranking import Means, Paired, Ranking, as_good, despite_missing, level_at, rank
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.analysis.stats import Interval
from bakeoff.evals.records.cell import CellKey


class Evidence:
    def __init__(self, results: Results, score: str, margin: float) -> None:
        self._results = results
        self._score = score
        self._margin = margin
        self.corrected = score == "answer" and results.reviewed.ready
        # A slice of a random order is in random order too, so a race's test holds for it.
        self.race = None if results.experiment.race_margin is None else self._race_among(None)
        # A race chose when to stop, which counts as one more interim analysis for the labels' test.
        self.level = level_at(results.experiment.looks + bool(self.race)) / results.slices_among
        self._means = Means(results.by_question(score))
        self.plain = rank(self._means, margin, self.race.pick if self.race else None, self.level)
        if self.plain and self.race:
            self.plain = _as_raced(self.plain, self.race)
        self.ranking = rank(results.reviewed, margin, level=self.level) if self.corrected else self.plain
        if self.ranking and self.race and self.corrected:
            self.ranking = _confirmed(self.ranking, self.race)

    @property
    def intervals(self) -> dict[CellKey, Interval]:
        """Each cell's score, best first."""
        if not self.ranking:
            return {}
        order = [self.ranking.leader, *(each.rival for each in self.ranking.comparisons)]
        if self.corrected:
            return {cell: self._results.reviewed.cells[cell] for cell in order}
        scores = {summary.cell: summary.scores for summary in self._results.cells}
        return {cell: scores[cell][self._score] for cell in order}

    def confirmed_among(self, cells: Sequence[CellKey]) -> Sequence[CellKey]:
        """Which of these cells are confirmed to be within the margin of the best of them."""
        results = self._results
        # A cell with no score could be the best.
        if not self.ranking or not 1 < len(self.ranking.comparisons) + 1 == len(results.cells):
            return []
        if results.experiment.lacks_trials:
            return []
        if not self.race:
            return self._tested(cells)
        # A race's test makes no allowance for the number of slices.
        if results.slice:
            return []
        if len(cells) < 2:
            return cells
        raced = (self.race if len(cells) == len(results.cells) else self._race_among(cells)).good_enough
        return [cell for cell in self._tested(cells) if cell in raced] if self.corrected else raced

    def behind(self, cell: CellKey) -> float | None:
        """How far below the best cell this one could be: an upper confidence limit. None if any cell lacks a score."""
        paired: Paired = self._results.reviewed if self.corrected else self._means
        rivals = [other for other in paired.overall if other != cell]
        if not rivals or cell not in paired.overall or len(paired.overall) < len(self._results.cells):
            return None
        if self.race and not self.corrected:
            # A limit made for a fixed number of questions does not hold where a race stopped.
            return self._results.as_race(self._score, self._margin).behind(cell)
        return min(
            1.0, max(0.0, *(paired.largest_gap(each, cell, self.level / len(rivals)) for each in rivals))
        )

    def _tested(self, cells: Sequence[CellKey]) -> list[CellKey]:
        results = self._results
        if self.corrected:
            return as_good(cells, results.reviewed.within(self._margin, self.level), self.ranking)
        good = as_good(cells, self._means.within(self._margin, self.level), self.ranking)
        missing = {cell: results.missing_from(self._score, cell) for cell in cells} if good else {}
        return despite_missing(good, results.by_question(self._score), missing, self._margin, self.level)

    def _race_among(self, cells: Sequence[CellKey] | None) -> Standing[CellKey]:
        results = self._results
        race = results.race
        if race and cells is None and (self._score, self._margin) == (results.lead_score, race.margin):
            return race
        # Its test holds wherever the run stopped, so it can be read for another score or margin.
        return results.as_race(self._score, self._margin, cells).standing()


def _as_raced(ranking: Ranking, race: Standing[CellKey]) -> Ranking:
    """Replace a ranking's claims with the race's. A test made for a fixed number of questions does not hold there."""
    places = {cell: place for place, cell in enumerate([*race.alive, *race.dropped])}
    comparisons = [
        replace(
            each,
            beaten=each.rival in race.beaten,
            within_margin=each.rival in race.good_enough,
            more_questions=None,
        )
        for each in sorted(ranking.comparisons, key=lambda each: places[each.rival])
    ]
    return Ranking(ranking.leader, tuple(comparisons))


def _confirmed(ranking: Ranking, race: Standing[CellKey]) -> Ranking:
    """Keep the claims that both the labels and the race support, since the race went by the scorer alone."""
    comparisons = [
        replace(
            each,
            beaten=each.beaten and ranking.leader == race.pick and each.rival in race.beaten,
            within_margin=each.within_margin and each.rival in race.good_enough,
        )
        for each in ranking.comparisons
    ]
    return Ranking(ranking.leader, tuple(comparisons))
