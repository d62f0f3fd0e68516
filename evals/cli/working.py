"""Do a job in this process, and decide the exit code."""

import signal
import sys
from collections.abc import Awaitable, Callable, Collection
from contextlib import redirect_stdout, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import typer

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.cli.gating import MEASURED, OpenGate
from bakeoff.evals.cli.output import print_report
from bakeoff.evals.records.locations import home
from bakeoff.evals.records.text import counted
from bakeoff.evals.reporting.terminal import progress_bar, remark

if TYPE_CHECKING:
    from bakeoff.evals.jobs.job import Job
    from bakeoff.evals.records.experiment import Experiment
    from bakeoff.evals.service.worker.requests import JobRequest, Rescore, RunTrials
    from bakeoff.evals.storage.store import Store


T = TypeVar("T")


def work_and_exit(
    store: "Store",
    request: "RunTrials | Rescore",
    as_json: bool,
    *,
    gate: OpenGate | None = None,
    rescored: Collection[str] | None = None,
    replacing: "Experiment | None" = None,
) -> NoReturn:
    """Do the job and print the report. Exit 0 only if what was asked for was measured, and the gate holds."""
    from bakeoff.evals.analysis.results import Results
    from bakeoff.evals.gates.checks import Check, check_json
    from bakeoff.evals.reporting.measured import find_incomplete
    from bakeoff.evals.reporting.verdict import decide

    job = do_until_stopped(store, request)
    ending = job.ending
    if rescored and job.result:
        remark(f"This judge had given {job.result:,} of the scores already. To ask it again, pass --afresh.")
    results = Results(store, store.get(request.experiment_id))
    found = find_incomplete(store, results, rescored)
    whole = not ending and not any(shortfall.fails for shortfall in found)
    verdict = decide(results)
    gate = gate or OpenGate()
    checks = gate.check(verdict)
    passed = whole and all(check.passed is not False for check in checks)
    if replacing and passed:
        store.replace(replacing, request.experiment_id)
        results = Results(store, store.get(request.experiment_id))
        found, verdict = find_incomplete(store, results), decide(results)
    elif replacing:
        remark(
            f"{replacing.name} was kept, since this run fell short. This one is called {results.experiment.name}."
        )
    print_report(verdict, as_json, {"gates": list(map(check_json, checks))} if checks else {})
    told = [results.experiment.message] if ending else []
    told += [shortfall.message for shortfall in found]
    for message in told:
        remark(message)
    ran = f"{counted(results.experiment.done, 'trial')} ran."
    gate.tell(verdict, checks, Check(MEASURED, None, whole, " ".join([ran, *told])))
    if isinstance(ending, InputError):
        raise typer.Exit(2)
    raise typer.Exit(0 if passed else 1)


def do_until_stopped(store: "Store", request: "JobRequest") -> "Job":
    """Do a job on an experiment. Ctrl-C or SIGTERM stops it in good order."""
    from bakeoff.agents.models.resources import Shared
    from bakeoff.evals.jobs import loop
    from bakeoff.evals.service.worker.foreground import run_here

    job, work = request.open(store, Shared(store.home))
    stops = (signal.SIGINT, signal.SIGTERM)
    usual = {number: signal.signal(number, signal.default_int_handler) for number in stops}
    try:
        # A user's agent may print, and standard output is for the report alone.
        with progress_bar() as show, redirect_stdout(sys.stderr), suppress(KeyboardInterrupt):
            run_here(job, work, show, loop.run)
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
    return job


def done_here(work: Callable[..., Awaitable[T]], **arguments: Any) -> T:
    """Do a job that belongs to no experiment, and return its result."""
    from bakeoff.agents.models.resources import Shared
    from bakeoff.evals.jobs.job import Job
    from bakeoff.evals.records.settings import find_credentials
    from bakeoff.evals.service.worker.foreground import run_here

    job = Job(Shared(home()), find_credentials())
    with progress_bar() as show:
        run_here(job, partial(work, **arguments), show)
    if job.ending:
        raise job.ending
    result: T = job.result
    return result


def open_experiment(name: str) -> "tuple[Store, Experiment]":
    from bakeoff.evals.storage.store import Store

    store = Store()
    return store, store.named(name)
