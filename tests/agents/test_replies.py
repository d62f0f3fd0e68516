import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bakeoff.agents.models.replies import read_verdict


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("**No** - it is about ferries", False),
        ("Verdict: CORRECT", True),
        ('{"reason": "it says yes {twice}", "score": false}', False),
        ("No idea.", None),
        ("yes or no?", None),
        ("1.5", None),
        ('{"score": 0.5}', None),
        ('The answer says {"score": "yes"}, but {"score": "no"}', None),
        ('<think>{"score": "yes"}', None),
    ],
)
def test_only_a_plain_verdict_is_read(reply, verdict):
    assert read_verdict(reply).yes is verdict


@given(st.text(), st.booleans())
def test_the_reason_never_changes_the_verdict(reason, yes):
    assert read_verdict(json.dumps({"reason": reason, "score": "yes" if yes else "no"})).yes is yes


@given(st.text("{}[]\"':, scorye1no\\\n"))
def test_no_reply_raises(reply):
    assert read_verdict(reply).yes in (True, False, None)
