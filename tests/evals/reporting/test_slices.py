"""Results by tag, route and further column, and the columns that carry them in and out."""

import csv
import io
import json
from pathlib import Path

import pytest
from benchmarks import reversals
from releases import observing

from bakeoff.evals.datasets.questions.writing import as_row
from bakeoff.evals.records.slices import Slice, find_slice, slices_of
from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.trial import PERSON, Score
from bakeoff.evals.storage.store import Store
from bakeoff.evals.suites import saved
from bakeoff.evals.suites.loading import load_suite

QUESTIONS = """id,question,answer,route,tags,Team,risk_score
q1,How tall is the island lighthouse?,38 metres,index,"hard, tall",=Ops,high
q2,How many ride the island ferry?,140,index,hard,=Ops,
q3,Who runs the island bakery?,Ilsa Varn,index,,Food,low
"""


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_columns_of_notes_are_not_offered_and_can_be_named(tickets):
    assert list(map(str, tickets.slices)) == ["tag=urgent", "language=English", "language=French"]
    assert find_slice("Note=note 7", tickets.suite.cases) == Slice("note", "Note 7")


def test_a_further_column_is_not_taken_for_the_tags():
    cases = [
        Case(id=str(n), question="?", tags=["a"][: n % 2], metadata={"tag": "ab"[n // 2]}) for n in range(4)
    ]
    assert list(map(str, slices_of(cases))) == ["tag=a", "meta.tag=a", "meta.tag=b"]


def test_a_report_on_a_slice_has_only_its_questions_and_says_so(tickets, bakeoff):
    report = json.loads(bakeoff("report", "tickets", "--slice", "language=french", "--json").stdout)
    assert [(cell["cases"], cell["answer"]["mean"]) for cell in report["cells"]] == [(14, 0), (14, 1)]
    assert "only language=French: 14 of the 60 questions" in report["recommendation"]["warnings"][0]


def test_a_report_lists_a_columns_slices(tickets, bakeoff):
    slices = json.loads(bakeoff("report", "tickets", "--by", "language", "--json").stdout)["slices"]
    assert [[cell["mean"] for cell in each["cells"]] for each in slices] == [[1, 5 / 46], [0, 1]]
    assert (
        "language=French"
        in bakeoff("report", "tickets", "--by", "language").stdout.partition("by language")[2]
    )


@pytest.mark.parametrize(
    "flags", [["--slice", "language=Dutch"], ["--slice", "tongue=French"], ["--by", "x"]]
)
def test_an_unknown_slice_is_bad_input(tickets, bakeoff, flags):
    done = bakeoff("report", "tickets", *flags)
    assert done.returncode == 2
    assert "They have: " in done.stderr


def test_a_reversal_is_pointed_out(tickets, bakeoff):
    assert (
        "reverses for language=French: small on m beats big on m by 1.00"
        in bakeoff("report", "tickets").stdout
    )
    (found,) = json.loads(bakeoff("report", "tickets", "--json").stdout)["reversals"]
    assert found["adjusted_p"] == pytest.approx(3 * 2 / 2**14)


def test_many_slices_raise_few_false_alarms():
    assert reversals.rate((2, 200, 8, 1, 0), "equal", 100) <= 0.05


def test_a_slice_that_lacks_the_lead_score_does_not_take_another(grid, island):
    (island / "questions.csv").write_text(QUESTIONS.replace("Ilsa Varn", ""))
    assert grid.run().sliced(Slice("team", "Food")).lead_score == "answer"


def test_an_export_explains_each_trial_and_imports_whole(grid, island, bakeoff, store):
    (island / "questions.csv").write_text(QUESTIONS)
    results = grid.run(name="it", models=["openai:poor"])
    marked = int(results.trials.set_index("case_id")["id"]["q2"])
    store.trials.add_scores(marked, {"answer": Score(1.0, "Near enough.", PERSON)})
    store.trials.add_scores(marked, {"answer": Score(0.0, "A later scorer.", "match/1")})
    bakeoff("export", "it", "-o", "it.csv")
    rows = {row["case_id"]: row for row in rows_of(bakeoff("export", "it").stdout)}
    assert rows["q1"]["tags"] == "hard | tall"
    assert rows["q1"]["meta.team"] == "'=Ops"
    assert rows["q1"]["why_wrong"] == "cause unknown"
    assert rows["q1"]["answer_reason"] == grid.stored(results)[0].scores["answer"].reason
    assert rows["q2"]["answer_reason"] == "Near enough."
    assert rows["q2"]["why_wrong"] == ""
    bakeoff("import", "it.csv", "--name", "again")
    again = {row["case_id"]: row | {"experiment": "it"} for row in rows_of(bakeoff("export", "again").stdout)}
    assert again == rows


def test_further_columns_outlast_saving_and_editing():
    Path("mine.csv").write_text(QUESTIONS)
    saved.create_suite("mine", load_suite("mine.csv").cases)
    before = [as_row(case) for case in load_suite("mine").cases]
    saved.edit_questions("mine", before, [before[0] | {"answer": "39"}, before[2] | {"meta.team": "Shop"}])
    assert [case.metadata for case in load_suite("mine").cases] == [
        {"team": "=Ops", "risk_score": "high"},
        {"team": "Shop", "risk_score": "low"},
    ]


def test_a_code_suite_keeps_its_own_columns_and_never_a_solution():
    problem = {"task_id": "t", "prompt": "def f():\n", "entry_point": "f", "test": "def check(c): assert c()"}
    Path("code.jsonl").write_text(json.dumps(problem | {"canonical_solution": " return 1", "level": "easy"}))
    assert load_suite("code.jsonl").cases[0].metadata == {"level": "easy"}


def test_a_released_suite_keeps_its_hash_and_its_file_reads_the_same(server, tmp_path):
    observing.unpack(Path(observing.__file__).parent / "v1", tmp_path, server.url)
    store = Store()
    suites = {each.name: store.suite(each, documents=True, whole=True) for each in store.all()}
    assert [each.name for each in store.all() if suites[each.name].hash != each.suite_hash] == []
    assert load_suite("island").cases == suites["rag"].cases
