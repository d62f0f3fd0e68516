"""docs/your-agent.md, followed from top to bottom. BAKEOFF_TEST_PYTHON names the interpreter to do it with."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from bakeoff.evals import api
from bakeoff.evals.records.locations import DATA
from bakeoff.evals.suites.loading import load_suite

GUIDE = Path(__file__).parents[2] / "docs" / "your-agent.md"
BLOCKS = re.findall(r"^```(\w*)\n(.*?)^```", GUIDE.read_text("utf-8"), re.DOTALL | re.MULTILINE)
# Not resolved: a virtual environment's interpreter is a link.
PYTHON = os.environ.get("BAKEOFF_TEST_PYTHON") or sys.executable
PYTHON = str(Path(PYTHON).absolute()) if os.sep in PYTHON else PYTHON
PROGRAMS = {"python": [PYTHON], "bakeoff": [PYTHON, "-c", "from bakeoff.evals.cli import main; main()"]}


def shell(line):
    program, *arguments = shlex.split(line)
    done = subprocess.run([*PROGRAMS[program], *arguments], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, f"{line}\n{done.stderr}"
    return done.stdout


def knows_the_answers(request):
    cases = load_suite(DATA / "starter" / "suite").cases
    answer = next((case.answers[0] for case in cases if case.question in request.text), "Ready.")
    return '{"score": "yes"}' if request.fields else answer


def test_the_main_example_is_at_most_15_lines():
    assert len(next(code for language, code in BLOCKS if language == "python").splitlines()) <= 15


def test_every_block_of_the_guide_works(server):
    server.script, printed = knows_the_answers, []
    for language, code in BLOCKS:
        if language == "bash":
            printed += map(shell, code.splitlines())
        else:
            Path(re.match(r"# (\S+)\n", code)[1]).write_text(code, "utf-8")

    assert re.search(r"agent\.py:build.*1\.00.*1\.00", printed[1])
    mapped = api.load("mapped").summary
    assert (mapped["answer_mean"].item(), mapped["trajectory_mean"].item()) == (1, 1)
    scripted = api.load("larkfield-1")
    assert scripted.summary["architecture"].tolist() == ["python:build", "chain"]
    assert scripted.trials["concise_score"].notna().sum() == 12
    assert scripted.verdict().headline in printed[-1]
    assert "agent.py:build" in Path("trajectory.html").read_text("utf-8")
    styles = api.load("styles").summary["architecture"].tolist()
    assert styles == ["styled.py:answer", "styled.py:answer@style=Be brief."]
    assert sum(chat.text.startswith("Be brief.") for chat in server.chats) == 6
