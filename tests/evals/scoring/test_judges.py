import json

import ir_measures
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bakeoff.evals.analysis.calibration import agreement_with_people
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.records.trial import PERSON, Score
from bakeoff.evals.reporting.verdict import decide
from bakeoff.evals.scoring.groundedness import sentences
from bakeoff.evals.scoring.optional import OPTIONAL_SCORERS
from bakeoff.evals.tasks.rag.scorers import rank_measures
from support.island import competent
from support.server import Raw

names = st.sampled_from("abcdefgh")


@given(st.lists(names, min_size=1, unique=True), st.sets(names, min_size=1), st.integers(1, 10))
def test_rank_measures_agree_with_ir_measures(ranked, relevant, k):
    theirs = {
        "ndcg": ir_measures.nDCG @ k,
        "mrr": ir_measures.RR @ k,
        "precision": ir_measures.P @ k,
        "recall": ir_measures.R @ k,
    }
    run = {"q": {name: -float(rank) for rank, name in enumerate(ranked)}}
    found = ir_measures.calc_aggregate(theirs.values(), {"q": dict.fromkeys(relevant, 1)}, run)
    doubled = [name for name in ranked for _ in range(2)]
    assert rank_measures(doubled, relevant, k) == pytest.approx(
        {name: found[measure] for name, measure in theirs.items()}
    )


def test_the_judge_gives_its_reason_and_stands_apart_from_the_trial(grid, server):
    price = {"input": 1, "output": 10, "cached": 0.5}
    trials = grid.trials(
        models=["openai:poor"],
        judge="openai:judge",
        max_calls=4,
        prices={"openai:poor": price, "openai:judge": price},
    )
    assert [trial.scores["answer"].value for trial in trials] == [0, 0, 1, 1]
    assert trials[0].scores["answer"] == Score(0, "Compared them.", "judge/openai:judge/4")
    each = (80 * 1 + 20 * 0.5 + 10 * 10) / 1e6
    assert (trials[0].model_calls, trials[0].cost_usd, trials[0].judge_cost_usd) == pytest.approx(
        (4, 4 * each, each)
    )
    assert {request.body["temperature"] for request in server.chats if request.model == "judge"} == {0}


def test_listed_prices_are_used_and_unknown_is_not_zero(grid):
    trials = grid.trials(
        models=["openai:gpt-4o", "openai:good", "ollama:good"], architectures=["chain"], limit=1
    )
    costs = {trial.model: trial.cost_usd for trial in trials}
    listed = pytest.approx((80 * 2.5 + 20 * 1.25 + 10 * 10) / 1e6)
    assert costs == {"openai:gpt-4o": listed, "openai:good": None, "ollama:good": 0}
    assert (trials[2].usage.cached_tokens, trials[2].usage.reasoning_tokens) == (20, 4)


def test_a_failed_judge_leaves_the_score_missing_until_it_is_retried(grid, server):
    server.script = lambda request: Raw(500) if request.model == "judge" else competent(request)
    results = grid.run(judge="openai:judge")
    (cell,) = results.cells
    assert (cell.statuses, cell.missing, "answer" in cell.scores, cell.scores["trajectory"].mean) == (
        {"ok": 4},
        4,
        False,
        1,
    )
    server.script, before = competent, len(server.chats)
    (cell,) = grid.work(results.experiment, retry_errors=True).cells
    assert (cell.missing, cell.scores["answer"].mean) == (0, 1)
    assert [request.model for request in server.chats[before:]] == ["judge"] * 4


@pytest.mark.parametrize(("reply", "value"), [("I don't know.", 1), ("There are 120 steps.", 0)])
def test_an_unanswerable_question_is_scored_on_declining(grid, server, island, reply, value):
    (island / "questions.csv").write_text("question,answer,tags\nHow many steps?,,unanswerable\n")
    server.script = lambda request: reply
    assert grid.trials(architectures=["chain"])[0].scores["answer"].value == value


def test_reference_free_scores_run_without_references_and_mark_unsupported_sentences(grid, server, island):
    (island / "questions.csv").write_text("question\nHow many ride the island ferry?\n")

    def script(request):
        if request.model != "judge":
            return "It carries 140. Dr. J. Moss built it on the moon."
        bad = "moon" in request.text.partition("<sentence>")[2] or (
            "<passage>" in request.text and "140" not in request.text
        )
        return "no" if bad else "yes"

    server.script = script
    names = [name for name in OPTIONAL_SCORERS if name != "coverage"]
    results = grid.run(architectures=["chain", "closed_book"], judge="openai:judge", scores=names)
    chain, closed_book = grid.stored(results)
    assert chain.scores["groundedness"].parts == (
        ("It carries 140.", True),
        ("Dr. J. Moss built it on the moon.", False),
    )
    assert [chain.scores[name].value for name in names] == pytest.approx([1 / 3, 0.5, 1, 1, 1])
    assert [closed_book.scores[name].value for name in names] == [0, 0, 1, 1, None]
    assert ("answer" in chain.scores, results.lead_score) == (False, "answer_relevance")


def test_sentences_survive_decimals_and_lists():
    assert sentences("It is 3.5 m, i.e. tall. Yes!\n- one\n-") == ["It is 3.5 m, i.e. tall.", "Yes!", "- one"]


@pytest.mark.parametrize(
    "claims",
    [
        ["1. Buy a ticket.", "Keep it.", "\n2. Board.", "\n10) Sit."],
        ["It opened in 1931.[1]", "It shut in 1950.[2][3]", "Dr. Orr built it. [4]"],
        ["**It opened.**", "It shut.【1】", "It fell.[^2]", "It is gone."],
        ["**1.** Buy a ticket.", "\n### 2. Board"],
        ["1931."],
    ],
)
def test_numbers_and_citations_stay_with_their_sentences(claims):
    assert sentences(" ".join(claims)) == [claim.strip() for claim in claims]


def ask_only(island, **case):
    (island / "questions.csv").unlink()
    (island / "questions.jsonl").write_text(json.dumps({"question": "And how do I disable it?"} | case))


def judge_prompt(grid, server):
    server.script = lambda request: "Yes."
    grid.trials(architectures=["closed_book"], judge="openai:judge")
    return next(request.text for request in server.chats if request.model == "judge")


def test_the_lines_of_one_reference_are_not_alternatives(grid, server, island):
    ask_only(island, answer=["- Open it\n- Turn it\n- Shut it"])
    prompt = judge_prompt(grid, server)
    assert "<reference>\n- Open it\n- Turn it\n- Shut it\n</reference>" in prompt
    assert "any one" not in prompt


def test_the_judge_is_shown_alternatives_apart(grid, server, island):
    ask_only(island, answer=["Turn it", "Pull it"])
    prompt = judge_prompt(grid, server)
    assert "Turn it\n</reference>\n<reference_2>\nPull it" in prompt
    assert "any one of the references" in prompt


@pytest.mark.parametrize("case", [{"answer": "Turn it"}, {"tags": "unanswerable"}])
def test_the_judge_sees_what_a_follow_up_follows(grid, server, island, case):
    ask_only(island, history=[["user", "What is the foghorn?"], ["assistant", "A horn."]], **case)
    assert "user: What is the foghorn?" in judge_prompt(grid, server)


def test_two_versions_of_a_scorer_are_not_mixed_silently(grid, store):
    experiment = grid.work(grid.create("it", architectures=["chain"])).experiment
    assert "versions" not in " ".join(decide(Results(store, experiment)).warnings)
    store.trials.add_scores(next(store.trials.each(experiment.id)).id, {"answer": Score(1, "", "match/1")})
    assert "(match/1, match/3)" in " ".join(decide(Results(store, experiment)).warnings)


def test_scoring_again_reruns_no_agent_keeps_earlier_scores_and_respects_people(bakeoff, grid, server, store):
    experiment = grid.work(grid.create("it", models=["openai:poor"], architectures=["chain"])).experiment
    first = next(each for each in store.trials.each(experiment.id) if each.trial.case_id == "q1")
    store.trials.add_scores(first.id, {"answer": Score(1, "", PERSON)})
    before, server.script = len(server.chats), lambda request: "no"

    flags = ["--judge", "openai:judge", "--trajectory-mode", "subset", "--json"]
    (cell,) = json.loads(bakeoff("rescore", "it", *flags).stdout)["cells"]
    assert (cell["answer"]["mean"], cell["trajectory"]["mean"]) == (0.25, 1)
    assert {request.model for request in server.chats[before:]} == {"judge"}
    history = [score.scorer for name, score in store.trials.get(first.id).history if name == "answer"]
    assert history == ["match/3", PERSON, "judge/openai:judge/4"]
    assert {scorer: each.accuracy for scorer, each in agreement_with_people(store, experiment).items()} == {
        "match/3": 0,
        "judge/openai:judge/4": 0,
    }

    report = json.loads(bakeoff("rescore", "it", "--score", "answer_relevance", "--json").stdout)
    assert (
        report["cells"][0]["further_scores"]["answer_relevance"]["mean"],
        report["recommendation"]["warnings"],
    ) == (0, [])
    assert (
        json.loads(bakeoff("rescore", "it", "--judge", "match", "--json").stdout)["cells"][0]["answer"][
            "mean"
        ]
        == 0.5
    )
    assert bakeoff("rescore", "it", "--trajectory-mode", "loose").returncode == 2


def test_calibrate_counts_agreement_and_leaves_out_what_the_judge_could_not_read(bakeoff, server, tmp_path):
    rows = ["Q,a,yes,1"] * 4 + ["Q,a,no,0"] * 3 + ["Q,a,yes,0", "Q,a,no,1", "Q,a,no,TRUE", "Q,a,eh,1"]
    (tmp_path / "labels.csv").write_text("\n".join(["Question,Reference,Answer,Label", *rows]))
    server.script = lambda request: request.text.partition("<answer>\n")[2].partition("\n")[0]
    found = json.loads(bakeoff("calibrate", "labels.csv", "--judge", "openai:judge", "--json").stdout)
    assert len(found.pop("disagreements")) == 3
    assert found == pytest.approx(
        {
            "n": 10,
            "missing": 1,
            "accuracy": 0.7,
            "kappa": 0.4,
            "false_pass_rate": 0.25,
            "false_fail_rate": 1 / 3,
        }
    )


def test_calibrate_on_nq301(bakeoff, shared):
    found = json.loads(bakeoff("calibrate", shared / "nq301" / "labels.csv", "--json").stdout)
    assert (found["n"], found["accuracy"] >= 0.81, found["false_pass_rate"] <= 0.1) == (747, True, True)
