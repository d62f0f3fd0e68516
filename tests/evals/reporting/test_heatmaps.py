"""The pages, the HTML report and the Python API draw one heatmap and one set of step times."""

import pytest

from bakeoff.evals import api
from bakeoff.evals.reporting import grids
from bakeoff.evals.reporting.html import report_html
from bakeoff.evals.reporting.verdict import decide


@pytest.fixture
def results(grid):
    return grid.run(models=["openai:good", "openai:poor"], architectures=["chain", "closed_book"])


def test_the_report_holds_the_pages_figures_without_their_links(results):
    page = report_html(decide(results))
    unlinked = grids.score_grid(decide(results), "answer", linked=False)
    assert unlinked in page
    assert grids.step_bars(results) in page
    assert "href" not in unlinked
    assert grids.score_grid(decide(results), "answer").count("href") == 4


def test_the_apis_heatmap_has_each_cells_mean_in_its_place(results):
    means = {each.cell: each.scores["answer"].mean for each in results.cells}
    drawn = api.load(results.experiment.name).heatmap().data[1].z
    assert len(set(means.values())) > 1
    assert list(map(list, drawn)) == [
        [means[model, label] for label in results.architectures] for model in results.models
    ]


@pytest.mark.parametrize(
    ("value", "style"),
    [
        (0, "background:rgb(247,232,190);color:#111111"),
        (0.6, "background:rgb(112,178,184);color:#111111"),
        (1, "background:rgb(23,92,150);color:#ffffff"),
    ],
)
def test_colours_run_along_the_scale(value, style):
    assert grids.colours(value) == style
