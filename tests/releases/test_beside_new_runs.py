"""A run from the first release, beside one made now. The default paths of a document suite differ."""

from pathlib import Path

import pytest
from releases import observing

from bakeoff.evals.service.extending import questions_for
from bakeoff.evals.storage.store import Store
from bakeoff.evals.suites.loading import load_suite

V1 = Path(__file__).parent / "v1"
AGAIN = ["run", "--suite", "island", "--model", "openai:good", "--arch", "chain", "--limit", 3]


@pytest.fixture(autouse=True)
def home(server, tmp_path):
    observing.unpack(V1, tmp_path, server.url)


@pytest.mark.parametrize("name", ["rag", "sql", "code", "calls", "errands"])
def test_an_untouched_suite_is_not_said_to_have_changed(store, name):
    experiment = store.named(name)
    questions = questions_for(store, experiment, load_suite(experiment.plan.suite))
    assert questions.notes == []
    assert questions.suite.trajectory == store.suite(experiment).trajectory


def test_other_accepted_paths_are_warned_of_and_fail_a_gate_even_after_scoring_again(bakeoff):
    assert bakeoff("rescore", "rag", "--score", "trajectory").returncode == 0
    assert bakeoff(*AGAIN, "--name", "now").returncode == 0
    cells = ["compare", "rag", "now", "--a", "chain on openai:good", "--b", "chain", "--json"]
    assert "accept different paths for 3" in bakeoff(*cells, "--score", "trajectory").stdout
    assert "different paths" not in bakeoff(*cells).stdout
    gated = bakeoff(*AGAIN, "--baseline", "rag", "--gate-on", "trajectory")
    assert (gated.returncode, "accepts different paths" in gated.stderr) == (1, True)


def test_a_run_that_began_before_consent_was_asked_for_keeps_only_what_it_had(tmp_path):
    said = {
        "calls": "The run starts the MCP server: tides.",
        "code": "The code is NOT isolated: no bubblewrap.",
    }
    for name, condition in said.items():
        observing.query(
            tmp_path / "home",
            "UPDATE experiments SET provenance = json_set(provenance, '$.conditions', json_array(?)) WHERE name = ?",
            condition,
            name,
        )
    plans = [Store().named(name).plan for name in ("calls", "code", "errands")]
    assert [(plan.allow_code, plan.unprotected) for plan in plans] == [
        (True, False),
        (True, True),
        (False, False),
    ]
