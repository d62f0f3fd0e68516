"""References that may not be the ones that were meant name no pick and pass no gate."""

import pytest

from bakeoff.evals import api


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("row", "reply", "settled"),
    [
        ({"answer": "float | None"}, "None", {"separator": ""}),
        ({"answer": "Oban; Mull"}, "Oban; Mull", {"separator": ";"}),
        ({"answer": "Oban", "trace_id": "t1"}, "Oban", {"answer": "answer"}),
        ({"answer": "1", "choices": '["red", "blue", "green"]'}, "B", None),
    ],
)
def test_a_reading_in_doubt_decides_nothing_until_it_is_settled(grid, row, reply, settled):
    def agent(question):
        return reply

    rows = [{"question": "Which is it?", **row}]
    report = api.run(rows, [], agent)
    assert report.verdict().pick is None
    with pytest.raises(AssertionError, match="in doubt"):
        report.check(0)
    if settled:
        assert api.run(rows, [], agent, columns=settled).check(0)
