"""A score that is in doubt is still in doubt after a trip through a CSV file."""

import pytest

from bakeoff.evals import api
from support.deciding import Row, finished, label, share

ROWS = {"good": Row(share(38, 40)), "poor": Row(share(20, 40))}


def through_csv(bakeoff, name):
    assert bakeoff("export", name, "-o", f"{name}.csv").returncode == 0
    assert bakeoff("import", f"{name}.csv", "--name", f"{name}2").returncode == 0
    return api.load(f"{name}2").verdict()


@pytest.mark.parametrize("labels", [8, 40])
def test_labels_that_contradict_the_scorer(grid, bakeoff, labels):
    finished(grid, ROWS, "it")
    label(grid.store, "it", labels, lambda item: False)
    assert through_csv(bakeoff, "it").pick is None


@pytest.mark.parametrize(
    ("topic", "cells"), [("own model of chain on openai:good", 1), ("references", 2), ("setup", 2)]
)
def test_a_doubt_keeps_its_cells(grid, bakeoff, topic, cells):
    experiment = finished(grid, ROWS, "it").experiment
    grid.store.update(experiment.id, provenance=experiment.provenance.changed(warnings={topic: "Why."}))
    first, again = through_csv(bakeoff, "it"), through_csv(bakeoff, "it2")
    assert first.pick is None
    assert sum(bool(first.doubts_of(cell)) for cell in first.cells) == cells
    assert again.doubts == first.doubts


def test_the_summary_says_which_cells_are_in_doubt(grid):
    experiment = finished(grid, ROWS, "it").experiment
    warnings = {"endpoint of openai:good": "Why."}
    grid.store.update(experiment.id, provenance=experiment.provenance.changed(warnings=warnings))
    doubts = api.load("it").summary.set_index("model")["doubts"].fillna("")
    assert doubts.to_dict() == {"openai:good": "Why.", "openai:poor": ""}
