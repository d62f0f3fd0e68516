"""Make a gate from its settings and what is stored."""

import shutil
import tempfile
import weakref
from collections.abc import Collection, Sequence
from pathlib import Path

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.analysis.doubts import Doubt
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.exchange.archive import is_archive, read_archive
from bakeoff.evals.exchange.importing import import_trials
from bakeoff.evals.gates.baseline import Baseline
from bakeoff.evals.gates.gate import Gate, GateSettings, Planned
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.suite import Suite
from bakeoff.evals.scoring.custom import function_of
from bakeoff.evals.storage.store import Store
from bakeoff.evals.trial.planned import planned_scorers


def open_gate(
    store: Store,
    settings: GateSettings,
    plan: Plan,
    whole: Suite,
    ids: Collection[str],
    of: Experiment | None = None,
    stale: Sequence[Doubt] = (),
) -> Gate:
    """Make the gate for a run of the questions `ids`.

    `of` is the experiment if it is stored already, and `stale` has its cells whose code has changed since they ran.
    """
    if of and (settings.baseline or "").strip() == of.name:
        raise InputError("An experiment cannot be its own baseline.")
    ids = set(ids)
    asked = whole.model_copy(update={"cases": tuple(case for case in whole.cases if case.id in ids)})
    unasked = [case for case in whole.cases if case.id not in ids]
    baseline = None
    if settings.baseline is not None:
        baseline = Baseline(settings.baseline.strip(), results_named(store, settings.baseline))
    planned = {
        score: Planned(by_case, {scorer.label for scorer in by_case.values()})
        for score, by_case in planned_scorers(plan, asked).items()
    }
    # Scoring again can add a score that the plan lacks, or give one by another judge.
    for score, labels in (store.trials.scorers(of.id) if of else {}).items():
        planned[score] = planned.get(score, Planned(ids, set())).as_given(labels)
    own = {label for each in planned.values() for label in each.scorers if function_of(label)}
    if own and not (of and of.done):
        # A function may return a dict of scores, whose names are not known before it has run.
        for score in {*settings.fail_under, settings.score or ""} - {"", *settings.pass_k}:
            planned.setdefault(score, Planned(ids, own))
    return Gate(settings, plan, asked, unasked, planned, baseline, of, stale)


def results_named(store: Store, name: str) -> Results:
    """A stored experiment or, if none has that name, a file, which is read and never stored."""
    if any(name.strip() == stored for stored, _ in store.listing().values()):
        return Results(store, store.named(name))
    if not Path(name).is_file():
        raise InputError(
            f"There is no experiment called '{name}', and no such file. `bakeoff list` shows the experiments, "
            "and `bakeoff export` writes one as a file."
        )
    folder = tempfile.mkdtemp()
    aside = Store(Path(folder))
    # Its answers are read for as long as its results are in use.
    weakref.finalize(aside, shutil.rmtree, folder, ignore_errors=True)
    if is_archive(name):
        return Results(aside, read_archive(aside, Path(name)))
    return Results(aside, import_trials(aside, Path(name), "baseline"))
