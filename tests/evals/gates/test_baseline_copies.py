"""Against a baseline, the copies of a question are its replicates."""

import pytest

from bakeoff.evals import api


def test_a_fall_on_one_repeated_question_is_not_confirmed(grid):
    def before(question):
        return "140"

    def after(question):
        return "7" if question == "How many ride?" else "140"

    rows = [{"id": f"c{n}", "question": "How many ride?", "answer": "140"} for n in range(12)]
    rows += [{"id": f"q{n}", "question": f"How many ride ferry {n}?", "answer": "140"} for n in range(3)]
    with pytest.warns(UserWarning, match="more than once"):
        old, new = api.run(rows, [], before), api.run(rows, [], after)
    (check,) = new.check(baseline=old, max_drop=1)
    assert check.movement.scores == (1, 0.75)
