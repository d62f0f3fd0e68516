"""Where a rule would have to guess, or a reply commits to nothing."""

import json
from pathlib import Path

import pytest

from bakeoff.evals.scoring.pasting import Sources, own_words
from bakeoff.evals.trial.planned import NeedsJudge
from bakeoff.evals.trial.scorecard import GUESSED
from support.island import write_files
from support.server import call

FERRY = (
    "# The ferry\n\nThe island ferry carries 140 people. It leaves the harbour at nine each day. "
    "It was built in the old yard in 1968. Its captain keeps a parrot on the bridge."
)
PROSE = "It stays in dock all winter. A smaller boat carries the post."


def suite_of(*rows, **files):
    questions = "\n".join(map(json.dumps, rows))
    settings = '[retrieval]\nretriever = "bm25"\n'
    corpus = {f"corpus/{name}.md": text for name, text in files.items()}
    return str(write_files(Path("mine"), {"questions.jsonl": questions, "suite.toml": settings} | corpus))


@pytest.mark.parametrize(
    "pasted",
    [FERRY, f"[ferry.md]\n{FERRY}", json.dumps([{"text": FERRY}]), repr([FERRY, FERRY]), FERRY.upper()],
)
def test_pasted_text_is_known_in_any_wrapping(pasted):
    assert "140" not in own_words(pasted, [Sources([FERRY])], quotes=2)


@pytest.mark.parametrize("judge", [None, "openai:judge"])
@pytest.mark.parametrize(
    ("reply", "score"),
    [
        (FERRY, 0),
        (f"Here is what I found:\n{FERRY}", 0),
        (f"140.\n\nFrom the documents:\n{FERRY}", 1),
        ("The island ferry carries 140 people. It leaves the harbour at nine each day.", 1),
    ],
)
def test_of_a_mostly_pasted_reply_only_its_own_words_count(grid, server, judge, reply, score):
    usual = server.script
    server.script = lambda request: usual(request) if request.model == "judge" else reply
    suite = suite_of({"question": "How many ride the ferry?", "answer": "140"}, ferry=FERRY)
    (trial,) = grid.trials(suite=suite, architectures=["chain"], judge=judge)
    assert (trial.scores["answer"].value, trial.answer) == (score, reply)


def test_a_passage_may_be_quoted_whole_where_the_reference_is_prose(grid, server):
    server.script = lambda request: '{"score": "yes"}' if request.model == "judge" else FERRY
    suite = suite_of({"question": "Tell me of the ferry.", "answer": PROSE}, ferry=FERRY)
    (trial,) = grid.trials(suite=suite, architectures=["chain"], judge="openai:judge")
    assert trial.scores["answer"].value == 1


def test_a_reference_in_prose_asks_for_a_judge_before_any_call(grid, server, store):
    suite = suite_of({"question": "How many?", "answer": "140"}, {"question": "In winter?", "answer": PROSE})
    with pytest.raises(NeedsJudge):
        grid.create(suite=suite)
    assert server.chats == []


def test_a_reference_in_prose_may_be_left_to_a_scorer_of_one_s_own(grid):
    Path("mine.py").write_text("def close(answer, references):\n    return 0.5")
    suite = suite_of({"question": "In winter?", "answer": PROSE})
    assert (
        grid.run(suite=suite, architectures=["closed_book"], scores=["mine.py:close"]).lead_score == "close"
    )


def test_word_matching_does_not_replace_a_judge_s_score_on_prose(grid, bakeoff):
    suite = suite_of({"question": "In winter?", "answer": PROSE})
    results = grid.work(grid.create("it", suite=suite, architectures=["closed_book"], judge="openai:judge"))
    assert bakeoff("rescore", "it", "--judge", "match").returncode != 0
    assert grid.stored(results)[0].scores["answer"].scorer.startswith("judge/")


def test_a_guess_at_an_unanswerable_question_is_a_cause_of_its_own(grid, server):
    server.script = lambda request: "It is blue."
    suite = suite_of(
        {"question": "What colour is the ferry?", "tags": ["unanswerable"], "answer": ""}, ferry=FERRY
    )
    assert grid.trials(suite=suite, architectures=["chain"])[0].cause == GUESSED


def test_a_suite_with_nothing_to_retrieve_expects_no_path_even_of_a_trial_over_budget(grid, server):
    server.script = lambda request: call("retrieve_documents", query="ferry")
    suite = suite_of({"question": "How many?", "answer": "140"})
    results = grid.run(suite=suite, architectures=["react"], max_calls=2)
    assert results.cells[0].statuses == {"limit": 1}
    assert results.score_names == ["answer"]


def test_an_agent_whose_path_is_never_seen_has_none_when_it_fails(grid):
    Path("own.py").write_text("def answer(question):\n    assert 'ferry' in question\n    return '140'")
    assert "trajectory" not in grid.run(architectures=["own.py:answer"], models=[]).cells[0].scores


@pytest.mark.parametrize(("path", "score"), [("retrieve_documents > web_search", 1), ("web_search > a", 0)])
def test_the_final_reply_is_implied_in_an_expected_path(grid, server, path, score):
    steps = [call("retrieve_documents", query="ferry"), call("web_search", query="ferry"), "140"]
    server.script = lambda request: steps[len(request.results)]
    suite = suite_of({"question": "How many?", "answer": "140", "trajectory": path}, ferry=FERRY)
    (trial,) = grid.trials(suite=suite, architectures=["react"])
    assert trial.scores["trajectory"].value == score
    assert path in trial.scores["trajectory"].reason


@pytest.mark.parametrize(
    "reply", ["Hermes wraps each call in `<tool_call>` tags", "web_search (at noon): tags"]
)
def test_an_answer_that_speaks_of_calls_is_scored(grid, server, reply):
    server.script = lambda request: reply
    (trial,) = grid.trials(
        suite=suite_of({"question": "In what?", "answer": "tags"}), architectures=["react"]
    )
    assert trial.scores["answer"].value == 1
