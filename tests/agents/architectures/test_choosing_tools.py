"""The bundled tools and tasks, through every architecture that fits them."""

import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.tools.catalogue.bundled import bundled_tools
from bakeoff.evals.suites.loading import load_suite
from bakeoff.evals.tasks.tools.tool_sets import ToolSets, expected, needed
from support.island import write_files
from support.server import call

SUITE = load_suite("tools")
TOOLS = {tool.name: tool for tool in bundled_tools()}
CASES = {case.id: case for case in SUITE.cases}


def solver(request):
    """Follows a task's worked solution with the tools it is shown, and answers only from their results."""
    case = next(case for case in SUITE.cases if case.question in request.text)
    left = [step for step in case.paths[0][:-1] if f"did {step.name} " not in request.text]
    if "tools" in request.fields:
        return json.dumps({"tools": [step.name for step in left]})
    if "choice" in request.fields:
        return json.dumps({"choice": TOOLS[left[0].name].domain if left else "finish"})
    done, left = left[: len(request.results)], left[len(request.results) :]
    if left and left[0].name in request.tools:
        return call(left[0].name, **left[0].arguments)
    seen = " ".join(request.results) or request.text
    found = case.answers[0] if case.answers[0] in seen and not left else "unknown"
    return "".join(f"I did {step.name} first. " for step in done) + f"It is {found}."


def only(tmp_path, *ids):
    rows = [
        {"id": id, "question": case.question, "answer": case.answers, "trajectory": " > ".join(names)}
        for id in ids
        for case in [CASES[id]]
        for names in [[step.name for step in case.paths[0]]]
    ]
    files = {"suite.toml": 'kind = "tools"', "questions.json": json.dumps(rows)}
    return str(write_files(tmp_path / "some", files))


def test_every_task_can_be_solved_with_the_tools_and_none_without(grid, server):
    server.script = solver
    labels = ["react", "tool_router@select=model", "supervisor", "closed_book"]
    trials = grid.trials(suite="tools", architectures=labels)
    assert len(TOOLS) >= 40
    assert len(trials) >= 30 * 4
    for trial in trials:
        score = trial.architecture != "closed_book"
        assert (trial.scores["answer"].value, trial.scores["trajectory"].value) == (score, score), (
            trial.answer
        )


def test_every_bundled_single_step_call_runs_and_every_tool_is_used():
    single = load_suite("tool_calls").cases
    for name, accepted in (each for case in single for each in expected(case)):
        assert asyncio.run(TOOLS[name].run({key: values[0] for key, values in accepted.items()}))
    others = {
        "add_days": ({"start": "2031-02-27", "days": 3}, "2031-03-02"),
        "convert_length": ({"value": 2, "source": "mi", "target": "km"}, "3.219"),
        "split_bill": ({"amount": 50, "people": 3}, "16.67"),
        "empty_basket": ({}, "Emptied."),
    }
    for name, (arguments, result) in others.items():
        assert asyncio.run(TOOLS[name].run(arguments)) == result
    assert set(others).union(*map(needed, (*single, *SUITE.cases))) == TOOLS.keys()


def test_a_booking_or_a_basket_does_not_outlast_its_trial(grid, server, tmp_path):
    server.script = solver
    trials = grid.trials(suite=only(tmp_path, "t05", "t16"), architectures=["react"], replicates=3)
    assert [(trial.scores["answer"].value, trial.failed_calls) for trial in trials] == [(1, 0)] * 6


def test_specialists_see_their_own_tools_and_nest_in_the_trace(grid, server, tmp_path):
    server.script = solver
    (trial,) = grid.trials(suite=only(tmp_path, "t24"), architectures=["supervisor"])
    assert trial.trajectory == (
        *("hand_over", "train_fare", "hand_over", "convert_currency", "hand_over", "generate_answer"),
    )
    spans = {span.id: span for span in trial.spans}
    fare = next(span for span in trial.spans if span.name == "train_fare")
    assert spans[spans[fare.parent_id].parent_id].name == "specialist"
    shown = [
        {TOOLS[name].domain for name in chat.tools if name in TOOLS} for chat in server.chats if chat.tools
    ]
    assert shown == [{"travel"}, {"travel"}, {"sums"}, {"sums"}]


def test_specialists_spend_the_trials_budget(grid, server, tmp_path):
    server.script = solver
    (trial,) = grid.trials(suite=only(tmp_path, "t24"), architectures=["supervisor"], max_calls=4)
    assert (trial.status, trial.model_calls) == ("limit", 4)


def test_a_router_that_drops_a_needed_tool_loses_for_it(grid, server, tmp_path):
    server.script = solver
    labels = ["tool_router@k=1", "tool_router@k=12"]
    suite, options = only(tmp_path, "t29"), {"embedder": "openai:words"}
    narrow, wide = grid.trials(suite=suite, architectures=labels, options=options)
    assert (narrow.scores["answer"].value, narrow.cause) == (0, "routed away from a needed tool")
    assert narrow.evidence[0].tools == ("track_parcel",)
    assert len(wide.evidence[0].tools) == 12
    assert {len(chat.tools) for chat in server.chats} == {1 + 1, 12 + 1}


def test_every_cell_is_offered_the_same_smaller_set(grid, server, tmp_path):
    server.script = solver
    labels, models = ["react@tools=6", "tool_router@tools=6,k=6"], ["openai:good", "ollama:good"]
    options = {"embedder": "openai:words"}
    trials = grid.trials(suite=only(tmp_path, "t30"), architectures=labels, models=models, options=options)
    assert [trial.scores["answer"].value for trial in trials] == [1] * 4
    (offered,) = {tuple(chat.tools) for chat in server.chats}
    assert (len(offered), offered[-1]) == (6 + 1, "search_result")


@given(st.sampled_from(SUITE.cases), st.integers(3, len(TOOLS) - 1), st.integers(0, 9))
def test_a_smaller_set_holds_the_needed_tools_and_lies_within_a_larger(case, size, seed):
    sets = ToolSets(SUITE, bundled_tools())
    small, large = ({tool.name for tool in sets.offered(case, n, seed)} for n in (size, size + 1))
    assert needed(case) <= small < large
    assert len(small) == size


@pytest.mark.parametrize(("size", "message"), [(2, "too few"), (99, "more than the suite's"), (0, "tools: ")])
def test_a_size_that_cannot_be_met_is_refused(grid, size, message):
    with pytest.raises(InputError, match=message):
        grid.create(suite="tools", architectures=[f"react@tools={size}"])


def test_an_oversized_result_is_searched_and_stays_out_of_the_context(grid, server, tmp_path):
    turns = [
        call("search_result", result=1, query="Amber Auk"),
        call("read_ship_register"),
        call("search_result", result=1, query="Amber Auk Pride"),
        f"It is {CASES['t31'].answers[0]}.",
    ]
    server.script = lambda request: turns[len(request.results)]
    trials = grid.trials(suite=only(tmp_path, "t31"), architectures=["react"], replicates=2, concurrency=1)
    early, notice, found = server.chats[-1].results
    assert early.startswith("Error")
    assert "15,878 characters" in notice
    assert "Hasty Grebe Venture" in notice
    assert "Amber Auk Pride" in found
    assert "Amber Auk Pride" not in notice
    assert max(len(notice), len(found)) <= 1500
    assert [trial.scores["trajectory"].value for trial in trials] == [1, 1]
