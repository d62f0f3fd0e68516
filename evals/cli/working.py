"""Do a job on an experiment in this process, and decide the exit code."""

import signal
import sys
from collections.abc import Awaitable, Callable, Collection
from contextlib import redirect_stdout, suppress
from typing import TYPE_CHECKING, NoReturn

import typer

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.cli.output import print_report
from bakeoff.evals.reporting.terminal import progress_bar, remark

if TYPE_CHECKING:
    from bakeoff.evals.records.plan import Plan
    from bakeoff.evals.records.suite import Suite
    from bakeoff.evals.reporting.gates import Gate, GateSettings
    from bakeoff.evals.running.experiment_job import ExperimentJob
    from bakeoff.evals.storage.store import Store

Work = Callable[["ExperimentJob"], Awaitable[None]]


def open_gate(store: "Store", settings: "GateSettings", plan: "Plan", suite: "Suite") -> "Gate | None":
    """`suite` has only the questions that are asked."""
    from bakeoff.evals.reporting.gates import Gate, GateSettings
    from bakeoff.evals.running.planned import planned_scorers

    if settings == GateSettings():
        return None
    return Gate(store, settings, plan, suite.cases, planned_scorers(plan, suite))


def work_and_exit(
    store: "Store",
    id: str,
    work: Work,
    as_json: bool,
    *,
    gate: "Gate | None" = None,
    rescored: Collection[str] | None = None,
) -> NoReturn:
    """Print the report. Exit 0 only if what was asked for was measured, and the gate holds."""
    from bakeoff.evals.analysis.results import Results
    from bakeoff.evals.reporting.measured import shortfalls
    from bakeoff.evals.reporting.verdict import decide

    ending = _do(store, id, work)
    results = Results(store, store.get(id))
    print_report(results, decide(results), as_json)
    if ending:
        remark(results.experiment.message)
    found = shortfalls(store, results, rescored)
    for shortfall in found:
        remark(shortfall.message)
    for note in gate.notes(results) if gate else ():
        remark(f"Warning: {note}")
    failures = gate.failures(results) if gate else []
    for failure in failures:
        remark(f"Gate failed: {failure}")
    if isinstance(ending, InputError):
        raise typer.Exit(2)
    raise typer.Exit(1 if ending or failures or any(shortfall.fails for shortfall in found) else 0)


def _do(store: "Store", id: str, work: Work) -> BaseException | None:
    """Returns what ended the job early, if anything did."""
    from bakeoff.agents.models.resources import Shared
    from bakeoff.evals.records.settings import find_access
    from bakeoff.evals.running import loop
    from bakeoff.evals.running.experiment_job import ExperimentJob
    from bakeoff.evals.running.foreground import run_here

    job = ExperimentJob(store, id, find_access(), Shared(store.home))
    stops = (signal.SIGINT, signal.SIGTERM)
    usual = {number: signal.signal(number, signal.default_int_handler) for number in stops}
    try:
        # A user's agent may print, and standard output is for the report alone.
        with progress_bar() as show, redirect_stdout(sys.stderr), suppress(KeyboardInterrupt):
            run_here(job, work, show, loop.run)
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
    return job.ending
