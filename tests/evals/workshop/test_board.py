"""The board names a winner on the same terms as a verdict, though the room watches it fill."""

import re

import pytest

from bakeoff.evals.analysis.ranking import rank
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.scoring.answer import MatchedAnswer
from bakeoff.evals.workshop.board import Pool, pool
from support.deciding import Row, finished, share


def standings(group):
    return [row["Standing"] for row in group.rows("")]


def test_a_cell_with_many_missing_scores_does_not_win(grid):
    results = finished(grid, {"good": Row([1.0] * 30 + [None] * 10), "poor": Row(share(0, 40))})
    assert standings(*pool(grid.store, [results])) == ["leads", "in doubt"]


def test_a_cell_whose_trials_came_from_two_endpoints_does_not_win(grid):
    experiment = finished(grid, {"good": Row(share(40, 40)), "poor": Row(share(0, 40))}).experiment
    assert standings(*pool(grid.store, [Results(grid.store, experiment)])) == ["wins", "behind"]
    mixed = experiment.provenance.changed(warnings={"endpoint of openai:good": "It changed."})
    grid.store.update(experiment.id, provenance=mixed)
    (group,) = pool(grid.store, [Results(grid.store, grid.store.get(experiment.id))])
    assert standings(group) == ["leads", "in doubt"]


def test_a_lead_that_only_a_single_look_could_confirm_does_not_win():
    cells = {("m", name): {f"q{n}": [value] for n in range(6)} for name, value in (("a", 1), ("b", 0))}
    assert rank(cells).clear
    assert standings(Pool("", {}, {"answer": cells}, {cell: {"Ada"} for cell in cells}))[0] == "leads"


def test_copies_of_one_question_make_no_winner(grid, server, tmp_path):
    path = tmp_path / "copies.csv"
    path.write_text("id,question,answer\n" + "".join(f"q{n},How many ride?,140\n" for n in range(20)))
    server.script = lambda request: "140" if request.model == "good" else "7"
    results = grid.run(suite=str(path), models=["openai:good", "openai:poor"], architectures=["closed_book"])
    (group,) = pool(grid.store, [results])
    assert [(row["Questions"], row["Trials"]) for row in group.rows("")] == [(1, 20)] * 2
    assert standings(group) == ["leads", "too close to call"]


def changed(grid, results, **changes):
    experiment = results.experiment
    grid.store.update(experiment.id, provenance=experiment.provenance.changed(**changes))
    return Results(grid.store, grid.store.get(experiment.id))


def test_nothing_wins_on_misread_references(grid):
    results = finished(grid, {"good": Row(share(40, 40)), "poor": Row(share(0, 40))})
    misread = changed(grid, results, warnings={"references": "Misread."})
    assert standings(*pool(grid.store, [misread])) == ["in doubt"] * 2


def test_a_cell_cut_off_in_its_own_run_is_not_behind_another_runs(grid):
    good, cut = (finished(grid, {name: Row(share(n, 40))}) for name, n in (("good", 36), ("poor", 2)))
    assert standings(*pool(grid.store, [good, cut])) == ["wins", "behind"]
    cut = changed(grid, cut, cut_off={"chain on openai:poor": 38})
    assert standings(*pool(grid.store, [good, cut])) == ["leads", "in doubt"]


def test_runs_scored_by_two_versions_of_a_scorer_are_not_pooled(grid, monkeypatch):
    new = finished(grid, {"good": Row(share(40, 40))})
    monkeypatch.setattr(MatchedAnswer, "version", 1)
    old = finished(grid, {"poor": Row(share(0, 40))})
    assert len({group.title for group in pool(grid.store, [new, old])}) == 2


def test_runs_with_different_simulated_users_are_not_pooled(grid):
    users = [{}, {"user": "openai:good"}, {"user": "openai:poor"}, {"user": "openai:poor", "max_turns": 2}]
    runs = [finished(grid, {"good": Row(share(4, 4))}, **user) for user in users]
    assert len({group.title for group in pool(grid.store, runs)}) == len(users)


@pytest.fixture
def drawn(open_page, monkeypatch):
    """The Board's HTML for one pool, from each architecture's scores."""

    def drawn(scores, title="ferries", **facts):
        cells = {("m", name): {f"q{n}": [it] for n, it in enumerate(each)} for name, each in scores.items()}
        group = Pool(
            title, {}, {"answer": cells, "trajectory": {}}, {cell: {"Ada"} for cell in cells}, **facts
        )
        monkeypatch.setattr("bakeoff.pages.board._pooled", lambda _: [group])
        return open_page("board").get("html")[-1].proto.body

    return drawn


def test_a_row_has_its_interval_as_figures_and_as_a_bar(drawn):
    html = drawn({"a": share(8, 10)}, capped={"m": ("openai:big", 16_384)})
    assert "<b>0.80</b> <small>0.49–0.96</small>" in html
    assert re.search(r"--low:49\.\d%;--mean:80\.0%;--high:96\.\d%", html)
    assert "<small>10 questions · 10 trials · 1 person · replies of up to 16,384 tokens" in html


@pytest.mark.parametrize(
    ("count", "doubted", "tones"),
    [(40, set(), ["pick", "out"]), (3, set(), ["", ""]), (40, {("m", "b")}, ["", "out"])],
)
def test_only_a_winner_is_highlighted(drawn, count, doubted, tones):
    html = drawn({"a": [1] * count, "b": [0] * count}, doubted=doubted)
    assert re.findall('<tr class="(.*?)"><th scope="row"', html) == tones


def test_names_on_the_board_stay_text(drawn):
    assert "<img" not in drawn({"<img src=x>": [1]}, title="<img src=y>")
