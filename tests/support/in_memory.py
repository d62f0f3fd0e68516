"""Lets a test's own functions stand as agents and scorers, as those given to the Python API do."""

from contextlib import contextmanager

from bakeoff.agents.processes.program import GIVEN


@contextmanager
def in_memory(**functions):
    """Inside, a plan may name each as python:NAME."""
    token = GIVEN.set(functions)
    try:
        yield
    finally:
        GIVEN.reset(token)
