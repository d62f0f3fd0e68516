"""Growing an experiment runs only what is new."""

import json
from dataclasses import replace

import pytest

from bakeoff.evals.analysis.results import Results
from bakeoff.evals.records.provenance import Provenance
from bakeoff.evals.reporting.standings import standings
from bakeoff.evals.reporting.verdict import decide
from support.racing import by_rate, write_suite

HEADER = "id,question,answer,route,sources\n"


def ferries(numbers, prefix="q"):
    return "".join(f"{prefix}{n},How many ride island ferry {n}?,140,index,ferry.md\n" for n in numbers)


@pytest.fixture
def first(grid, island):
    """One cell is always right and one always wrong, on 3 of 30 questions."""
    (island / "questions.csv").write_text(HEADER + ferries(range(30)))

    def first(**settings):
        settings = {"architectures": ["chain", "closed_book"], "limit": 3} | settings
        return grid.work(grid.create("it", **settings))

    return first


def now(store):
    return Results(store, store.named("it"))


def asked(store):
    return [case.question for case in now(store).suite.cases]


def test_every_way_of_growing_runs_only_the_new_trials(first, bakeoff, store, server):
    before = first(architectures=["closed_book"])
    calls = len(server.requests)
    flags = ["--model", "openai:poor", "--arch", "chain", "--limit", 4, "--replicates", 2]
    ran = bakeoff("extend", "it", *flags)
    assert ran.returncode == 0, ran.stderr
    assert "29 new trials" in ran.stderr
    after = now(store)
    assert [cell.trials for cell in after.cells] == [8] * 4
    assert set(before.trials["id"]) < set(after.trials["id"])
    assert sum("chat" in request.path for request in server.requests[calls:]) == 29
    assert list(after.cases)[:3] == list(before.cases)
    assert after.experiment.state == "done"
    assert set(after.experiment.provenance.code) == {"chain", "closed_book"}
    assert [warning for warning in after.experiment.warnings if "event loop" not in warning] == []


def test_a_second_look_needs_more_evidence_even_after_an_export(first, bakeoff, store):
    first()
    found = json.loads(bakeoff("extend", "it", "--limit", 6, "--json").stdout)
    assert found["comparisons"][0]["adjusted_p"] == pytest.approx(2 / 2**6)
    assert found["recommendation"]["winner"] is None
    assert decide(Results(store, replace(store.named("it"), provenance=Provenance()))).ranking.clear
    bakeoff("export", "it", "-o", "it.csv")
    bakeoff("import", "it.csv", "--name", "copy")
    assert not decide(Results(store, store.named("copy"))).ranking.clear


@pytest.mark.parametrize(
    ("flags", "code", "said"),
    [
        ([], 2, "adds no trial"),
        (["--model", "openai:good", "--limit", 3], 2, "adds no trial"),
        (["--limit", 2], 2, "can only grow"),
        (["--replicates", 0], 2, "can only grow"),
        (["--arch", "nonesuch"], 2, "nonesuch"),
        (["--limit", 5, "--margin", 0.1], 2, "goes with --settle"),
        (["--limit", 5, "--max-cost", 1], 2, "needs a price"),
    ],
)
def test_a_refusal_changes_nothing(first, bakeoff, store, flags, code, said):
    before = first(architectures=["closed_book"], limit=3).experiment
    ran = bakeoff("extend", "it", *flags)
    assert ran.returncode == code
    assert said in ran.stderr
    assert store.named("it") == before


def test_a_running_experiment_is_left_alone(first, bakeoff, store):
    before = first().experiment
    with store.lease(before.id):
        assert "is running" in bakeoff("extend", "it", "--limit", 5).stderr
    assert store.named("it") == before


def test_the_cap_counts_what_was_spent_before(first, bakeoff, store):
    prices = {"openai:good": {"input": 1000, "output": 1000}}
    spent = first(prices=prices, concurrency=1).experiment.spent_usd
    assert "reached its spending cap" in bakeoff("extend", "it", "--limit", 9, "--max-cost", spent / 2).stderr
    ran = bakeoff("extend", "it", "--limit", 9, "--max-cost", spent * 1.5)
    assert f"Estimated cost: ${float(f'{2 * spent:.2g}'):.2f}" in ran.stderr
    assert store.named("it").state == "stopped"
    assert bakeoff("resume", "it", "--max-cost", 1000).returncode == 0
    assert store.named("it").done == 18


def test_added_questions_are_used_and_edited_ones_are_not(first, bakeoff, store, island):
    first(architectures=["closed_book"])
    before = asked(store)
    used = list(now(store).cases)
    moved = f"moved,{before[1]},140,index,ferry.md\n"
    edited = f"{used[0]},Who runs the island bakery?,Ilsa Varn,index,bakery.md\n"
    (island / "questions.csv").write_text(HEADER + edited + moved + ferries([77], "new"))
    ran = bakeoff("extend", "it", "--limit", 9)
    assert asked(store) == [*before, "How many ride island ferry 77?"]
    assert "changed or lost 3 questions" in ran.stderr
    assert "only 4 questions" in ran.stderr


def test_changed_documents_are_not_mixed_in(first, bakeoff, store, island):
    first(architectures=["chain"])
    (island / "corpus/ferry.md").write_text("The island ferry carries 9.")
    assert "documents or settings have changed" in bakeoff("extend", "it", "--limit", 5).stderr
    assert now(store).cells[0].scores["answer"].mean == 1


def test_settling_races_to_a_decision(first, bakeoff, store):
    assert decide(first()).open
    assert "bakeoff extend it --settle" in bakeoff("report", "it").stdout
    ran = bakeoff("extend", "it", "--settle")
    assert ran.returncode == 0, ran.stderr
    assert "Up to 54 new trials" in ran.stderr
    results = now(store)
    pick, dropped = standings(decide(results))
    assert pick.name == "chain on good"
    assert pick.standing == "pick, confirmed"
    assert dropped.standing.startswith("out after")
    assert results.experiment.done < 40
    assert "settled already" in bakeoff("extend", "it", "--settle").stderr
    assert "race is decided" in bakeoff("extend", "it", "--replicates", 2).stderr
    assert bakeoff("extend", "it", "--model", "openai:poor").returncode == 0
    assert len(now(store).race.dropped) == 3


def test_a_narrower_margin_uses_the_questions_that_a_race_never_reached(
    grid, bakeoff, store, server, tmp_path
):
    server.script = by_rate
    settings = {"models": ["openai:m50", "openai:m100"], "architectures": ["closed_book"], "concurrency": 1}
    suite = str(write_suite(tmp_path / "riddles", 60))
    before = grid.work(grid.create("it", suite=suite, race=True, margin=0.5, **settings))
    ran = bakeoff("extend", "it", "--settle", "--margin", 0.05)
    assert ran.returncode == 0, ran.stderr
    assert now(store).race.good_enough == (("openai:m100", "closed_book"),)
    assert len(server.chats) == now(store).experiment.done > before.experiment.done


def test_a_suite_with_no_unused_question_is_too_small(grid, bakeoff):
    grid.work(grid.create("it", architectures=["chain", "closed_book"]))
    assert "too small to settle it" in bakeoff("extend", "it", "--settle").stderr


def test_a_run_says_what_its_size_can_show(bakeoff, island):
    ran = bakeoff(
        "run", "--suite", island, "--model", "openai:good", "--arch", "chain", "--arch", "closed_book"
    )
    assert "With 4 questions, no cell can be a confirmed winner: 2 cells need at least 6." in ran.stderr
