"""Traces that real instrumentation wrote. `record_traces.py` made them."""

import json
import random
from itertools import count
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from bakeoff.agents.runtime.errors import InputError
from support.logs import table

RECORDED = Path(__file__).parent / "recorded"
FILES = ["langgraph", "langgraph_twice", "langsmith", "pydantic_ai", "openai_agents", "smolagents"]
ANSWERS = {
    "When is the first ferry?": {"time": "07:00", "pier": 2},
    "When is the first bus?": {"time": "06:30", "pier": 2},
}
names = map(str, count())


@pytest.mark.parametrize("name", FILES)
def test_a_request_is_one_answer_with_the_server_s_count(read, name):
    billed = json.loads((RECORDED / f"{name}.billed.json").read_text())
    answers = [(case, trial) for case, trial in read(RECORDED / f"{name}.jsonl") if case.question in ANSWERS]
    assert [case.question for case, _ in answers] == [question for question in billed if question in ANSWERS]
    for case, trial in answers:
        counts = trial.usage.input_tokens, trial.usage.output_tokens, trial.model_calls
        assert counts == tuple(billed[case.question].values())
        assert (trial.status, trial.model, trial.output) == ("ok", "big", ANSWERS[case.question])
        assert json.loads(trial.answer) == ANSWERS[case.question]
        assert [call.name for call in trial.calls if call.error] == ["timetable"]
        assert [step for step in trial.trajectory if step.startswith(("harbour", "timetable"))] != []
        assert "timetable" not in trial.trajectory
        assert "Never promise a refund." in trial.messages[0].text


@pytest.mark.parametrize("name", ["langgraph", "langsmith", "pydantic_ai", "openai_agents", "smolagents"])
def test_an_outage_is_missing_from_the_cell_of_the_other_answers(read, name):
    (_, first), _, (case, failed) = read(RECORDED / f"{name}.jsonl")
    assert (case.question, failed.status, failed.key[:2]) == (
        "When is the first tram?",
        "provider_error",
        first.key[:2],
    )


def test_a_run_that_raised_before_writing_its_root_is_a_failure(read):
    text = (RECORDED / "smolagents.jsonl").read_text()
    text = text.replace("InternalServerError", "TypeError")
    text = text.replace("Error code: 503 - The service is overloaded.", "No such argument.")
    (_, first), _, (_, failed) = read(table(text, "log.jsonl"))
    assert (failed.status, failed.key[:2]) == ("agent_error", first.key[:2])


def test_a_trace_that_is_cut_after_a_failed_tool_is_no_failure(read, store):
    lines = (RECORDED / "smolagents.jsonl").read_text().splitlines(keepends=True)
    assert len(read(table("".join(lines[:16]), "log.jsonl"))) == 1
    assert "1 whose trace has no root" in store.named("log").warnings[0]


def substance(answers):
    return sorted(
        (
            case.question,
            trial.key,
            trial.status,
            trial.answer,
            trial.usage,
            trial.latency_s,
            trial.trajectory,
            trial.spans,
        )
        for case, trial in answers
    )


@pytest.mark.parametrize("name", FILES)
@settings(
    max_examples=5,
    deadline=None,
    derandomize=True,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(seed=st.integers(0, 2**32))
def test_shuffled_split_repeated_and_cut_files_end_with_the_same_answers(read, store, name, seed):
    chance = random.Random(seed)
    lines = (RECORDED / f"{name}.jsonl").read_text().splitlines(keepends=True)
    whole, pieced = next(names), next(names)
    expected = substance(read(RECORDED / f"{name}.jsonl", whole))
    if chance.random() < 0.7:
        lines += chance.choices(lines, k=5)
        chance.shuffle(lines)
    cuts = sorted(chance.sample(range(1, len(lines)), chance.randint(1, 4)))
    files = ["".join(lines[start:end]) for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    growing = chance.choice(files)
    files += [chance.choice(files), growing[: chance.randint(growing.index("\n"), len(growing))]]
    chance.shuffle(files)
    answers = None
    # A first file with no answer is refused, and is appended once there is an experiment.
    refused = []
    for text in files:
        try:
            answers = read(table(text, "part.jsonl"), pieced, append=answers is not None)
        except InputError as error:
            assert answers is None and "has no answers" in str(error)
            refused.append(text)
    for text in refused if answers is not None else ["".join(lines)]:
        answers = read(table(text, "part.jsonl"), pieced, append=answers is not None)
    assert substance(answers) == expected
    ended, wanted = store.named(pieced), store.named(whole)
    assert (ended.done, ended.total) == (wanted.done, wanted.total)
    assert ended.provenance.warnings["traces"] == wanted.provenance.warnings["traces"]
    assert {case.id for case in store.suite(ended).cases} == {case.id for case in store.suite(wanted).cases}
