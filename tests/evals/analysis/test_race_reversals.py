"""A race stops on its results, so a slice in which its leader loses needs more evidence than a grid's."""

import pytest

from bakeoff.evals.reporting.slices import reversals_in
from bakeoff.evals.reporting.verdict import decide
from support.deciding import Row, finished


@pytest.mark.parametrize(("race", "lost", "told"), [(False, 6, 1), (True, 6, 0), (True, 20, 1)])
def test_a_reversal_in_a_race_allows_for_its_stopping(grid, race, lost, told):
    rows = {"good": Row([0.0] * lost + [1.0] * 40), "poor": Row([1.0] * lost + [0.0] * 40)}
    results = finished(grid, rows, critical=lost, race=race)
    assert len(reversals_in(results, decide(results))) == told
