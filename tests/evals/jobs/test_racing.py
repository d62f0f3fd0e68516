"""Races through the real scheduler, clients and store."""

import json
import time
import tomllib
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

from bakeoff.evals import api
from bakeoff.evals.analysis.comparing import Side, pair
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.records.slices import find_slice
from bakeoff.evals.records.trial import Score
from bakeoff.evals.reporting import charts, grids
from bakeoff.evals.reporting.measured import find_incomplete
from bakeoff.evals.reporting.racing import progress_of, why_not_race
from bakeoff.evals.reporting.verdict import decide
from support.racing import by_rate, riddle_in, write_suite
from support.server import Raw

BEST = ("openai:m100", "closed_book")
WORST = ("openai:m0", "closed_book")
DOLLAR_A_CALL = {"input": 10000, "output": 0}


@pytest.fixture
def riddles(tmp_path, server):
    server.script = by_rate
    return write_suite(tmp_path / "riddles", 60)


@pytest.fixture
def racing(grid, riddles):
    grid.defaults |= {"suite": str(riddles), "architectures": ["closed_book"], "race": True}
    grid.defaults |= {"models": [WORST[0], BEST[0]], "concurrency": 1}
    return grid


@pytest.fixture
def flags(riddles):
    models = ["--model", WORST[0], "--model", BEST[0]]
    return ["run", "--suite", riddles, *models, "--arch", "closed_book", "--name", "it", "--concurrency", 1]


def test_cells_drop_out_in_turn_and_none_is_missing(racing, store):
    models = [WORST[0], "openai:m60", BEST[0]]
    results = racing.run(models=models, replicates=3, prices=dict.fromkeys(models, DOLLAR_A_CALL))
    race = results.race
    assert results.experiment.state == "done"
    assert race.good_enough == (BEST,)
    assert list(race.dropped) == [("openai:m60", "closed_book"), WORST]
    assert len(results.rows(WORST)) == race.dropped[WORST].questions == 7
    assert set(results.trials["replicate"]) == {1}
    assert find_incomplete(store, results) == []
    assert f"took {race.trials} of the full grid's 540 trials" in progress_of(results)
    assert f"about ${round(race.saved, -1)}.00" in progress_of(results)
    assert "out after 7" in grids.score_grid(decide(results), "answer")
    assert "Out after 7 questions: 1.00 behind closed_book on m100" in grids.race_log(decide(results))
    assert "out after 7" in charts.score_heatmap(grids.heatmap_of(decide(results), "answer")).data[2].text[0]


def test_an_undecided_race_asks_every_question_before_any_replicate(racing, store):
    results = racing.run(limit=3, replicates=2)
    assert results.trials["replicate"].tolist() == [1] * 6 + [2] * 6
    assert not results.race.confirmed
    assert find_incomplete(store, results) == []
    assert "takes at least 6 questions" in results.experiment.warnings[0]


def test_a_race_stopped_by_its_cap_resumes_to_the_same_end(bakeoff, flags, server):
    prices = ["--price", f"{WORST[0]}=10000,0", "--price", f"{BEST[0]}=10000,0"]
    stopped = bakeoff(*flags, "--race", *prices, "--max-cost", 5)
    assert stopped.returncode == 1
    assert "The race is not over: 5 trials ran" in stopped.stderr
    assert bakeoff("resume", "it", "--max-cost", 100).returncode == 0
    assert "took 12 of the full grid's 360 trials" in bakeoff("resume", "it").stdout
    assert api.load("it").race.confirmed
    assert len(server.chats) == len({(chat.model, riddle_in(chat)) for chat in server.chats}) == 12


def test_a_quick_lane_waits_for_a_slow_one(racing, server):
    def slow_best(request):
        time.sleep(0.05 * (request.model == "m100"))
        return by_rate(request)

    server.script = slow_best
    results = racing.run(models=["fireworks:m0", BEST[0]])
    assert results.race.pick == BEST
    assert len(results.rows(("fireworks:m0", "closed_book"))) <= len(results.rows(BEST)) + 4


def test_a_trial_that_a_service_failed_is_tried_once_more(racing, server):
    server.script = lambda request: Raw(500) if len(server.chats) == 2 else by_rate(request)
    results = racing.run(models=["openai:m70", BEST[0]])
    assert results.race.confirmed
    assert set(results.trials["status"]) == {"ok"}
    assert results.experiment.state == "done"


def test_retrying_errors_reaches_a_cell_that_is_out(racing, server):
    def lose_the_first(request):
        lost = request.model == "m0" and riddle_in(request) == riddle_in(server.chats[0])
        return Raw(500) if lost else by_rate(request)

    server.script = lose_the_first
    ended = racing.run()
    assert ended.missing("answer", WORST) == 1
    server.script = by_rate
    retried = racing.work(ended.experiment, retry_errors=True)
    assert retried.missing("answer", WORST) == 0
    assert retried.experiment.done == ended.experiment.done
    assert retried.experiment.state == "done"


def test_an_exported_race_is_read_as_one_however_its_rows_are_sorted(racing, bakeoff, store):
    ran = racing.work(racing.create("it", models=[WORST[0], "openai:m60", BEST[0]]))
    bakeoff("export", "it", "-o", "it.csv")
    rows = pd.read_csv("it.csv").sort_values("case_id")
    rows.to_csv("it.csv", index=False)
    assert bakeoff("import", "it.csv", "--name", "copy").returncode == 0
    copy = Results(store, store.named("copy"))
    assert copy.race.dropped == ran.race.dropped
    assert decide(copy).headline == decide(ran).headline
    rows.drop(columns="race_place").to_csv("it.csv", index=False)
    assert "race_place" in bakeoff("import", "it.csv", "--name", "other").stderr


def test_a_slice_of_a_race_needs_as_much_evidence_as_the_race(racing, riddles):
    rows = "".join(f"q{n},What is the word for riddle {n}?,heron,all\n" for n in range(6))
    (riddles / "questions.csv").write_text(f"id,question,answer,tags\n{rows}")
    results = racing.run(margin=0)
    assert not decide(results).pick.confirmed
    assert not decide(results.sliced(find_slice("tag=all", results.suite.cases))).pick.confirmed


def test_the_gate_checks_the_pick_that_the_verdict_names(bakeoff, riddles):
    models = ["--model", "openai:m100", "--model", "openai:m101", "--arch", "closed_book"]
    prices = ["--price", "openai:m100=2,0", "--price", "openai:m101=1,0"]
    race = ["--race", "--margin", 0.3, "--concurrency", 8, "--fail-under", 0.5]
    found = json.loads(bakeoff("run", "--suite", riddles, *models, *prices, *race, "--json").stdout)
    checked = [gate["cell"]["model"] for gate in found["gates"] if gate["gate"] != "race" and gate["cell"]]
    assert checked == [found["recommendation"]["pick"]["model"]]


def test_the_others_race_on_while_a_model_is_down_and_a_resume_catches_it_up(racing, server):
    server.script = lambda request: Raw(500) if request.model == "m100" else by_rate(request)
    first = racing.run(models=[WORST[0], "openai:m70", BEST[0]])
    assert first.experiment.state == "failed"
    assert set(first.race.alive) == {("openai:m70", "closed_book"), BEST}
    assert max(Counter(first.trials["model"]).values()) < 30
    server.script = by_rate
    second = racing.work(first.experiment)
    assert second.race.good_enough[0] == BEST
    assert second.experiment.state == "done"


def test_questions_with_no_reference_do_not_count_against_anyone(racing, riddles):
    rows = "".join(f"q{n},What is the word for riddle {n}?,{'heron' * (n % 2)}\n" for n in range(60))
    (riddles / "questions.csv").write_text(f"id,question,answer\n{rows}")
    results = racing.run()
    assert results.race.good_enough == (BEST,)
    assert len(results.by_case("answer")[WORST]) == 6


def test_a_changed_score_reopens_a_race_and_a_resume_ends_it(racing, store):
    ended = racing.run()
    overruled = ended.trials["id"][ended.rows(BEST)[0]]
    store.trials.add_scores(overruled, {"answer": Score(0.0, scorer="person")})
    reopened = Results(store, store.get(ended.experiment.id))
    assert "The race is not over" in find_incomplete(store, reopened)[0].message
    assert "Resume it" in why_not_race(reopened, decide(reopened))
    resumed = racing.work(reopened.experiment)
    assert resumed.race.confirmed
    assert resumed.experiment.done == resumed.experiment.total > ended.experiment.total


def test_a_race_is_saved_to_a_file_and_run_from_python(bakeoff, flags, riddles):
    bakeoff(*flags, "--race", "--margin", 0.2, "--save", "race.toml")
    saved = tomllib.loads(Path("race.toml").read_text())
    report = api.run(riddles, saved["models"], ["closed_book"], race=saved["race"], margin=saved["margin"])
    assert report.race.margin == 0.2
    assert report.race.pick == BEST


def test_a_margin_of_one_is_refused(bakeoff, flags):
    refused = bakeoff(*flags, "--race", "--margin", 1)
    assert refused.returncode == 2
    assert "margin" in refused.stderr


def test_a_margin_without_a_race_is_warned_of(bakeoff, flags):
    assert "The margin has no effect" in bakeoff(*flags, "--margin", 0.1, "--limit", 1).stderr


def test_a_race_picks_the_cheaper_of_two_equal_models(racing):
    models = ["openai:m101", BEST[0]]
    prices = {models[0]: DOLLAR_A_CALL, models[1]: {"input": 1000, "output": 0}}
    results = racing.run(models=models, prices=prices, margin=0.2)
    assert (results.race.pick, results.race.decided) == (BEST, True)
    assert decide(results).pick.cell == BEST


def test_a_slice_of_a_race_counts_only_the_questions_that_were_asked(racing, riddles):
    rows = "".join(f"q{n},What is the word for riddle {n}?,heron,{'ab'[n % 2]}\n" for n in range(60))
    (riddles / "questions.csv").write_text(f"id,question,answer,tags\n{rows}")
    results = racing.run()
    assert sum(map(len, results.slices.values())) == results.trials["case_id"].nunique() < 60


def test_comparing_two_cells_of_a_race_allows_for_its_stopping(racing):
    results = racing.run()
    # Six wins out of six, which a test for a fixed number of questions would call significant.
    difference = pair(Side(results, WORST), Side(results, BEST), "answer").difference
    assert (len(results.rows(WORST)), difference.mean) == (6, 1)
    assert difference.p_value > 0.05
