"""A slice in the URL narrows every part of a page."""

from support.deciding import Row, finished, share
from support.pages import labelled, text_of


def test_results_points_out_a_reversal_and_narrows_to_it(tickets, open_page):
    app = open_page("results", experiment=tickets.experiment.id)
    assert "The order reverses for language=French" in text_of(app)
    narrowed = text_of(labelled(app.selectbox, "Questions").select("language=French").run())
    assert "only language=French: 14 of the 60 questions" in narrowed
    assert "parcel <b>13<" in narrowed
    assert "parcel <b>14<" not in narrowed


def test_the_trial_list_keeps_to_the_slice(tickets, open_page):
    link = {"experiment": tickets.experiment.id, "model": "m", "architecture": "big", "slice": "tag=urgent"}
    assert "big on m: 20 trials with tag=urgent" in text_of(open_page("results", **link))


def test_compare_keeps_to_the_slice(tickets, open_page):
    id = tickets.experiment.id
    text = text_of(open_page("compare", a=id, b=id, slice="language=French"))
    assert "on 14 shared questions" in text
    assert text.count("This is only language=French") == 1


def test_a_slice_of_another_suite_is_let_go(tickets, open_page):
    assert "This is only" not in text_of(
        open_page("results", experiment=tickets.experiment.id, slice="tag=gone")
    )


def test_compare_opens_on_the_two_best_cells(grid, open_page):
    results = grid.run(models=["openai:poor", "openai:good"], architectures=["chain", "react"])
    app = open_page("compare", a=results.experiment.id, b=results.experiment.id)
    assert [box.value[0] for box in app.selectbox if box.label.startswith("Cell")] == ["openai:good"] * 2


def test_the_page_and_the_terminal_compare_the_pick_before_cells_that_tie_with_it(grid, open_page, bakeoff):
    costs = {"a": 0.003, "b": 0.002, "cheap": 0.001}
    run = finished(grid, {name: Row(share(100, 100), cost) for name, cost in costs.items()}).experiment
    app = open_page("compare", a=run.id, b=run.id)
    assert "openai:cheap" in [box.value[0] for box in app.selectbox if box.label.startswith("Cell")]
    assert "A: chain on cheap" in bakeoff("compare", run.name).stdout


def test_compare_gives_no_verdict_on_a_cell_against_itself(grid, open_page):
    first, second = (grid.run(models=["openai:good"], architectures=["chain"]).experiment.id for _ in "ab")
    alone = text_of(open_page("compare", a=first, b=first))
    assert "A and B are the same cell" in alone
    assert "B minus A is" not in alone
    assert "B minus A is" in text_of(open_page("compare", a=first, b=second))


def test_compare_opens_two_experiments_on_the_cells_that_the_terminal_takes(grid, open_page, bakeoff):
    runs = {"a": {"poor": 20, "good": 50}, "b": {"top": 55, "worst": 10}, "c": {"other": 55, "poor": 30}}
    ids = {
        name: finished(grid, {model: Row(share(n, 60)) for model, n in rows.items()}, name).experiment.id
        for name, rows in runs.items()
    }
    for second, models in (("b", ("good", "top")), ("c", ("poor", "poor"))):
        app = open_page("compare", a=ids["a"], b=ids[second])
        chosen = [box.value[0] for box in app.selectbox if box.label.startswith("Cell")]
        assert chosen == [f"openai:{model}" for model in models]
        printed = bakeoff("compare", "a", second).stdout
        assert all(f"chain on {model}" in printed for model in models)
