"""The gate against an earlier run, and what it reports."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from bakeoff.evals.gates.regression import RARE, false_alarm_chance, replicates_needed
from bakeoff.evals.records.cell import same_cell
from support.deciding import Row, finished, share
from support.regressions import simulate


def thrice(scores):
    return [[score] * 3 for score in scores]


def gate(bakeoff, *flags):
    return bakeoff("resume", "pr", "--baseline", "main", *flags)


def test_five_of_twelve_questions_breaking_fails(grid, bakeoff):
    for name, right in (("main", 12), ("pr", 7)):
        finished(grid, {"good": Row(thrice(share(right, 12)))}, name, replicates=3)
    assert gate(bakeoff).returncode == 1
    assert gate(bakeoff, "--max-drop", 0.5).returncode == 0


@pytest.mark.parametrize(
    ("right", "max_drop", "code"), [(38, 0.05, 0), (37, 0.05, 1), (35, 0.2, 0), (34, 0.2, 1)]
)
@pytest.mark.parametrize("neighbours", [{}, {"poor": Row(share(20, 40))}])
def test_a_cells_result_does_not_depend_on_its_neighbours(grid, bakeoff, neighbours, right, max_drop, code):
    finished(grid, {"good": Row(share(40, 40)), **neighbours}, "main")
    finished(grid, {"good": Row(share(right, 40)), **neighbours}, "pr")
    assert gate(bakeoff, "--max-drop", max_drop).returncode == code


@pytest.mark.parametrize(
    "flags", ["--max-drop 0.1", "--baseline main --max-drop 5", "--baseline main --max-drop nan"]
)
def test_a_drop_that_means_nothing_is_bad_input(ferries, flags):
    assert "--max-drop" in ferries(*flags.split()).stderr


@pytest.mark.parametrize("baseline", ["main", "main.csv"])
def test_the_files_lead_with_scores_then_questions_then_cost_and_time(grid, bakeoff, baseline):
    finished(grid, {"good": Row([0.0, *share(11, 11)], 0.002, 1)}, "main")
    finished(grid, {"good": Row(share(9, 12), 0.003, 2)}, "pr")
    bakeoff("export", "main", "-o", "main.csv")
    done = bakeoff(
        "resume", "pr", "--baseline", baseline, "--junit", "out.xml", "--markdown", "out.md", "--json"
    )
    (check,) = json.loads(done.stdout)["gates"]
    assert (sorted(check["broke"]), check["mended"]) == (["q10", "q11", "q9"], ["q0"])
    first = ElementTree.parse("out.xml").find(".//testcase/system-out").text
    in_order = [
        "Broke: 3",
        "ferry 9?",
        "Before, 1.00: good is right",
        "After, 0.00: good is wrong",
        "Compared with 140.",
        "Mended: 1",
        "(+50%)",
        "(+100%)",
    ]
    for text, lead in (
        (first, "0.750, against 0.917"),
        (Path("out.md").read_text("utf-8"), "| 0.92 | 0.75 |"),
    ):
        for part in (lead, *in_order):
            assert part in text
            text = text.partition(part)[2]


def test_the_chance_of_a_false_alarm_is_announced_before_the_run(grid, bakeoff, island):
    unsteady = [[1.0, 1.0, 0.0]] * 12
    finished(grid, {"good": Row(unsteady)}, "main", replicates=3)
    said = bakeoff(
        "run", "--suite", island, "--model", "openai:good", "--arch", "chain", "--baseline", "main"
    ).stderr
    before = said.partition("Running")[0]
    assert f"about {false_alarm_chance(unsteady, 3, 0.05):.0%} of runs" in before
    assert f"--replicates {replicates_needed(unsteady, 0.05)} " in before


def test_the_replicates_that_it_advises_make_a_false_alarm_rare():
    # Three replicates at a pass rate of 0.8 have a variance of 0.16 on average.
    needed = replicates_needed([[1, 1, 0]] * 19 + [[1, 1, 1]] * 21, 0.05)
    assert simulate(300, 40, 0.8, 0, replicates=needed)[0] <= RARE + 0.02


def test_on_100_questions_it_catches_a_fall_and_spares_an_unchanged_agent():
    assert simulate(200, 100, 0.8, 0.5, fall=0.1)[0] >= 0.9
    assert simulate(200, 100, 0.8, 0.5)[0] <= 0.07


def test_the_announced_chance_is_near_the_true_one():
    alarms, announced = simulate(600, 12, 0.8, 0.5)
    assert announced.mean() == pytest.approx(alarms, abs=0.04)


def test_compare_lists_every_shared_cell_first(grid, bakeoff):
    finished(grid, {"good": Row(share(20, 20)), "poor": Row(share(18, 20))}, "main")
    finished(grid, {"good": Row(share(13, 20)), "poor": Row(share(8, 20))}, "pr")
    cells = json.loads(bakeoff("compare", "main", "pr", "--json").stdout)["cells"]
    assert [(each["model"], each["a"], each["b"], each["better"]) for each in cells] == [
        ("openai:poor", 0.9, 0.4, "A"),
        ("openai:good", 1, 0.65, "A"),
    ]
    listed = bakeoff("compare", "main", "pr").stdout.partition("A: chain")[0]
    assert "chain on poor" in listed
    assert "chain on good" in listed


@pytest.mark.parametrize(("right", "code"), [(6, 0), (4, 1)])
def test_a_suite_that_has_grown_is_checked_on_the_questions_that_it_had(grid, bakeoff, right, code):
    finished(grid, {"good": Row([1] * 6)}, "main")
    finished(grid, {"good": Row(share(right, 9))}, "pr")
    gated = gate(bakeoff)
    assert gated.returncode == code
    assert "On 6 questions" in gated.stderr
    assert "3 questions that only this run has" in gated.stderr


def test_deleting_the_questions_that_broke_is_pointed_out(grid, bakeoff):
    finished(grid, {"good": Row([1] * 9)}, "main")
    finished(grid, {"good": Row([1] * 6)}, "pr")
    assert "3 questions that only the baseline has" in gate(bakeoff).stderr


def test_rewriting_the_reference_of_a_question_that_broke_is_pointed_out(ferries, island):
    ferries("--name", "main")
    questions = island / "questions.csv"
    questions.write_text(questions.read_text().replace("ferry 3?,140", "ferry 3?,7"))
    assert "Not compared: 1 question that changed" in ferries("--baseline", "main").stderr


def test_a_new_model_is_held_to_the_baseline_of_each_architecture(grid, bakeoff):
    grid.run(name="main", architectures=["chain", "closed_book"])
    grid.run(name="pr", architectures=["chain", "closed_book"], models=["openai:poor"])
    gated = gate(bakeoff)
    assert gated.returncode == 1
    assert "for chain on openai:good" in gated.stderr
    assert "for closed_book on openai:good" in gated.stderr


@pytest.mark.parametrize(("kept", "outcomes"), [(20, ["passed"] * 2), (10, ["failed", "passed"])])
def test_a_model_that_is_added_leaves_the_others_checked(grid, bakeoff, kept, outcomes):
    finished(grid, {"good": Row(share(20, 20)), "poor": Row(share(5, 20))}, "main")
    finished(
        grid, {"good": Row(share(kept, 20)), "poor": Row(share(5, 20)), "judge": Row(share(9, 20))}, "pr"
    )
    gated = gate(bakeoff, "--json")
    assert [each["outcome"] for each in json.loads(gated.stdout)["gates"]] == [*outcomes, "skipped"]
    assert gated.returncode == ("failed" in outcomes)


def test_a_model_that_takes_the_place_of_another_is_not_skipped(grid, bakeoff):
    finished(grid, {"good": Row(share(20, 20)), "poor": Row(share(5, 20))}, "main")
    finished(grid, {"judge": Row(share(9, 20)), "poor": Row(share(5, 20))}, "pr")
    assert gate(bakeoff).returncode == 2


@pytest.mark.parametrize(
    ("among", "found"),
    [
        (["/ci/app/agent.py:build", "chain"], "/ci/app/agent.py:build"),
        (["old/agent.py:build", "app/agent.py:build"], "app/agent.py:build"),
        (["old/agent.py:build", "new/agent.py:build"], None),
        (["app/other.py:build", "app/agent.py:build@k=1"], None),
    ],
)
def test_an_agents_file_is_known_from_any_folder_unless_two_have_its_name(among, found):
    assert same_cell(("m", "app/agent.py:build"), [("m", each) for each in among]) == (found and ("m", found))


def test_an_agent_that_could_be_either_of_the_baselines_is_not_skipped(ferries):
    for folder in ("old", "new", "app"):
        Path(folder).mkdir()
        Path(folder, "agent.py").write_text("def answer(question): return '140'")
    ferries("--name", "main", "--limit", 1, "--arch", "old/agent.py:answer", arch="new/agent.py:answer")
    assert "has no app/" in ferries("--baseline", "main", "--limit", 1, arch="app/agent.py:answer").stderr


def test_a_file_with_another_scorer_is_not_said_to_be_scored_again_in_place(ferries, bakeoff):
    Path("sc.py").write_text("def mine(answer): return 0.5")
    ferries("--name", "main", "--score", "sc.py:mine")
    bakeoff("export", "main", "--all", "-o", "main.zip")
    Path("sc.py").write_text("def mine(answer): return 1")
    gated = ferries("--score", "sc.py:mine", "--gate-on", "mine", "--baseline", "main.zip")
    assert "The scorers differ" in gated.stderr
    assert "bakeoff rescore" not in gated.stderr
