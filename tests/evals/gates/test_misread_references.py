"""References that may not be the ones that were meant name no pick and pass no gate."""

from pathlib import Path

import pytest

from bakeoff.evals import api
from bakeoff.evals.suites.managing import SavedSuite
from bakeoff.evals.suites.saved import folder_of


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


@pytest.mark.filterwarnings("ignore")
def test_saving_adding_or_copying_keeps_the_doubt_until_a_person_clears_it(grid, bakeoff):
    def agent(question):
        return "Oban"

    Path("log.csv").write_text("question,answer,trace_id\nWhere?,Oban,t1\n")
    Path("sound.csv").write_text("question,answer\nWhich port?,Oban\n")
    bakeoff("suite", "create", "saved", "--questions", "log.csv")
    bakeoff("suite", "create", "added", "--questions", "sound.csv")
    bakeoff("suite", "add", "added", "--questions", "log.csv")
    bakeoff("suite", "create", "copied", "--copy", "saved")
    bakeoff("suite", "create", "edited", "--questions", "sound.csv")
    Path("log.csv").rename(folder_of("edited") / "questions.csv")
    bakeoff("suite", "add", "edited", "--questions", "sound.csv")
    for name in ("saved", "added", "copied", "edited"):
        assert api.run(name, [], agent).verdict().pick is None
    SavedSuite("copied").clear_doubts()
    assert api.run("copied", [], agent).check(1)
