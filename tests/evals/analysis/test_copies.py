"""Copies of a question are its replicates."""

import pytest

from bakeoff.evals.analysis.comparing import Side, pair
from bakeoff.evals.analysis.evidence import Evidence
from bakeoff.evals.analysis.history import history
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.analysis.sampling import Sample
from bakeoff.evals.analysis.side_by_side import SideBySide, pairs_of
from bakeoff.evals.records.copies import find_copies
from bakeoff.evals.records.provenance import Provenance
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.reporting.pictures import tiles_of
from bakeoff.evals.suites.loading import load_suite
from bakeoff.evals.suites.saved import bundled_suites
from bakeoff.evals.tasks.task_type import Picture

GOOD = ("good", "chain")
BAD = ("bad", "chain")


def run_on(store, cases, name="run"):
    ids = [case.id for case in cases]
    suite = Suite(name="s", cases=tuple(cases))
    run = store.create(name, suite, ids, plan=None, provenance=Provenance(), total=2 * len(ids))
    trials = [
        Trial(*cell, id, 1, answer=cell[0], scores={"answer": Score(float(cell == GOOD), "", "match/1")})
        for cell in (GOOD, BAD)
        for id in ids
    ]
    store.trials.add(run.id, trials)
    return Results(store, store.get(run.id))


@pytest.fixture
def eight_copies(store):
    return run_on(store, [Case(id=f"q{n}", question="Who wrote Emma?") for n in range(8)])


def test_one_question_under_eight_ids_names_no_winner(eight_copies):
    (comparison,) = Evidence(eight_copies, "answer", 0.05).ranking.comparisons
    assert (comparison.questions, comparison.beaten) == (1, False)
    assert eight_copies.interval("answer", GOOD).low < 0.3


def test_comparing_two_cells_counts_copies_once(eight_copies):
    assert pair(Side(eight_copies, BAD), Side(eight_copies, GOOD), "answer").difference.p_value == 1


def test_side_by_side_judges_copies_once(store, eight_copies):
    id = eight_copies.experiment.id
    assert len(pairs_of(store, SideBySide((id, *GOOD), (id, *BAD), "openai:judge"))) == 1


@pytest.mark.parametrize(
    ("other", "same"), [({"question": "whose order"}, True), ({"inputs": {"id": 2}}, False)]
)
def test_side_by_side_and_the_history_agree_on_what_is_the_same_question(store, other, same):
    case = Case(id="q", question="Whose order?", inputs={"id": 1})
    a, b = run_on(store, [case]), run_on(store, [case.model_copy(update=other)], "later")
    asked = SideBySide((a.experiment.id, *GOOD), (b.experiment.id, *GOOD), "openai:judge")
    assert bool(pairs_of(store, asked)) == same
    assert (not history(a, GOOD, "answer", [b], store.trials.scorers)[0].unlike) == same


def test_a_pictures_tile_counts_copies_once(eight_copies):
    picture = Picture("All", "", "answer", ("all",), (), lambda case, score: [("all", "", score.value)])
    assert tiles_of(eight_copies, picture)[GOOD]["all", ""].interval == eight_copies.interval("answer", GOOD)


def test_copies_win_no_race(eight_copies):
    assert not eight_copies.as_race("answer", 0.05).standing().confirmed


def test_an_answer_to_several_copies_is_labelled_once(store, eight_copies):
    assert sorted(item.answer for item in Sample(store, eight_copies.experiment).draw(99)) == ["bad", "good"]


@pytest.mark.parametrize(
    ("other", "same"),
    [
        ({"question": " who  wrote \u201cEmma\u201d "}, True),
        ({"answers": ("Austen",), "tags": ("books",)}, True),
        ({"history": (("user", "I mean the film."),)}, False),
        ({"details": {"functions": ["search"]}}, False),
        ({"question": "Who wrote Emma 2?"}, False),
    ],
)
def test_a_copy_gives_the_agent_the_same_input(other, same):
    first = Case(id="a", question='Who wrote "Emma"?')
    assert find_copies([first, first.model_copy(update={"id": "b", **other})]) == ({"b": "a"} if same else {})


@pytest.mark.parametrize("name", bundled_suites())
def test_no_bundled_suite_repeats_a_question(name):
    assert find_copies(load_suite(name).cases) == {}


def test_an_export_keeps_copies_and_other_conversations_apart(store, bakeoff):
    run_on(
        store, [Case(id=f"q{n}", question="And then?", history=(("user", f"{n // 2}"),)) for n in range(8)]
    )
    assert bakeoff("export", "run", "-o", "trials.csv").returncode == 0
    assert bakeoff("import", "trials.csv", "--name", "back").returncode == 0
    assert Results(store, store.named("back")).copies == {"q1": "q0", "q3": "q2", "q5": "q4", "q7": "q6"}
