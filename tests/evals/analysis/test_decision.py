"""One decision, read by every output."""

import json
import re
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from bakeoff.evals import api
from bakeoff.evals.analysis.decision import Status
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.records.provenance import Terms
from bakeoff.evals.records.slices import Slice
from bakeoff.evals.reporting.grids import heatmap_of, race_log
from bakeoff.evals.reporting.standings import standings
from bakeoff.evals.reporting.verdict import decide
from support.deciding import Row, finished, label, share

GOOD, POOR = ("openai:good", "chain"), ("openai:poor", "chain")
ROWS = st.tuples(
    st.sampled_from([0.2, 0.9, 1.0]), st.sampled_from([0.001, 0.01, None]), st.sampled_from([1, 5])
)


# Shrinking would take minutes.
@settings(
    max_examples=20, phases=[Phase.generate], suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(
    rows=st.lists(ROWS, min_size=2, max_size=3),
    race=st.booleans(),
    labels=st.sampled_from([0, 9, 60]),
    terms=st.builds(
        Terms,
        score=st.none(),
        margin=st.sampled_from([None, 0.0, 0.3]),
        cost_usd=st.sampled_from([None, 0.005]),
        median_s=st.sampled_from([None, 2.0]),
    ),
    seed=st.integers(0, 99),
)
def test_every_output_has_the_same_pick_and_numbers(
    grid, bakeoff, monkeypatch, rows, race, labels, terms, seed
):
    monkeypatch.setattr("bakeoff.evals.reporting.html.get_plotlyjs", str)
    rng = np.random.default_rng(seed)
    cells = {
        model: Row((rng.random(40) < rate).astype(float).tolist(), cost, seconds)
        for model, (rate, cost, seconds) in zip(("good", "poor", "judge"), rows, strict=False)
    }
    name = finished(grid, cells, terms=terms, race=race).experiment.name
    label(grid.store, name, labels, lambda item: ("right" in item.answer) != (rng.random() < 0.15))
    verdict = api.load(name).verdict()
    means = {cell: each.mean for cell, each in verdict.intervals.items()}
    told = {row.cell: row.standing for row in standings(verdict)}

    gated = bakeoff(
        "resume", name, "--fail-under", 0.6, "--json", "--junit", "out.xml", "--markdown", "out.md"
    )
    found = json.loads(gated.stdout)
    pick = found["recommendation"]["pick"]
    assert (pick and ((pick["model"], "chain"), pick["shown"])) == (
        verdict.pick and (verdict.pick.cell, verdict.pick.confirmed)
    )
    assert {(each["model"], "chain"): each["deciding_score"]["mean"] for each in found["cells"]} == means
    assert {(each["model"], "chain"): each["standing"] for each in found["cells"]} == told

    tiles = {(model, "chain"): row[0] for model, row in heatmap_of(verdict, "answer").rows.items()}
    assert {cell: tile.value for cell, tile in tiles.items()} == means
    assert {cell: tile.dropped for cell, tile in tiles.items()} == {
        cell: standing * standing.startswith("out after") for cell, standing in told.items()
    }

    printed = bakeoff("report", name).stdout
    bakeoff("report", name, "--html", "out.html")
    page = unescape(Path("out.html").read_text("utf-8"))
    summary = Path("out.md").read_text("utf-8").replace("\\", "")
    for text in (printed, page, summary):
        assert verdict.headline in text
    listed = re.findall(
        r'class="score"><b>([\d.]+)</b>.*?class="standing"><span>(.*?)</span>', page, re.DOTALL
    )
    assert listed == [(f"{means[cell]:.2f}", standing) for cell, standing in told.items()]
    for cell, mean in means.items():
        assert re.search(rf"{verdict.name(cell)} +{mean:.2f} .*{told[cell]}", printed)
        assert re.search(rf"\| {cell[0].removeprefix('openai:')} \| chain \|.* {mean:.2f} ", summary)

    cases = [
        each for each in ElementTree.parse("out.xml").iter("testcase") if each.get("name").startswith("fail")
    ]
    assert cases
    for case in cases:
        cell = case.get("classname").removeprefix("chain on "), "chain"
        passed = case.find("failure") is None
        if verdict.doubts_of(cell):
            assert not passed
        else:
            assert f"scored {means[cell]:.3f} on answer" in case.find("system-out").text
            assert not passed or means[cell] >= 0.6 - 1e-9
            assert passed or means[cell] < 0.6 or (labels and not verdict.corrected)
    assert gated.returncode == any(case.find("failure") is not None for case in cases)


def test_a_pick_says_what_it_saves_against_the_top_scorer(grid):
    rows = {"good": Row(share(90, 100), 0.01), "poor": Row(share(89, 100), 0.001)}
    verdict = decide(finished(grid, rows), margin=0.1)
    assert (verdict.pick.cell, verdict.saving) == (POOR, 9)
    assert "$9.00 less" in verdict.remarks[0]


def test_an_unknown_cost_saves_nothing(grid):
    rows = {"good": Row(share(90, 100), None), "poor": Row(share(89, 100), 0.001)}
    assert decide(finished(grid, rows), margin=0.1).saving is None


def test_a_best_guess_says_how_far_behind_it_could_be(grid):
    few, many = (
        decide(finished(grid, {"good": Row(share(n // 2, n)), "poor": Row(share(n // 2, n)[::-1])}))
        for n in (10, 100)
    )
    assert 0.05 < many.behind < few.behind
    assert f"up to {many.behind:.2f} better" in many.remarks[0]


def test_a_race_read_with_another_margin_gives_one_account(grid):
    results = finished(grid, {"good": Row(share(72, 80), 0.01), "poor": Row(share(40, 80), 0.01)}, race=True)
    assert list(decide(results).dropped) == [POOR]
    wide = decide(results, margin=0.9)
    assert wide.status(POOR) in (Status.PICK, Status.GOOD_ENOUGH)
    assert heatmap_of(wide, "answer").rows["openai:poor"][0].dropped == ""
    assert "Out after" not in race_log(wide)


def test_labels_that_contradict_the_scorer_stop_it_from_naming_a_pick(grid):
    finished(grid, {"good": Row(share(40, 40)), "poor": Row(share(10, 40))}, "it")
    verdict = decide(label(grid.store, "it", 12, lambda item: False))
    assert not verdict.corrected
    assert (verdict.pick, verdict.status(GOOD)) == (None, Status.IN_DOUBT)


def test_a_cell_that_the_output_cap_held_back_is_not_beaten(grid, store):
    experiment = finished(grid, {"good": Row(share(30, 40)), "poor": Row(share(18, 40))}).experiment
    assert decide(Results(store, experiment)).winner == GOOD
    cut = experiment.provenance.changed(
        cut_off={"chain on openai:poor": 20}, warnings={"cut off": "Cut off."}
    )
    store.update(experiment.id, provenance=cut)
    verdict = decide(Results(store, store.get(experiment.id)))
    assert (verdict.winner, verdict.pick.confirmed, verdict.status(POOR)) == (None, False, Status.IN_DOUBT)


@pytest.mark.parametrize(("teams", "winner"), [(1, GOOD), (5, None)])
def test_a_slice_needs_more_evidence_the_more_slices_there_are(store, bakeoff, teams, winner):
    rows = [
        f"openai:{model},chain,q{n},1,{int(model == 'good' or n >= 6)},{n // 10 % teams if n < 50 else ''}"
        for model in ("good", "poor")
        for n in range(60)
    ]
    Path("t.csv").write_text("\n".join(["model,architecture,case_id,replicate,answer_score,tags", *rows]))
    bakeoff("import", "t.csv")
    assert decide(Results(store, store.named("t")).sliced(Slice("tag", "0"))).winner == winner


def test_a_cell_that_scores_nothing_is_not_picked_for_being_cheap(grid):
    rows = {"good": Row(share(0, 100), 0.01), "poor": Row(share(0, 100), 0.001)}
    assert decide(finished(grid, rows)).pick is None


def test_settling_goes_by_the_stored_margin_unless_another_is_given(grid, bakeoff, store):
    rows = {"good": Row(share(6, 12)), "poor": Row(share(6, 12)[::-1])}
    for name, flags, margin in (("stored", [], 0.2), ("given", ["--margin", 0.1], 0.1)):
        finished(grid, rows, name, Terms(margin=0.2))
        bakeoff("extend", name, "--settle", "--replicates", 2, *flags)
        assert (store.named(name).race_margin, api.load(name).verdict().margin) == (margin, margin)


@pytest.mark.parametrize(
    ("lag_share", "seconds", "pick"), [(0, 2.2, POOR), (0.03, 2.2, None), (0.03, 9, POOR)]
)
def test_lag_that_may_have_put_a_better_cell_over_the_limit_leaves_no_pick(grid, lag_share, seconds, pick):
    rows = {"good": Row(share(20, 20), seconds=seconds), "poor": Row(share(10, 20))}
    experiment = finished(grid, rows, terms=Terms(median_s=2)).experiment
    lagged = experiment.provenance.changed(lag_share=lag_share, warnings={"lag": "It ran late."})
    grid.store.update(experiment.id, provenance=lagged)
    verdict = decide(Results(grid.store, grid.store.get(experiment.id)))
    assert (verdict.pick and verdict.pick.cell) == pick
