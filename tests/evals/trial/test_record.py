"""A trial's record holds values, and scores are read from those."""

import json
import subprocess
import sys
from base64 import b64encode
from hashlib import sha256
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import HumanMessage

from bakeoff.agents.adapters.attempt import MAX_ANSWER
from bakeoff.agents.runtime.recording import Recorder
from bakeoff.agents.runtime.spans import Span
from bakeoff.agents.runtime.values import Attachment, Message, ToolCall, as_text
from bakeoff.evals.records.trial import Trial
from bakeoff.evals.storage.text_traces import upgrade
from bakeoff.evals.storage.traces import decode_trial, encode_trial
from support.server import call

TEXT = st.text('ab →[]{}()"\n', max_size=12) | st.sampled_from(["message", "[ai] → f({})", "\n\n[tool] x"])
JSON = st.recursive(
    st.sampled_from([None, True, 0, 1, 1.0]) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=6,
)
CALLS = st.lists(
    st.builds(ToolCall, TEXT, st.just("f"), st.dictionaries(TEXT, JSON, max_size=2) | TEXT), max_size=2
)
FILES = st.sampled_from([(), (Attachment("image/png", "a.png", "00"),)])
MESSAGE = st.builds(
    Message, st.just("assistant"), TEXT, CALLS.map(tuple), cut_off=st.booleans(), attachments=FILES
)
MESSAGES = st.lists(MESSAGE, max_size=3)


@given(MESSAGES, JSON, JSON)
def test_a_trial_is_read_back_as_it_was_written(messages, arguments, state):
    spans = (Span(1, None, "node", "n", 0.0, 1.0, given={"messages": messages}, returned=arguments),)
    trial = Trial("m", "a", "c", 1, spans=spans, messages=tuple(messages), structured=arguments, state=state)
    # By repr, since 1, 1.0 and True are equal.
    assert repr(decode_trial(json.loads(json.dumps(encode_trial(trial))))) == repr(trial)


@given(MESSAGES.map(as_text) | TEXT, st.sampled_from(["model", "node"]))
def test_a_trace_of_an_earlier_release_shows_the_same_text(text, kind):
    span = {"id": 1, "parent_id": None, "kind": kind, "name": "n", "start_s": 0, "duration_s": 1}
    stored = upgrade([span | {"input": text, "output": ""}], [])
    key = {"model": "m", "architecture": "a", "case_id": "c", "replicate": 1}
    assert decode_trial(key | stored).spans[0].input.split() == text.split()


def test_a_long_call_is_scored_on_its_real_arguments(grid, server):
    body = "word " * 5000 + "end"
    schema = {"type": "object", "properties": {"body": {"type": "string"}}, "required": ["body"]}
    Path("notes").mkdir()
    Path("notes/suite.toml").write_text('kind = "tools"\n[tools]\ndefinitions = "tools.json"')
    Path("notes/tools.json").write_text(
        json.dumps([{"name": "save", "description": "Save.", "parameters": schema}])
    )
    rows = [
        {"id": id, "question": f"Save {id}.", "calls": json.dumps([{"save": {"body": [wanted]}}])}
        for id, wanted in (("a", body), ("b", body + "s"))
    ]
    Path("notes/questions.jsonl").write_text("\n".join(map(json.dumps, rows)))
    server.script = lambda request: "Done." if request.results else call("save", body=body)
    right, wrong = grid.trials(suite="notes", architectures=["react"])
    assert right.calls[0].arguments == {"body": body}
    assert [trial.scores["answer"].value for trial in (right, wrong)] == [1, 0]


@pytest.mark.parametrize(
    ("returned", "output"),
    [("'140'", "140"), ("140", 140), ("{'answer': {'seats': [140, None]}}", {"seats": [140, None]})],
)
def test_the_output_is_kept_as_a_value(grid, returned, output):
    Path("mine.py").write_text(f"def answer(question): return {returned}")
    assert grid.trials(architectures=["mine.py:answer"], limit=1)[0].output == output


def test_an_answer_beyond_the_limit_scores_0_and_is_not_stored(grid):
    Path("mine.py").write_text(f"def answer(question): return '140 ' * {MAX_ANSWER}")
    (trial,) = grid.trials(architectures=["mine.py:answer"], limit=1)
    assert (trial.status, trial.scores["answer"].value) == ("limit", 0)
    assert len(json.dumps(encode_trial(trial))) < 10_000


def test_an_image_in_a_message_is_named_by_its_hash():
    url = f"data:image/png;base64,{b64encode(b'pixels').decode()}"
    sent = HumanMessage([{"type": "text", "text": "What?"}, {"type": "image_url", "image_url": {"url": url}}])
    image = Attachment("image/png", "", sha256(b"pixels").hexdigest())
    assert Recorder().message(sent) == Message("user", "What?", attachments=(image,))


def test_the_store_and_the_task_types_load_no_langchain():
    code = "import sys, bakeoff.evals.tasks, bakeoff.evals.storage.store; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert [name for name in loaded.split() if name.startswith(("langchain", "langgraph", "langsmith"))] == []
