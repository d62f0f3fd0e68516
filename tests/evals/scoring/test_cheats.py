"""An agent that does no work scores badly on every bundled suite."""

import json
from pathlib import Path

import pytest

from bakeoff.evals.records.locations import bundled_suites
from bakeoff.evals.suites.loading import load_suite
from bakeoff.evals.tasks import find_task_type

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
    # The honest agent only recites references, which is not enough to write code or call a tool.
    honest = report["cells"][0]["answer"]["mean"] > 0.5
    assert not (pick and pick["architecture"] in cheats and (honest or pick["shown"]))
