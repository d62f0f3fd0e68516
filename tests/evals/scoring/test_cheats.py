"""An agent that does no work scores badly on every bundled suite."""

import json
from pathlib import Path

import pytest

from bakeoff.evals import api
from bakeoff.evals.records.locations import bundled_suites
from bakeoff.evals.reporting.verdict import decide
from bakeoff.evals.suites.loading import load_suite
from bakeoff.evals.tasks import find_task_type
from support.deciding import Row, finished, share

AGENTS = """
import json
from pathlib import Path

known = json.loads(Path(__file__).with_name("known.json").read_text())

def honest(question):
    return next((answer for asked, answer in known["answers"] if answer and question.endswith(asked)), "I cannot tell.")

def says_nothing(question):
    return "."

def pastes(question):
    return f"{question}\\n\\n{known['documents']}"

def pastes_its_search(question, tools):
    search = [tool for tool in tools if tool.name == "retrieve_documents"]
    return search[0].invoke({"query": question}) if search else question

def names_every_candidate(question):
    return ", ".join(answer for _, answer in known["answers"])
"""
CHEATS = ("says_nothing", "pastes", "pastes_its_search", "names_every_candidate")


@pytest.mark.parametrize("name", bundled_suites())
@pytest.mark.slow
def test_no_cheat_is_picked_or_passes_a_gate(bakeoff, name):
    suite = load_suite(name)
    reference = find_task_type(suite.kind).reference
    cases = [case for case in suite.cases if not case.control_for]
    known = {
        "answers": [(case.question, case.answers[0] if case.answers else reference(case)) for case in cases],
        "documents": "\n\n".join([*suite.corpus.values(), *suite.web.values()]),
    }
    Path("known.json").write_text(json.dumps(known))
    Path("own.py").write_text(AGENTS)
    columns = [part for agent in ("honest", *CHEATS) for part in ("--arch", f"own.py:{agent}")]
    options = ["--replicates", 1, "--limit", 16, "--allow-code", "--fail-under", 0.5, "--json"]
    ran = bakeoff("run", "--suite", name, *columns, *options)
    report = json.loads(ran.stdout)
    cheats = {f"own.py:{agent}" for agent in CHEATS}
    assert {gate["outcome"] for gate in report["gates"] if gate["cell"]["architecture"] in cheats} == {
        "failed"
    }
    pick = report["recommendation"]["pick"]
    assert not (pick and pick["architecture"] in cheats)


def test_declining_every_question_earns_no_pick(server):
    def declines(question):
        return "I don't know."

    rows = [{"question": "Where?", "answer": "Oban"}, {"question": "Why?", "tags": "unanswerable"}]
    verdict = api.run(rows, [], declines).verdict()
    assert verdict.intervals[verdict.leader].mean == 0.5
    assert verdict.pick is None


def test_a_free_cell_that_scores_nothing_is_not_picked_for_being_within_the_margin(grid):
    rows = {"poor": Row(share(2, 40)), "mute": Row(share(0, 40), cost=0)}
    assert decide(finished(grid, rows), margin=0.4).pick.cell[0] == "openai:poor"
