"""Why a cell loses, on the command line and in the HTML report, and a cell from run to run."""

import json
import re
from pathlib import Path

import pytest

from bakeoff.evals.analysis.history import history, related
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.analysis.sampling import Sample
from bakeoff.evals.reporting.history import history_chart
from support.deciding import Row, finished, share
from support.pages import text_of
from support.tickets import imported, ticket_rows


@pytest.fixture
def compare(tickets, bakeoff):
    return lambda *flags: json.loads(bakeoff("compare", "tickets", *flags, "--json").stdout)


def test_the_best_cell_is_set_against_the_next(compare):
    found = compare("--limit", 2)
    assert [found[side]["architecture"] for side in "ab"] == ["big", "small"]
    assert found["difference"]["mean"] == pytest.approx((14 - 41) / 60)
    assert found["b"]["causes"] == {"wrong route": 41}
    assert found["b"]["questions_lost"] == 41
    assert len(found["b"]["losses"]) == 2
    assert [(each["slice"]["value"], each["rival"]) for each in found["reversals"]] == [("French", "b")]


def test_a_loss_is_shown_with_both_answers_and_reasons(tickets, bakeoff):
    printed = bakeoff("compare", "tickets", "--b", "big", "--limit", 1).stdout
    assert "B is better: big on m." in printed
    assert "A 0.00: Hull, says small\n            (wrong route: It names another town.)" in printed
    assert "B 1.00: Leeds\n            (It names Leeds.)" in printed


def test_a_slice_keeps_the_cells_and_narrows_the_questions(compare):
    found = compare("--slice", "language=French")
    assert found["a"]["causes"] == {"wrong route": 14}
    assert found["difference"]["mean"] == 1


def test_causes_are_counted_on_shared_questions_only(compare, store):
    imported(store, "short", list(ticket_rows())[:10])
    found = compare("short")
    assert found["b"]["architecture"] == "big"
    assert found["a"]["causes"] == {"wrong route": 5}


def test_the_replicate_shown_is_one_that_lost(compare, store):
    right = [row for row in ticket_rows() if row["case_id"] == "t20" and row["architecture"] == "big"]
    imported(store, "flaky", [*right, right[0] | {"replicate": 1, "answer": "York", "answer_score": 0}])
    (loss,) = compare("flaky")["b"]["losses"]
    assert loss["b"]["answer"] == "York"
    assert loss["b"]["score"] == 0.5


def test_another_scorer_is_told(tickets, bakeoff, store):
    for name in ("match/1", "match/2"):
        imported(store, name[-1], (row | {"answer_scorer": name} for row in ticket_rows()))
    assert "Score them alike first" in bakeoff("compare", "1", "2").stdout


@pytest.mark.parametrize(
    "flags", ["--a huge", "--a big --b big", "--score speed", "--slice tag=calm", "nothing"]
)
def test_bad_input_is_refused(tickets, bakeoff, flags):
    assert bakeoff("compare", "tickets", *flags.split()).returncode == 2


def test_the_html_report_says_why_and_keeps_text_as_text(tickets, bakeoff):
    bakeoff("report", "tickets", "--html")
    page = Path("tickets.html").read_text("utf-8")
    assert "<b>small on m</b> does worse on 41 of 60 shared questions, and better on 14." in page
    assert "It names another town." in page
    assert "Where is parcel &lt;b&gt;14&lt;/b&gt;?" in page
    assert "The order reverses for language=French" in page
    assert ">tag=urgent</td>" in page


def test_the_line_joins_only_runs_with_the_same_questions_and_scorer(store):
    rows = [row | {"answer_scorer": "match/1"} for row in ticket_rows()]
    runs = {
        "first": rows,
        "fewer": rows[:20],
        "reworded": [row | {"reference": "York"} for row in rows],
        "judged": [row | {"answer_scorer": "judge/j/1"} for row in rows],
        "unsigned": list(ticket_rows()),
        "one lost": [rows[0] | {"answer_score": ""}, *rows[1:]],
        "many lost": [row | {"answer_score": ""} for row in rows[:20]] + rows[20:],
        "elsewhere": [row | {"suite": "other"} for row in rows],
        "retagged": [row | {"tags": "new"} for row in rows],
    }
    chosen = [imported(store, name, each) for name, each in runs.items()][-1]
    cell = ("m", "big")
    found = [Results(store, each) for each in related(chosen.experiment, cell, store.all())]
    points = history(chosen, cell, "answer", found, store.trials.scorers)
    assert [(point.experiment.name, *point.unlike) for point in points] == [
        ("first",),
        ("fewer", "other questions or references"),
        ("reworded", "other questions or references"),
        ("judged", "another scorer"),
        ("unsigned", "an unknown scorer"),
        ("one lost",),
        ("many lost", "missing scores"),
        ("retagged",),
    ]
    assert [trace.x for trace in history_chart(points, "answer").data if "lines" in trace.mode] == [(0, 5, 7)]


def test_an_unfinished_run_names_no_better_cell(tickets, compare, store):
    assert compare()["better"] == "A"
    run = store.named("tickets")
    store.update(run.id, total=run.total + 1)
    found = compare()
    assert found["better"] is None
    assert f"tickets has only {run.done} of its {run.total + 1} trials." in found["warnings"]


def test_two_architectures_are_given_with_their_times_and_no_edit_is_suggested(grid, bakeoff):
    name = grid.run(architectures=["chain", "react"], limit=2).experiment.name
    printed = bakeoff("compare", name).stdout
    assert re.search(r"The median trial takes \d.* in A and \d.* in B\.", printed)
    assert "Settings that differ: architecture." in printed


@pytest.mark.parametrize(
    ("topic", "shown"),
    [
        ("temperature of openai:good", True),
        ("temperature of openai:other", False),
        ("temperature of openai:other (judge)", True),
        ("temperature of openai:user", True),
        ("crash of chain on openai:poor", True),
        ("crash of chain on openai:other", False),
        ("endpoint of openai:poor", True),
        ("endpoint of openai:other", False),
        ("tools of chain", True),
        ("code of chain", True),
        ("replayed", True),
        ("a topic of tomorrow", True),
    ],
)
def test_only_a_warning_about_other_cells_is_left_out(grid, bakeoff, open_page, topic, shown):
    rights = {"good": 4, "poor": 3, "other": 1, "user": 0}
    run = finished(
        grid, {name: Row(share(n, 4)) for name, n in rights.items()}, user="openai:user"
    ).experiment
    grid.store.update(run.id, provenance=run.provenance.changed(warnings={topic: "Take care."}))
    assert bakeoff("compare", run.name).stdout.count("Take care.") == shown
    assert text_of(open_page("compare", a=run.id, b=run.id)).count("Take care.") == shown


@pytest.mark.parametrize(("cut", "shown"), [(["poor", "other"], True), (["other"], False), ([], True)])
def test_cut_off_replies_are_told_unless_all_were_in_other_cells(grid, bakeoff, cut, shown):
    run = finished(grid, {name: Row(share(n, 4)) for name, n in (("good", 4), ("poor", 3), ("other", 0))})
    facts = {"cut_off": {f"chain on openai:{name}": 1 for name in cut}, "warnings": {"cut off": "Cut off."}}
    grid.store.update(run.experiment.id, provenance=run.experiment.provenance.changed(**facts))
    assert ("Cut off." in bakeoff("compare", run.experiment.name).stdout) == shown


def test_every_cell_that_two_runs_share_keeps_its_warnings_under_the_name_of_its_run(
    grid, bakeoff, open_page
):
    rows = {"good": Row(share(50, 60)), "poor": Row(share(20, 60))}
    before, after = (finished(grid, rows, name).experiment for name in ("before", "after"))
    warnings = {"endpoint of openai:poor": "Moved.", "temperature of openai:poor": "Warm."}
    grid.store.update(after.id, provenance=after.provenance.changed(warnings=warnings))
    page = text_of(open_page("compare", a=before.id, b=after.id))
    for said in (bakeoff("compare", "before", "after").stdout, page):
        assert [said.count(f"In after: {each}") for each in warnings.values()] == [1, 1]
        assert "In before:" not in said


def test_skipped_labels_are_told_with_a_corrected_difference(grid, bakeoff):
    run = finished(grid, {"good": Row(share(50, 60)), "poor": Row(share(20, 60))}).experiment
    sample = Sample(grid.store, run)
    for n, item in enumerate(sample.draw(100)):
        if n % 8:
            sample.labels.add(item.id, float("right" in str(item)), "reviewer")
    assert "lacks labels on 13 answers" in bakeoff("compare", run.name).stdout


def test_an_imported_doubt_is_told_only_with_its_cell(store, bakeoff):
    rows = list(ticket_rows())
    third = [row | {"architecture": "third"} for row in rows if row["architecture"] == "big"]
    imported(store, "three", [row | {"run_doubts": "third on m is in doubt. Mixed."} for row in rows + third])
    assert "Mixed." in bakeoff("compare", "three", "--a", "big", "--b", "third").stdout
    assert "Mixed." not in bakeoff("compare", "three", "--a", "big", "--b", "small").stdout


def test_a_variant_is_warned_of_the_code_that_it_shares_with_another_cell(grid, bakeoff):
    run = grid.run(architectures=["chain", "chain@k=1", "closed_book"], limit=1).experiment
    grid.store.update(run.id, provenance=run.provenance.changed(warnings={"code of chain": "Edited."}))
    assert "Edited." in bakeoff("compare", run.name, "--a", "chain@k=1", "--b", "closed_book").stdout
