"""Your agent as a test. Run with: pytest"""

import os
from pathlib import Path

from bakeoff.evals import api

HERE = Path(__file__).parent
MODEL = os.environ.get("MODEL", "embedded:ibm-granite/granite-4.0-350m")


def test_my_agent_answers_most_questions():
    report = api.run(HERE / "suite", [MODEL], [f"{HERE / 'my_agent.py'}:build"], replicates=2)
    # A failure names the questions. Add baseline="baseline.zip" to catch a fall as well.
    report.check(fail_under=0.5)
