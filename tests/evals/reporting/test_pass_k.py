"""pass^k as a gate and as a curve."""

from collections import Counter
from pathlib import Path

import pytest

from support.racing import riddle_in, write_suite


@pytest.fixture
def unsteady(bakeoff, server, tmp_path):
    """Of ten riddles, five are always answered rightly, and five on two tries of three."""
    tries = Counter()

    def reply(request):
        riddle = riddle_in(request)
        tries[riddle] += 1
        return "It is otter." if riddle < 5 and tries[riddle] == 2 else "It is heron."

    server.script = reply
    suite = write_suite(tmp_path / "riddles", 10)
    flags = ["--suite", suite, "--model", "openai:m", "--arch", "closed_book", "--name", "it"]
    return lambda *more: bakeoff("run", *flags, "--replicates", 3, *more)


@pytest.mark.parametrize(
    ("gate", "code"), [("pass_3=0.5", 0), ("pass_3=0.51", 1), ("pass_2=0.66", 0), ("pass_2=0.67", 1)]
)
def test_the_gate_holds_the_chance_that_every_try_passes(unsteady, gate, code):
    assert unsteady("--fail-under", 0.8, "--fail-under", gate).returncode == code


@pytest.mark.parametrize("flags", ["pass_4=0.5", "pass_0=0.5", "pass_2=0.5 --race --arch chain"])
def test_a_k_that_the_run_cannot_measure_is_refused_before_any_call(unsteady, server, flags):
    assert unsteady("--fail-under", *flags.split()).returncode == 2
    assert not server.requests


def test_the_report_draws_the_curve(unsteady, bakeoff):
    unsteady()
    assert bakeoff("report", "it", "--html", "it.html").returncode == 0
    assert '"x":[1,2,3],"y":[0.83' in Path("it.html").read_text(encoding="utf-8")
