"""Random marks: the sample, the sheet, the queue, and the corrected scores."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from releases import observing

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.analysis.correction import Labelled, corrected_difference, corrected_interval, estimate
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.analysis.sampling import Sample
from bakeoff.evals.records.provenance import Provenance
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.records.trial import PERSON, Score, Trial
from bakeoff.evals.reporting.grids import score_grid
from bakeoff.evals.reporting.verdict import decide
from bakeoff.evals.storage.store import Store


def trials(numbers, scored=True):
    """`wordy` is always right and passes half the time. `terse` is right, and passes, 6 times in 10."""
    for n in numbers:
        answers = {
            "wordy": (f"right at length {n}", n % 2),
            "terse": (f"right {n}", 1) if n % 10 < 6 else ("=no", 0),
        }
        for model, (answer, score) in answers.items():
            scores = {"answer": Score(float(score), "", "match/1")} if scored else {}
            yield Trial(model, "chain", f"q{n}", 1, answer=answer, scores=scores)


def create(store, given, name="run"):
    cases = tuple(Case(id=f"q{n}", question=f"Question {n}?") for n in range(100))
    suite = Suite(name="s", cases=cases)
    experiment = store.create(
        name, suite, [case.id for case in cases], plan=None, provenance=Provenance(), total=200
    )
    store.trials.add(experiment.id, given)
    return experiment


@pytest.fixture
def run(store):
    return create(store, trials(range(100)))


def mark(store, run, count):
    sample = Sample(store, run)
    for item in sample.draw(count):
        sample.labels.add(item.id, float("right" in item.answer), "ann")
    return Results(store, store.get(run.id))


def sheet(bakeoff, size=80):
    assert bakeoff("review", "run", "--sample", size, "-o", "sheet.csv").returncode == 0
    with Path("sheet.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def filled(rows):
    return [row | {"label": "Yes" if "right" in row["answer"] else " no "} for row in rows]


def send(bakeoff, rows):
    with Path("sheet.csv").open("w", encoding="cp1252", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(rows)
    return bakeoff("review", "run", "--labels", "sheet.csv", "--by", "ann")


def report(bakeoff):
    return json.loads(bakeoff("report", "run", "--json").stdout)


@pytest.mark.parametrize("count", [10, 60])
@pytest.mark.parametrize("truth", [0.5, 0.95])
@pytest.mark.parametrize("errs", [0.05, 0.5])
def test_intervals_hold_the_truth(count, truth, errs):
    random = np.random.default_rng(0)
    labels = random.random((1000, 300)) < truth
    marks = labels[:, :count] * 1.0
    scores = (labels ^ (random.random(labels.shape) < errs)) * 1.0
    low, high = estimate(Labelled(scores, marks, marks, marks)).limits()
    assert np.mean((low <= truth) & (truth <= high)) >= 0.93


@given(
    st.lists(st.tuples(*[st.sampled_from([0.0, 0.5, 1.0])] * 4), min_size=1, max_size=30), st.integers(1, 30)
)
def test_intervals_are_ordered_and_differences_antisymmetric(rows, count):
    f, y, g, z = np.array(rows).T
    a = Labelled(f, *[y[:count]] * 3)
    b = Labelled(g, *[z[:count]] * 3)
    interval = corrected_interval(a)
    assert 0 <= interval.low <= interval.mean <= interval.high <= 1
    assert corrected_difference(a, b).low == pytest.approx(-corrected_difference(b, a).high)


def test_a_sorted_and_resaved_sheet_corrects_the_verdict(bakeoff, run):
    before = report(bakeoff)
    assert "scorer is unchecked" in before["recommendation"]["text"]
    rows = sorted(filled(sheet(bakeoff, 120)), key=lambda row: row["answer"])
    rows[0]["answer"] = "01-Feb"
    assert "text has changed in 1 row" in send(bakeoff, rows).stderr
    after = report(bakeoff)
    corrected = after["cells"][0]["answer"].pop("corrected")
    assert corrected["mean"] == pytest.approx(1, abs=0.01)
    assert corrected["labels"] == 60
    assert after["cells"][0]["answer"] == before["cells"][0]["answer"]
    assert after["cells"][0]["deciding_score"]["mean"] == corrected["mean"]
    assert after["comparisons"][0].pop("corrected")["high"] < 0
    assert after["comparisons"] == before["comparisons"]
    assert after["recommendation"]["winner"]["model"] == "wordy"
    assert "changes the order" in after["recommendation"]["text"]


def test_the_sheet_is_blind_and_formulas_stay_text(bakeoff, run):
    rows = sheet(bakeoff)
    assert list(rows[0]) == ["question", "reference", "answer", "label", "id"]
    assert "'=no" in {row["answer"] for row in rows}
    assert {"length" in row["answer"] for row in rows[::2]} == {True, False}


def test_a_sheet_without_ids_is_read_by_its_text_and_only_once(bakeoff, run):
    rows = [{name: row[name] for name in ("label", "answer", "question")} for row in filled(sheet(bakeoff))]
    assert "Stored 80 labels" in send(bakeoff, rows).stderr
    assert "Stored 0 labels" in send(bakeoff, rows).stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [({"label": "maybe"}, "label is 'maybe'"), ({"id": "r0"}, "not sampled"), (None, "sorted without")],
)
def test_a_bad_row_stores_nothing(bakeoff, store, run, change, message):
    rows = filled(sheet(bakeoff))
    rows[-1] |= change or {"id": rows[0]["id"]}
    assert message in send(bakeoff, rows).stderr
    assert Sample(store, run).labels.all() == []
    assert "not stored" in bakeoff("review", "run", "--sample", 5, "-o", "sheet.csv").stderr


def test_leaving_the_wrong_answers_blank_cannot_flatter_a_cell(bakeoff, run):
    send(bakeoff, [row | {"label": "1" if "right" in row["answer"] else ""} for row in sheet(bakeoff, 190)])
    found = report(bakeoff)
    assert found["cells"][1]["answer"]["corrected"]["low"] < 0.6
    assert "lacks labels" in found["recommendation"]["warnings"][0]


def test_a_sheet_with_a_changed_mark_is_not_written_over(bakeoff, run):
    rows = filled(sheet(bakeoff, 4))
    send(bakeoff, rows)
    text = Path("sheet.csv").read_text("cp1252")
    Path("sheet.csv").write_text(text.replace("Yes", "No", 1), "cp1252")
    assert "not stored" in bakeoff("review", "run", "--sample", 4, "-o", "sheet.csv").stderr


def test_the_heatmap_gives_the_corrected_score_that_the_verdict_uses(store, run):
    assert "corrected from 0.50" in score_grid(decide(mark(store, run, 80)), "answer")


def test_identical_answers_are_asked_once_and_failures_never(store):
    given = [Trial(model, "chain", "q0", n, answer="Same") for model in "ab" for n in (1, 2)]
    run = create(store, [*given, Trial("c", "chain", "q0", 1, status="timeout", answer="Half")])
    assert [item.answer for item in Sample(store, run).draw(10)] == ["Same"]
    assert mark(store, run, 1).reviewed.cells["c", "chain"].mean == 0


def test_marks_picked_on_trace_do_not_feed_the_correction(store, run):
    before = mark(store, run, 40)
    for id in before.trials["id"][:60]:
        store.trials.add_scores(id, {"answer": Score(0.0, "", PERSON)})
    assert Results(store, run).reviewed.cells == before.reviewed.cells


def test_marks_outlast_a_rescore(store, run):
    for id in mark(store, run, 40).trials["id"]:
        store.trials.add_scores(id, {"answer": Score(0.0, "", "judge/strict/1")})
    assert Results(store, run).reviewed.cells["wordy", "chain"].mean == pytest.approx(1, abs=0.01)


def test_questions_run_after_marking_join_the_sample(store):
    run = create(store, trials(range(50)))
    mark(store, run, 60)
    store.trials.add(run.id, trials(range(50, 100)))
    waiting = Results(store, run).reviewed.unlabelled
    assert waiting > 0
    assert mark(store, run, waiting).reviewed.unlabelled == 0


def test_answers_with_no_scores_get_a_verdict_from_marks_alone(store):
    run = create(store, trials(range(100), scored=False))
    assert decide(mark(store, run, 160)).ranking.leader == ("wordy", "chain")


def test_the_queue_is_shared_with_skip_and_undo(store, run):
    sample = Sample(store, run)
    first = sample.turn("ann").item
    second = sample.turn("bob").item
    assert first != second
    assert sample.turn("ann").item == first
    sample.labels.add(first.id, 1.0, "ann")
    turn = sample.turn("ann")
    assert turn.item not in (first, second)
    sample.labels.undo(turn.last.id, "bob")
    assert [each.reviewer for each in sample.labels.all()] == ["ann"]
    sample.labels.undo(turn.last.id, "ann")
    assert sample.turn("ann").item == first
    sample.labels.add(first.id, None, "ann")
    assert sample.turn("ann").item != first
    assert sample.turn("cy").item == first


def test_an_answer_that_was_not_drawn_cannot_be_marked(store, run):
    sample = Sample(store, run)
    with pytest.raises(InputError, match="not drawn"):
        sample.labels.add(sample.items["q7"][0].id, 1.0, "ann")


def test_the_first_release_s_marks_stand_beside_random_ones(server, tmp_path):
    observing.unpack(Path(observing.__file__).parent / "v1", tmp_path, server.url)
    store = Store()
    run = next(each for each in store.all() if store.trials.overruled(each.id))
    picked = store.trials.overruled(run.id)
    assert Results(store, run).reviewed.cells == {}
    assert mark(store, run, 1000).reviewed.cells != {}
    assert store.trials.overruled(run.id) == picked


def test_every_view_of_a_pair_follows_the_marks(bakeoff, store, run):
    assert "The scorer is unchecked" in bakeoff("report", "run").stdout
    mark(store, run, 120)
    assert "That changes the order" in bakeoff("report", "run").stdout
    assert "A is better: chain on wordy" in bakeoff("compare", "run").stdout
    found = json.loads(bakeoff("compare", "run", "--a", "terse", "--json").stdout)
    assert found["difference"]["mean"] < 0 < found["corrected"]["low"]
    create(store, trials(range(100)), "again")
    assert "This goes by the scorer alone" in bakeoff("compare", "run", "again").stdout
