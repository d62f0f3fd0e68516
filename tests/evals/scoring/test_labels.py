"""References from a closed set, and how well a cell tells them apart."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score, precision_recall_fscore_support

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.analysis.classification import classify
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.records.trial import Trial
from bakeoff.evals.reporting.classification import label_rows, labels_json
from bakeoff.evals.reporting.html import report_html
from bakeoff.evals.reporting.verdict import decide
from bakeoff.evals.scoring.labels import NO_LABEL, SEVERAL, SameLabel, find_labels
from bakeoff.evals.scoring.rule_based.matching import match
from bakeoff.evals.suites.loading import load_suite
from support.island import write_files
from support.pages import text_of

LABELS = ("top_up", "top_up_failed", "card_arrival", "lost_card", "spam", "not spam", "other")


@pytest.mark.parametrize(
    ("reply", "chosen"),
    [
        ("top_up", "top_up"),
        ("The intent is **Top-up**.", "top_up"),
        ("top_up_failed", "top_up_failed"),
        ("It is top up failed.", "top_up_failed"),
        ("top_up_limit", NO_LABEL),
        ("card_arrival, lost_card", SEVERAL),
        ("It is not a lost card.", NO_LABEL),
        ("This is not spam.", "not spam"),
        ("I cannot tell if it is spam.", NO_LABEL),
        ("It may be lost_card or spam. The answer is card_arrival.", "card_arrival"),
        ('{"intent": "lost_card", "why": "It is no top up."}', "lost_card"),
        ("spammer", NO_LABEL),
        ("Label: lost_card\n**Reason:** it is not about a top up.", "lost_card"),
        ("Hello.\nReasoning: this is spam.", "spam"),
        ("lost_card. They mention no other problem.", "lost_card"),
        ("lost_card or other", SEVERAL),
        ('{"label": "shipping", "reason": "It is like spam."}', NO_LABEL),
        ('{"result": {"label": "spam"}, "reason": "No lost card."}', "spam"),
        ("This is no lost card.", NO_LABEL),
        ("No, spam.", "spam"),
    ],
)
def test_a_reply_chooses_a_label_by_naming_it_and_no_other(reply, chosen):
    case = Case(id="q", question="Which?", answers=("top_up",))
    scorer = SameLabel(Suite(name="s", cases=(case,), labels=LABELS))
    assert scorer.choice(case, Trial("m", "a", "q", 1, answer=reply)) == ("top_up", chosen)


@pytest.mark.parametrize(
    ("reference", "reply", "right"),
    [
        ("top_up", "top_up_failed", False),
        ("card_arrival", "card_arrival, lost_card", False),
        ("read_csv", "Use `read_csv` with `index_col`.", True),
    ],
)
def test_an_identifier_must_be_whole_and_alone_even_with_too_few_questions_to_find_labels(
    reference, reply, right
):
    assert match("Which?", [reference], reply).correct is right


@pytest.mark.parametrize(
    ("references", "question", "found"),
    [
        (["spam", "ham"] * 3, "Which?", ("ham", "spam")),
        (["spam", "ham"] * 2, "Which?", ()),
        (["spam"] * 20 + list("uvwxyz"), "Which?", ()),
        (["yes", "no"] * 9, "Is it?", ()),
        (["3", "4"] * 9, "How many?", ()),
        (["A", "B"] * 9, "Which?\nA. One\nB. Two", ()),
        (["Ilsa Varn | Varn", "Orr"] * 9, "Who?", ()),
    ],
)
def test_only_a_plainly_closed_set_is_taken_for_labels(references, question, found):
    cases = [
        Case(id=str(n), question=f"Case {n}. {question}", answers=tuple(text.split(" | ")))
        for n, text in enumerate(references)
    ]
    assert find_labels(cases) == found


def suite_with(settings):
    rows = "".join(f"Message {n},{label}\n" for n, label in enumerate(LABELS[:2] * 3))
    return str(
        write_files(Path("mine"), {"suite.toml": settings, "questions.csv": f"question,answer\n{rows}"})
    )


@pytest.mark.parametrize(("settings", "scorer"), [("", "labels/"), ("labels = []", "match/")])
def test_labels_are_found_among_all_the_questions_however_few_are_asked(grid, settings, scorer):
    (trial,) = grid.trials(suite=suite_with(settings), architectures=["closed_book"], limit=1)
    assert trial.scores["answer"].scorer.startswith(scorer)


@pytest.mark.parametrize("labels", [["top_up"], ["top_up", "Top up", "top_up_failed"]])
def test_listed_labels_must_be_distinct_and_cover_the_references(labels):
    with pytest.raises(InputError):
        load_suite(suite_with(f"labels = {json.dumps(labels)}"))


@given(
    st.lists(
        st.lists(
            st.tuples(st.sampled_from("abc"), st.sampled_from([*"abcd", NO_LABEL])), min_size=1, max_size=3
        ),
        min_size=1,
    )
)
def test_precision_recall_and_macro_f1_equal_scikit_learn_s(questions):
    expected, chosen = zip(*(pair for choices in questions for pair in choices), strict=True)
    weights = [1 / len(choices) for choices in questions for _ in choices]
    how = {
        "labels": sorted({*expected, *chosen} - {NO_LABEL}),
        "sample_weight": weights,
        "zero_division": np.nan,
    }
    ours = classify(questions, "abcde")
    table = np.array([[e.precision, e.recall, e.f1, e.questions] for e in ours.by_label], float)
    np.testing.assert_allclose(table.T, precision_recall_fscore_support(expected, chosen, **how))
    assert ours.macro_f1.mean == pytest.approx(f1_score(expected, chosen, average="macro", **how))


@pytest.mark.parametrize("accuracy", [0.5, 0.95])
def test_the_interval_of_macro_f1_covers_the_truth(accuracy):
    chance = np.random.default_rng(0)
    shares = np.where(np.eye(4), accuracy, (1 - accuracy) / 3).ravel() / 4
    covered = []
    for drawn in chance.choice(16, (150, 40), p=shares):
        found = classify([[("abcd"[n // 4], "abcd"[n % 4])] for n in drawn], "abcd").macro_f1
        covered.append(found.low <= accuracy <= found.high)
    assert np.mean(covered) >= 0.93


def test_a_run_reports_each_label(grid, server, open_page):
    server.script = lambda request: "top_up"
    results = grid.run(suite=suite_with(""), architectures=["closed_book"])
    assert [[*row.values()] for row in label_rows(results, results.cells[0].cell)] == [
        ["top_up", "3", "0.50", "1.00", "0.67"],
        ["top_up_failed", "3", "–", "0.00", "0.00"],
    ]
    assert sorted(results.trials["cause"]) == [""] * 3 + ["wrong label"] * 3
    assert labels_json(results)[0]["macro_f1"]["mean"] == pytest.approx(1 / 3)
    assert "Macro-F1" in report_html(decide(results))
    assert "Macro-F1" in text_of(open_page("results", experiment=results.experiment.id))


def test_a_run_can_take_new_questions_that_change_which_labels_are_found(grid, bakeoff):
    suite = suite_with("")
    grid.work(grid.create("it", suite=suite, architectures=["closed_book"]))
    with Path(suite, "questions.csv").open("a") as file:
        file.write("A new message,lost_card\n")
    assert json.loads(bakeoff("extend", "it", "--limit", 7, "--json").stdout)["cells"][0]["cases"] == 7


def test_labels_are_found_where_one_question_is_asked_of_many_inputs():
    cases = [Case(id=f"{n}", question="Which?", answers=(LABELS[n % 2],), inputs={"n": n}) for n in range(6)]
    assert find_labels(cases) == LABELS[:2]


def test_a_log_is_scored_by_its_labels(bakeoff, store):
    rows = [f"Message {n},{LABELS[n % 2]},top_up or top_up_failed" for n in range(5)]
    Path("log.csv").write_text(
        "\n".join(["question,reference,answer", *rows, "Last,top_up_failed,top up failed"])
    )
    assert bakeoff("import", "log.csv", "--name", "log").returncode == 0
    assert bakeoff("rescore", "log", "--score", "answer").returncode == 0
    results = Results(store, store.named("log"))
    assert [row["Recall"] for row in label_rows(results, results.cells[0].cell)] == ["0.00", "0.33"]
