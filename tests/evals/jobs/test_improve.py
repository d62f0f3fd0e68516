"""Improving a prompt, through the command line, real HTTP and the store."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage

from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.tools.rag.toolbox import GRADE
from bakeoff.evals.jobs.improving import method
from bakeoff.evals.jobs.improving.teacher import proposal_in
from bakeoff.evals.jobs.improving.texts import Text
from bakeoff.evals.records.improvement import FEWEST_TRIALS
from bakeoff.evals.records.suite import Case
from bakeoff.evals.service.findings import differences, likely_cost
from bakeoff.evals.storage.improvements import Improvements
from support.improving import simulate
from support.server import Raw, Reply
from support.teaching import GOOD, classroom, is_teaching, write_boats

POOR = GOOD.replace("Be fair", "Be harsh")
OWN_AGENT = """
import re

def answer(question, style):
    return str(500 + int(re.search(r"\\d+", question)[0])) if "Count" in style else "No idea."

def modest(answer):
    return answer == "No idea."
"""


@pytest.fixture
def island(tmp_path, server):
    server.script = classroom(POOR, GOOD)
    return write_boats(tmp_path / "boats")


@pytest.fixture
def improve(bakeoff):
    def improve(*flags):
        usual = ["--prompt", "grade", "--teacher", "openai:judge", "--candidates", 2, "--max-trials", 24]
        return bakeoff("improve", "first", *usual, *flags)

    return improve


def boats_in(requests):
    return {f"q{int(n)}" for request in requests for n in re.findall(r"boat(\d\d)", request.text)}


def test_a_good_text_is_found_confirmed_saved_and_run(grid, improve, bakeoff, server, store):
    grid.work(grid.create("first"))
    server.requests.clear()
    done = improve("--save", "better.toml")
    assert done.returncode == 0
    assert "The new text is better: +1.00 on answer" in done.stdout
    assert "{+Be fair. +}" in done.stdout
    assert sum(each.done for each in store.all() if each.suite == "boats" and each.name != "first") == 24

    (improvement,) = Improvements(store).all()
    taught = [request for request in server.chats if is_teaching(request)]
    assert "Cause: the grader dropped the source" in taught[0].text
    assert "replies to this prompt: No." in taught[0].text
    raced = [request for request in server.chats if "Be harsh" in request.text]
    compared = store.suite(store.get(improvement.held_out_id))
    assert boats_in(raced)
    assert boats_in([*taught, *raced]).isdisjoint(case.id for case in compared.cases)

    server.requests.clear()
    assert improve().stdout == done.stdout
    assert server.chats == []

    ran = json.loads(bakeoff("run", "better.toml", "--limit", 1, "--json").stdout)
    assert [cell["answer"]["mean"] for cell in ran["cells"]] == [0, 1]


def test_no_held_out_question_reaches_the_teacher_however_often_it_is_asked(grid, improve, server, store):
    grid.work(grid.create("first"))
    server.script = classroom(*["$unknown"] * 40)
    server.requests.clear()
    done = improve("--candidates", 10, "--max-trials", 200)
    (improvement,) = Improvements(store).all()
    assert len(improvement.held_out) == 12
    # The cell failed every question, so the teacher has read all that it may.
    assert boats_in(server.chats) == set(improvement.practice)
    assert boats_in(server.chats).isdisjoint(improvement.held_out)
    assert "Its last reply used $unknown, which nothing would fill in." in done.stderr


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ("Sorry <3", "held no prompt: “Sorry <3”"),
        ("Reply between <prompt> and </prompt>.", "held no prompt"),
        ("<prompt>...</prompt>", "was an empty prompt"),
        (Reply(f"<prompt>{GOOD}", finish="length"), "was cut off"),
        (f"<prompt>{GRADE.text}</prompt>", "was the same text again"),
    ],
)
def test_nonsense_is_not_raced_nor_called_no_gain(grid, improve, server, reply, said):
    grid.work(grid.create("first", limit=1))
    server.script = lambda request: reply
    server.requests.clear()
    stopped = improve()
    assert stopped.returncode == 1
    assert said in stopped.stderr
    assert "No gain" not in stopped.stdout
    assert len(server.chats) == 4


def test_a_small_teacher_may_leave_out_the_tags_and_the_placeholders():
    proposal = proposal_in(AIMessage("Be fair. Answer Yes or No."), Text(GRADE.text), Credentials())
    assert proposal == "Document:\n$document\n\nQuestion:\n$question\n\nBe fair. Answer Yes or No."


def test_a_gain_at_another_score_s_expense_is_not_called_better(grid, improve, server):
    Path("mine.py").write_text(OWN_AGENT)
    grid.work(
        grid.create(
            "first",
            limit=2,
            models=[],
            architectures=["mine.py:answer@style=Count."],
            scores=["mine.py:modest"],
        )
    )
    server.script = classroom("Give up.")
    done = improve("--prompt", "style", "--score", "modest", "--candidates", 1)
    assert re.search(r"gains \+1.00 on modest .*, but is worse on answer", done.stdout)
    assert "The new text loses: -1.00 on answer" in done.stdout


def test_no_gain_is_a_result_and_a_second_try_is_told(grid, improve, server):
    grid.work(grid.create("first", limit=2))
    server.script = classroom()
    first = improve("--candidates", 1)
    assert first.returncode == 0
    assert "No gain confirmed: +0.00" in first.stdout
    assert "This is try" not in first.stdout
    assert "can race only" not in first.stdout
    second = improve("--candidates", 5)
    assert "This is try 2" in second.stdout
    assert "can race only 3 of 5 candidates" in second.stdout


def test_it_stops_at_the_cap_and_resumes_without_repeating(grid, improve, server, store):
    dollar_a_call = {"input": 10_000, "output": 0}
    prices = {"openai:good": dollar_a_call, "openai:judge": dollar_a_call}
    first = grid.work(grid.create("first", limit=2, concurrency=1, prices=prices))
    assert "about $48" in likely_cost(first.cells[0], 24)
    server.requests.clear()
    for cap, calls in ((1, 1), (8, 8), (30, 30)):
        stopped = improve("--max-cost", cap)
        assert stopped.returncode == 1
        assert f"Stopped at the spending cap of ${cap}." in stopped.stderr
        assert "Not finished." in stopped.stdout
        assert len(server.chats) == calls
    found = json.loads(improve("--max-cost", 100, "--json").stdout)
    assert found["gain_shown"]
    assert found["cost_usd"] == len(server.chats) == 2 + 24 * 2


@pytest.mark.parametrize("during", ["<failure>", "Be harsh"])
def test_an_outage_decides_nothing_and_is_resumed(grid, improve, server, during):
    grid.work(grid.create("first", limit=2))
    working = server.script
    server.script = lambda request: Raw(500) if during in request.text else working(request)
    stopped = improve("--json")
    assert stopped.returncode == 1
    assert json.loads(stopped.stdout)["best"] is None
    server.script = working
    assert json.loads(improve("--json").stdout)["gain_shown"]


def test_a_score_with_nothing_to_judge_is_no_outage(grid, improve, server):
    server.script = lambda request: "no" if request.fields else "It is red."
    grid.work(
        grid.create("first", limit=1, architectures=["chain"], judge="openai:judge", scores=["groundedness"])
    )
    server.script = lambda request: (
        "Use $documents for $question"
        if is_teaching(request)
        else ("no" if request.fields else "I don't know.")
    )
    done = improve("--prompt", "generate", "--score", "groundedness", "--candidates", 1)
    assert done.returncode == 1
    assert "Nothing could be compared." in done.stdout
    assert "No held-out question has a score for both texts." in done.stdout


def test_an_own_agent_s_text_option_is_improved(grid, improve, server):
    Path("mine.py").write_text(OWN_AGENT)
    grid.work(
        grid.create("first", limit=2, models=[], architectures=["mine.py:answer@style=Guess, quickly."])
    )
    server.script = classroom("Hurry.", "Count, then answer.")
    found = json.loads(improve("--prompt", "style", "--json").stdout)
    assert found["original"] == "Guess, quickly."
    assert found["best"] == "Count, then answer."
    assert found["gain_shown"]
    assert found["cost_usd"] is None


def test_a_bad_request_names_the_fix_and_stores_nothing(grid, improve, store):
    grid.work(grid.create("first", limit=1, architectures=["chain", "corrective_rag"]))
    cell = ["--cell", "corrective_rag"]
    for flags, said in (
        ([], "Give --cell as one of: chain on good; corrective_rag on good."),
        ([*cell, "--prompt", "hyde"], "It has: grade, generate."),
        ([*cell, "--score", "charm"], "is not a score of this run"),
        ([*cell, "--max-trials", 5], "greater than or equal to 24"),
        ([*cell, "--max-cost", 1], "needs a price"),
        (["--cell", "chain on openai:good", "--prompt", "generate"], "lost no points"),
    ):
        refused = improve(*flags)
        assert said in refused.stderr
        assert refused.returncode == 2
    assert Improvements(store).all() == []


def test_equal_texts_seldom_gain_and_a_good_one_mostly_does():
    assert sum(simulate(seed, 0.0, shared=0.5)[1].gain_confirmed for seed in range(10)) <= 1
    assert sum(simulate(seed, 0.2, shared=0.5)[1].gain_confirmed for seed in range(10)) >= 7


@given(st.lists(st.sampled_from(["Who?", "who? ", "Why?", "When?", "How?", "Where?"])), st.integers(0, 9))
def test_no_question_is_on_both_sides_even_under_two_ids(questions, seed):
    sides = method.split([Case(id=str(n), question=text) for n, text in enumerate(questions)], seed)
    practice, held_out = ({questions[int(id)].lower().strip() for id in ids} for ids in sides)
    assert practice.isdisjoint(held_out)
    assert sum(map(len, sides)) == len(questions)


@given(st.integers(FEWEST_TRIALS, 5000), st.integers(method.FEWEST_HELD_OUT, 500), st.integers(1, 9))
def test_the_stages_keep_to_the_budget_and_can_show_a_gain(max_trials, held_out, most_replicates):
    raced = method.race_budget(max_trials, held_out)
    questions, replicates = method.held_out_size(max_trials - raced, held_out, most_replicates)
    assert raced + 2 * questions * replicates <= max_trials
    assert questions >= method.FEWEST_HELD_OUT
    assert replicates >= 1


@given(st.text("ab \n"), st.text("ab \n"))
def test_the_differences_hold_both_texts_whole(old, new):
    parts = differences(old, new)
    assert "".join(text for change, text in parts if change != "added") == old
    assert "".join(text for change, text in parts if change != "removed") == new


@pytest.mark.parametrize(
    ("proposal", "fitted"),
    [
        ("Is $document apt?", "Is $document apt?"),
        ("Is ${document} apt for $5?", "Is ${document} apt for $5?"),
        ("Is it apt?", "Document:\n$document\n\nIs it apt?"),
    ],
)
def test_a_proposal_must_have_the_original_s_placeholders(proposal, fitted):
    assert Text("Grade $document.").fitted(proposal) == fitted
