"""Run a grid from a script, a test or a notebook, and read its results."""

import contextvars
import warnings
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from plotly.graph_objects import Figure

from bakeoff.agents.models.resources import Shared
from bakeoff.agents.processes.program import GIVEN, IN_MEMORY
from bakeoff.agents.runtime.errors import InputError, ProviderError
from bakeoff.evals.analysis.picking import Limits
from bakeoff.evals.analysis.race import Standing
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.exchange import export
from bakeoff.evals.gates.baseline import GateError
from bakeoff.evals.gates.checks import Check
from bakeoff.evals.gates.files import explain
from bakeoff.evals.gates.gate import GateSettings
from bakeoff.evals.gates.opening import open_gate, results_named
from bakeoff.evals.jobs.code_changes import stale_cells
from bakeoff.evals.jobs.experiments import runnable
from bakeoff.evals.jobs.job import Stopped
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.plan import make_plan
from bakeoff.evals.records.settings import find_credentials
from bakeoff.evals.reporting import charts, comparison, grids
from bakeoff.evals.reporting.html import notebook_html
from bakeoff.evals.reporting.losses import most_changed
from bakeoff.evals.reporting.markup import render
from bakeoff.evals.reporting.measured import find_incomplete
from bakeoff.evals.reporting.terminal import progress_bar
from bakeoff.evals.reporting.verdict import Verdict, decide
from bakeoff.evals.service import runs
from bakeoff.evals.service.worker.foreground import run_here
from bakeoff.evals.service.worker.requests import RunTrials
from bakeoff.evals.storage.store import Store
from bakeoff.evals.suites.in_memory import IN_MEMORY_SUITE, Rows, suite_from_rows
from bakeoff.evals.suites.loading import load_suite

__all__ = ["Comparison", "InputError", "ProviderError", "Report", "compare", "load", "resume", "run"]

# By experiment, so that a resume uses the functions it began with, whatever has been redefined since.
_GIVEN: dict[str, dict[str, Any]] = {}


class Report:
    """A stored experiment. Its tables have the columns of `bakeoff export`."""

    def __init__(self, name: str) -> None:
        self._store = Store()
        experiment = self._store.named(name)
        self._results = Results(self._store, experiment)
        self.name = experiment.name
        self.finished = experiment.state == "done"

    def __repr__(self) -> str:
        return f"<Report {self.name}: {self.verdict().headline}>"

    def _repr_html_(self) -> str:
        return notebook_html(self.verdict())

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row for each model and architecture."""
        return self._table("summary")

    @cached_property
    def trials(self) -> pd.DataFrame:
        return self._table("trials")

    @cached_property
    def steps(self) -> pd.DataFrame:
        """One row for each node, model call and tool call."""
        return self._table("steps")

    @property
    def race(self) -> Standing[CellKey] | None:
        """The cells still in contention, those dropped, the pick and what was saved. None unless it is a race."""
        return self._results.race

    def verdict(
        self,
        margin: float | None = None,
        score: str | None = None,
        *,
        cost_under: float | None = None,
        time_under: float | None = None,
    ) -> Verdict:
        """The limits are in US dollars a trial, and in seconds for the median trial."""
        return decide(self._results, margin, score, Limits(cost_under, time_under))

    def check(
        self,
        fail_under: float | Mapping[str, float] | None = None,
        baseline: "Report | str | Path | None" = None,
        *,
        max_drop: float | None = None,
        must_pass: str | Iterable[str] = (),
        gate_on: str | None = None,
        cost_under: float | None = None,
        p95_under: float | None = None,
    ) -> list[Check]:
        """Raise AssertionError unless the run is whole and every gate holds. They are the command line's gates.

        `fail_under` is for the verdict's score, or else a least value for each score that it names.
        """
        __tracebackhide__ = True
        least = (
            {} if fail_under is None else fail_under if isinstance(fail_under, Mapping) else {"": fail_under}
        )
        tags = (must_pass,) if isinstance(must_pass, str) else tuple(must_pass)
        before = None if baseline is None else _name_of(baseline)
        settings = GateSettings(least, tags, before, gate_on, cost_under, p95_under, max_drop)
        # People may have labelled answers since this report was made.
        store, experiment = self._store, self._store.get(self._results.experiment.id)
        results = Results(store, experiment)
        plan = runnable(experiment)
        context = _holding(_GIVEN.get(experiment.id, {}))
        stale = context.run(stale_cells, store, experiment)
        whole = store.suite(experiment, documents=True, whole=True)
        try:
            gate = context.run(open_gate, store, settings, plan, whole, results.cases, experiment, stale)
        except GateError as error:
            raise AssertionError(str(error)) from None
        checks = gate.check(decide(results))
        failures = [each.message for each in find_incomplete(store, results) if each.fails]
        failures += [explain(each, results.cases) for each in checks if each.passed is False]
        if failures:
            raise AssertionError("\n\n".join(failures))
        return checks

    def heatmap(self, score: str | None = None) -> Figure:
        verdict = self.verdict(score=score)
        return charts.score_heatmap(grids.heatmap_of(verdict, verdict.score))

    def frontier(self, against: str = "latency", score: str | None = None) -> Figure | None:
        """Quality against "latency" or "cost". None if that is known for no cell."""
        if against not in ("latency", "cost"):
            raise InputError(f"against must be 'latency' or 'cost', not {against!r}.")
        return charts.frontier(self.verdict(score=score), against)

    def step_times(self) -> Figure:
        return charts.step_times(grids.step_times_of(self._results))

    def _table(self, name: str) -> pd.DataFrame:
        columns, rows = export.TABLES[name](self._store, self._results.experiment)
        table = pd.DataFrame(list(rows), columns=list(columns))
        # A column of nothing but None would refuse a comparison such as `>= 0.8`.
        return table.astype({column: float for column in table if table[column].isna().all()})


class Comparison:
    """B against A. `cells` has every cell that two experiments share, and the rest is about one pair of cells."""

    def __init__(self, found: comparison.Comparison) -> None:
        self._found = found
        self.headline = found.headline
        # "A" or "B", if one is confirmed to be better.
        self.better = found.better
        self.difference = found.difference
        self.warnings = found.warnings
        self.cells = pd.DataFrame(map(comparison.cell_json, found.shared))
        cases = found.a.results.cases
        means = found.pairing.means
        self.questions = pd.DataFrame(
            [(id, cases[id].question, *means[id]) for id in most_changed(found.pairing)],
            columns=["case_id", "question", "a", "b"],
        )

    def __repr__(self) -> str:
        return f"<Comparison: {self.headline}>"

    def _repr_html_(self) -> str:
        found = self._found
        sides = [
            f"{letter}: {found.names(side.cell)}, in {side.results.experiment.name}."
            for letter, side in zip("AB", (found.a, found.b), strict=True)
        ]
        said = [*sides, found.summary, *self.warnings]
        return render("comparison.html", rows=comparison.cell_rows(found), headline=self.headline, said=said)


def compare(
    first: Report | str | Path,
    second: Report | str | Path | None = None,
    *,
    a: str | None = None,
    b: str | None = None,
    score: str | None = None,
    slice: str | None = None,
) -> Comparison:
    """As `bakeoff compare`. Each experiment is a report, a name or an exported trials file."""
    store = Store()
    ours = results_named(store, _name_of(first))
    other = _name_of(second or first)
    theirs = ours if other == _name_of(first) else results_named(store, other)
    return Comparison(comparison.compare(ours, theirs, a, b, score, slice))


def _name_of(experiment: Report | str | Path) -> str:
    return experiment.name if isinstance(experiment, Report) else str(experiment)


def load(name: str) -> Report:
    """An experiment from the store, whatever ran it."""
    return Report(name)


def run(
    suite: str | Path | Rows,
    models: str | Iterable[str],
    architectures: Any,
    *,
    scores: Any = (),
    name: str | None = None,
    **settings: Any,
) -> Report:
    """Run a grid to its end. `settings` are those of an experiment's TOML file.

    `suite` is a name, a path, or the questions themselves as a list of dicts or a data frame.
    `architectures` and `scores` are lists of names, `file.py:name`, functions or `(name, function)` pairs.
    """
    given: dict[str, Any] = {}
    plan = make_plan(
        suite=str(suite) if isinstance(suite, str | Path) else IN_MEMORY_SUITE,
        models=[models] if isinstance(models, str) else list(models),
        architectures=_references(architectures, given),
        scores=_references(scores, given),
        **settings,
    )
    store = Store()
    context = _holding(given)
    found = (
        load_suite(suite, plan.columns)
        if isinstance(suite, str | Path)
        else suite_from_rows(suite, plan.columns)
    )
    for warning in found.warnings:
        warnings.warn(warning, stacklevel=2)
    request = context.run(runs.start, store, plan, found, find_credentials(), name)
    stored = runnable(store.get(request.experiment_id))
    for warning in context.run(runs.preview, store, stored, found).warnings:
        warnings.warn(warning, stacklevel=2)
    _GIVEN[request.experiment_id] = given
    return context.run(_work, store, request)


def resume(
    name: str, *functions: Any, retry_errors: bool = False, max_cost_usd: float | None = None
) -> Report:
    """Run the trials that are left. In a new process, pass again any functions that `run` was given."""
    store = Store()
    again = dict[str, Any]()
    experiment = store.named(name)
    _references(list(functions), again)
    given = again | _GIVEN.get(experiment.id, {})
    context = _holding(given)
    request = context.run(
        runs.resume,
        store,
        experiment,
        find_credentials(),
        retry_errors=retry_errors,
        max_cost_usd=max_cost_usd,
    )
    _GIVEN[experiment.id] = given
    return context.run(_work, store, request)


def _references(things: Any, given: dict[str, Any]) -> list[str]:
    """What a plan calls each. Those that live only in memory are added to `given`."""
    references = []
    for thing in things if isinstance(things, list | tuple) else [things]:
        if isinstance(thing, str):
            references.append(thing)
            continue
        own_name = getattr(thing, "__name__", None) or getattr(thing, "name", "")
        name, thing = thing if isinstance(thing, tuple) and len(thing) == 2 else (own_name, thing)
        name, at, options = str(name).partition("@")
        if not name.replace("-", "_").isidentifier() or given.setdefault(name, thing) is not thing:
            raise InputError(f"{thing!r} needs a name of its own, in one word. Pass it as [('a_name', it)].")
        references.append(f"{IN_MEMORY}:{name}{at}{options}")
    return references


def _holding(given: dict[str, Any]) -> contextvars.Context:
    context = contextvars.Context()
    context.run(GIVEN.set, given)
    return context


def _work(store: Store, request: RunTrials) -> Report:
    name = store.get(request.experiment_id).name
    job, work = request.open(store, Shared(store.home))
    try:
        with progress_bar() as show:
            run_here(job, work, show)
        if isinstance(job.ending, Stopped):
            warnings.warn(f"{name} did not finish. {job.ending}", stacklevel=3)
        elif job.ending:
            raise job.ending
    except BaseException as error:
        error.add_note(f"Finished trials are kept. To go on: api.resume({name!r})")
        raise
    report = Report(name)
    if not job.ending:
        found = find_incomplete(store, report._results)
        if any(each.fails for each in found):
            warnings.warn("\n".join(each.message for each in found), stacklevel=3)
    return report
