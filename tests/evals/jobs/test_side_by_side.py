"""A judge's preference between two cells, and trying a rubric."""

import asyncio
import json
import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from bakeoff.agents.models.resources import Shared
from bakeoff.evals.analysis.side_by_side import SideBySide, tally
from bakeoff.evals.jobs.job import Job
from bakeoff.evals.jobs.judging import judge_side_by_side, preview_rubric
from bakeoff.evals.records.rubric import Rubric
from bakeoff.evals.records.settings import find_credentials
from support.server import Raw

PRICED = {"prices": {f"openai:{name}": {"input": 0, "output": 0} for name in ("poor", "good")}}
PRICED["prices"]["openai:judge"] = {"input": 1e4, "output": 0}


def verdict(yes):
    return json.dumps({"reason": "Compared.", "score": "yes" if yes else "no"})


def fair(request):
    reference, first = (re.search(f"<{tag}>\n(.*)", request.text)[1] for tag in ("reference", "first_answer"))
    return verdict(reference in first)


def work(store, function, **arguments):
    job = Job(Shared(store.home), find_credentials())
    with ThreadPoolExecutor(1) as thread:
        thread.submit(asyncio.run, job.run(partial(function, store=store, **arguments))).result()
    return job.status()


def poor_against_good(grid, **settings):
    """They differ on two of the four questions."""
    id = grid.run(models=["openai:poor", "openai:good"], architectures=["chain"], **settings).experiment.id
    return SideBySide((id, "openai:poor", "chain"), (id, "openai:good", "chain"), "openai:judge")


@pytest.mark.parametrize("first", [True, False])
def test_a_judge_that_goes_by_position_gives_only_ties(grid, store, server, first):
    asked = poor_against_good(grid)
    server.script = lambda request: verdict(first)
    work(store, judge_side_by_side, asked=asked)
    assert [outcome.winner for outcome in tally(store, asked).outcomes] == ["tie"] * 4


def test_wins_are_counted_and_paid_for_once_whichever_side_is_a(grid, store, server):
    asked = poor_against_good(grid, **PRICED)
    swapped = SideBySide(asked.b, asked.a, asked.judge)
    server.script = fair
    for each in (asked, asked, swapped):
        work(store, judge_side_by_side, asked=each)
    assert store.get(asked.a[0]).spent_usd == pytest.approx(4)
    assert tally(store, asked).difference.mean == 0.5
    assert tally(store, swapped).count("A") == 2
    assert tally(store, asked).longer_won == [True, True]


def test_a_failed_verdict_is_no_tie_and_is_asked_for_again_alone(grid, store, server):
    asked = poor_against_good(grid)
    server.script = lambda request: "Hmm" if "<first_answer>\nIt is 140" in request.text else fair(request)
    assert "1 call gave no verdict" in work(store, judge_side_by_side, asked=asked).error
    assert len(tally(store, asked).outcomes) == 3
    assert tally(store, asked).calls_left == 1


def test_nothing_is_asked_beyond_the_cap(grid, store, server):
    asked = poor_against_good(grid, max_cost_usd=1, **PRICED)
    store.spending.add(asked.a[0], "judge", 1)
    server.script = lambda request: Raw(500)
    assert "spending cap" in work(store, judge_side_by_side, asked=asked).error
    assert not [request for request in server.chats if request.model == "judge"]


def test_trying_a_rubric_is_paid_for_and_stores_no_score(grid, store):
    id = poor_against_good(grid, **PRICED).a[0]
    tried = work(
        store, preview_rubric, id=id, judge="openai:judge", rubric=Rubric(criteria=["Is kind", "Is short"])
    ).result
    assert [each["score"].value for each in tried] == [1] * 4
    assert store.get(id).spent_usd == pytest.approx(8)
    assert "preview" not in store.trials.score_names(id)
