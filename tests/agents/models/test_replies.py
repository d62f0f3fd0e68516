import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bakeoff.agents.models.replies import after_thinking, is_written_call, read_verdict


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("**No** - it is about ferries", False),
        ("Verdict: CORRECT", True),
        ('{"reason": "it says yes {twice}", "score": false}', False),
        ("No idea.", None),
        ("yes or no?", None),
        ("1.5", None),
        ("1", True),
        ("Yes: it matches.", True),
        ("1. The reference says 38. The answer says 40. Verdict: no", False),
        ("1. The reference says 38.\n2. So does the answer.\n3. **Verdict:** yes", True),
        ("1. The reference says 38.", None),
        ("0. Read the question.", None),
        ("Correct: no", False),
        ("**Correct?** No.", False),
        ("Relevant: false", False),
        ("Correct: 38. Given: 40.", None),
        ("Incorrect: no", None),
        ("Score: 1 (out of 5)", None),
        ("The numbers differ.\n\nNo.", False),
        ("Yes. Wait, no.", None),
        ("Correct, the reference says 38, but the answer says 40, so no.", None),
        ("- Correct: yes\n- Complete: no\nOverall: no", None),
        ("Yes, it names a number. Verdict: no", None),
        ("True, it names Paris, but the answer is wrong.", None),
        ('The answer says "Verdict: yes".', None),
        ('The answer holds {"score": "yes"}. Verdict: no', None),
        ('{"answer": "yes", "correct": false}', False),
        ('{"score": 1, "verdict": "no"}', None),
        ('{"reason": "It differs. Verdict: yes', None),
        ("<thinking>Yes.</thinking>No.", False),
        ('{"score": 0.5}', None),
        ('{"reason":"It leaks a <think> tag.","score":"no"}', False),
        ('<think>a</think>```json\n{"reason":"It ends in </think> yes","score":"no"}```', False),
        ('{"score": 0}</think>{"score": 1}', True),
        ('The answer says {"score": "yes"}, but {"score": "no"}', None),
        ('<think>{"score": "yes"}', None),
    ],
)
def test_only_a_plain_verdict_is_read(reply, verdict):
    assert read_verdict(reply).yes is verdict


@pytest.mark.parametrize(
    ("reply", "kept"),
    [
        ("<THINKING>a</THINKING>b", "b"),
        ("a</think>b", "b"),
        ("It opens with a <think> tag.", "It opens with a <think> tag."),
        ("b<think>a</think>", "b"),
        ("<think>a</think>b<think>c", "b"),
        ('<think>"a"</think>"b"', '"b"'),
        ("<seed:think>a</seed:think>b", "b"),
        ("◁think▷a◁/think▷b", "b"),
        ("<|channel|>analysis<|message|>a<|end|><|channel|>final<|message|>b", "b"),
        ('text.split("<think>")[0].split("</think>")', 'text.split("<think>")[0].split("</think>")'),
    ],
)
def test_thinking_is_left_out(reply, kept):
    assert after_thinking(reply) == kept


@given(st.text(), st.booleans())
def test_the_reason_never_changes_the_verdict(reason, yes):
    assert read_verdict(json.dumps({"reason": reason, "score": "yes" if yes else "no"})).yes is yes


@given(st.text("{}[]\"':, scorye1no\\\n"))
def test_no_reply_raises(reply):
    assert read_verdict(reply).yes in (True, False, None)


@pytest.mark.parametrize(
    ("reply", "written"),
    [
        ("Hermes wraps each call in `<tool_call>` tags", False),
        ("Hermes wraps each call in <tool_call> tags.", False),
        ("weather (as of noon): sunny", False),
        ("weather", False),
        ('Let me look. <tool_call>\n{"name": "other"}', True),
        ("<tool_call>weather", True),
        ('weather (city="Lima")', True),
        ("weather(Lima)", True),
        ("Action: weather\nAction Input: Lima", True),
    ],
)
def test_speaking_of_a_call_is_not_writing_one(reply, written):
    assert is_written_call(reply, ["weather"]) is written
