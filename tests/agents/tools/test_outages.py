"""A tool's own outage, beside one that must stop the run."""

import asyncio

import pytest

from bakeoff.agents.runtime.context import TrialContext
from bakeoff.agents.runtime.errors import CapReached, ProviderError
from bakeoff.agents.tools.code import sandbox
from bakeoff.agents.tools.code.problems import Problem
from bakeoff.agents.tools.code.toolbox import CodeTools


def test_a_broken_sandbox_does_not_hide_that_the_cap_was_reached(monkeypatch, tmp_path):
    monkeypatch.setattr(sandbox, "_PYTHON", tmp_path / "missing")
    monkeypatch.setattr(sandbox, "why_no_bubblewrap", lambda: "it is not wanted here")
    tools = CodeTools(Problem("Write f.", "f"), sandbox.Sandbox(), attempts=1)
    with TrialContext().active() as context:
        context.fail(CapReached("No more."))
        with pytest.raises(ProviderError):
            asyncio.run(tools.run_tests("def f(): pass"))
    with pytest.raises(CapReached):
        context.raise_if_fatal()
