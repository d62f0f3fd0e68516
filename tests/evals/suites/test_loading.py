import json
from collections import Counter

import pytest

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.scoring.rule_based.matching import match
from bakeoff.evals.suites.loading import load_suite


def test_the_workshop_suite_can_be_answered_from_its_sources_alone():
    suite = load_suite("workshop")
    assert (Counter(case.route for case in suite.cases), suite.warnings) == (
        {"index": 44, "web": 22, None: 8},
        (),
    )
    for case in suite.cases:
        documents = suite.corpus if case.route == "index" else suite.web
        assert case.unanswerable or any(
            case.answers[0].lower() in documents[name].lower() for name in case.sources
        )
        assert case.unanswerable or not match(case.question, case.answers, case.question).correct


def test_a_folder_its_toml_and_its_questions_file_are_one_suite(bakeoff, island):
    assert load_suite(island) == load_suite(island / "questions.csv") == load_suite(island / "suite.toml")
    shown = json.loads(bakeoff("suite", "show", island, "--json").stdout)["cases"][3]
    assert (shown["id"], shown["answers"], shown["route"]) == ("q4", ["Peru"], "web")


def test_sources_are_found_as_people_type_them(island):
    (island / "questions.csv").write_text(
        "question,answer,sources\nQ,A,Ferry | corpus\\bakery.md | gone.md\n"
    )
    suite = load_suite(island)
    assert suite.cases[0].sources == ("ferry.md", "bakery.md", "gone.md")
    assert "gone.md" in suite.warnings[0]


def test_a_suite_chooses_its_own_trajectory_rule(grid, island):
    rule = '[trajectory]\nmode = "in_order"\nforbidden = ["web_search"]\n[trajectory.accepted]\n'
    paths = 'index = ["retrieve_documents > generate_answer"]\nweb = [["generate_answer"]]\n'
    (island / "suite.toml").write_text(f'\ufeff[retrieval]\r\nretriever = "bm25"\n{rule}{paths}')
    assert [trial.scores["trajectory"].value for trial in grid.trials()] == [1, 1, 1, 0]


@pytest.mark.parametrize(
    ("toml", "said"),
    [
        ("kind = rag", "not valid TOML"),
        ('kind = "essay"', "not a kind"),
        ('corpse = "x"', "corpse: not a setting"),
        ('corpus = "docs"', "folder that is not there"),
        ('questions = "q.csv"', "file that is not there"),
        ("[retrieval]\nk = 0", r"\[retrieval\]: k"),
        ('[sql]\ndatabase = "x"', "does not apply"),
        ('[trajectory.accepted]\nindex = ["a"]', "no paths for the route 'web'"),
    ],
)
def test_a_bad_suite_file_names_the_field(island, toml, said):
    (island / "suite.toml").write_text(toml)
    with pytest.raises(InputError, match=said):
        load_suite(island)
