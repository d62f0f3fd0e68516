"""What the pages say of a trial and of a cell's paths, and what they call things."""

import pytest

from bakeoff.agents.runtime.values import Message, ToolCall
from bakeoff.evals.reporting import grids, paths, trial_page
from bakeoff.evals.reporting.blocks import read
from bakeoff.evals.reporting.names import Names
from bakeoff.evals.reporting.report import report_json
from bakeoff.evals.reporting.verdict import decide
from bakeoff.evals.reporting.waterfall import first_to_read
from bakeoff.evals.reporting.wording import describe_progress
from support.app import wait_for
from support.island import competent
from support.server import Raw


@pytest.mark.parametrize(
    ("models", "short"),
    [
        (["embedded:org/a", "ollama:llama3.1:8b"], ["a", "llama3.1:8b"]),
        (["openai:a", "lab:org/a", "lab:b"], ["openai:a", "lab:a", "b"]),
        (["lab:one/a", "lab:two/a"], ["one/a", "two/a"]),
        (["llama3.1:8b"], ["llama3.1:8b"]),
    ],
)
def test_a_name_grows_only_to_tell_two_apart(models, short):
    names = Names((model, "react") for model in models)
    assert [names.models[model] for model in models] == short


def test_json_keeps_the_names_that_the_verdict_shortens(grid):
    results = grid.run()
    verdict = decide(results)
    assert "corrective_rag on good" in verdict.sentences[0]
    assert "corrective_rag on openai:good" in report_json(verdict)["recommendation"]["text"]


def test_a_prompt_is_laid_out_as_messages_calls_and_passages():
    call = Message("assistant", "", (ToolCall("1", "find", {"q": "x"}),))
    messages = read([Message("user", "Hi"), call, Message("tool", "[1] One.\n\n[2] Two.")], None)
    assert [[block.shape for block in each.inside] for each in messages] == [
        ["text"],
        ["call"],
        ["passage"] * 2,
    ]


def test_each_route_has_its_own_shares(grid):
    index, web = paths.route_graphs(grid.run(), ("openai:good", "corrective_rag"))
    searched = '"grade_documents" -> "web_search" [style=dashed label="  100% "'
    assert searched in web.dot
    assert searched not in index.dot


def test_a_failed_query_is_shown_with_its_error_and_opened(grid, server):
    server.script = lambda request: "SELECT nme FROM customers"
    results = grid.run(suite="shop", architectures=["sql_graph"], limit=1)
    (trial,) = grid.stored(results)
    assert "a query failed" in trial_page.banner(results, trial)
    assert "no such column" in trial_page.trace_panels(results, trial)
    assert first_to_read(trial, None).name == "check_query"


def test_an_empty_heatmap_gives_its_reason(grid, island):
    (island / "questions.csv").write_text("question\nHow tall is the island lighthouse?\n")
    assert "no reference answers" in grids.score_grid(decide(grid.run()), "answer")


def test_a_retry_counts_only_the_lost_trials(grid, server, store):
    server.script = lambda request: Raw(400, "No.") if "Lima" in request.text else competent(request)
    experiment = grid.run().experiment
    shown = []

    def script(request):
        wait_for(lambda: not store.get(experiment.id).activity["doing"])
        shown.append(describe_progress(store.get(experiment.id)))
        return competent(request)

    server.script = script
    grid.work(experiment, retry_errors=True)
    assert shown[0] == ("0 of 1 trials", 0)
