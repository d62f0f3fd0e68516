"""Each file beside this one adds something to Bakeoff. Its test only lists it, and then uses it."""

import json
from pathlib import Path

from bakeoff.agents import architectures
from bakeoff.agents.architectures import ARCHITECTURES, Architecture
from bakeoff.evals.scoring.optional import OPTIONAL_SCORERS
from bakeoff.evals.tasks import TASK_TYPES
from extensions.brevity import Brevity
from extensions.glossary import Glossary
from extensions.sudden_death import SuddenDeath


def test_an_agent_that_is_no_graph_is_traced_and_scored(grid, monkeypatch):
    monkeypatch.setattr(architectures, "__path__", [*architectures.__path__, str(Path(__file__).parent)])
    monkeypatch.setitem(ARCHITECTURES, "no_graph", Architecture("no_graph"))
    trials = grid.trials(architectures=["no_graph"])
    assert [trial.scores["answer"].value for trial in trials] == [1, 1, 1, 0]
    assert trials[0].trajectory == ("retrieve_documents", "generate_answer")
    assert trials[0].scores["recall"].value == 1
    assert trials[0].usage.input_tokens == 100


def test_a_scorer_serves_a_run_and_a_rescore(grid, bakeoff, monkeypatch):
    monkeypatch.setitem(OPTIONAL_SCORERS, Brevity.name, Brevity)
    results = grid.run(architectures=["chain"], scores=["brevity"], max_calls=4)
    assert results.scores["brevity"].mean() == 0.5
    assert results.meaning("brevity") == Brevity.meaning
    earlier = grid.run(architectures=["chain"], max_calls=4).experiment
    report = json.loads(bakeoff("rescore", earlier.name, "--score", "brevity", "--json").stdout)
    assert report["cells"][0]["further_scores"]["brevity"]["mean"] == 0.5


def test_a_kind_reuses_corrective_rag(bakeoff, monkeypatch):
    monkeypatch.setitem(TASK_TYPES, Glossary.name, Glossary())
    Path("island.terms").write_text("lighthouse: 38 metres\nferry: 140")
    run = ["run", "--suite", "island.terms", "--model", "openai:good", "--replicates", 1, "--json", "--arch"]
    report = json.loads(bakeoff(*run, "corrective_rag").stdout)
    (cell,) = report["cells"]
    assert {tile["column"]: tile["mean"] for tile in report["pictures"]["By initial"]} == {"f": 1, "l": 1}
    assert cell["answer"]["mean"] == 1
    assert cell["trials"] == 2
    assert "does not fit a glossary suite" in bakeoff(*run, "sql_graph").stderr


def test_a_schedule_drops_a_beaten_cell_and_the_run_is_done(grid):
    results = grid.work(grid.create(models=["openai:good", "openai:poor"]), schedule=SuddenDeath)
    assert [cell.trials for cell in results.cells] == [4, 1]
    assert results.experiment.state == "done"
