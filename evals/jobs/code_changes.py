"""Whether an agent's code has changed since its trials ran, and what may still be done if it has."""

import shlex
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from bakeoff.agents.adapters.user_code import OwnArchitecture
from bakeoff.agents.processes.code_version import files_version, small_file_version
from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.analysis.doubts import Doubt
from bakeoff.evals.jobs.preflight import architectures_of
from bakeoff.evals.records.cell import Cell, CellKey, Variant
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.storage.store import Store
from bakeoff.evals.tasks import find_task_type


def code_versions(plan: Plan) -> dict[str, str | None]:
    """Today's version of each column's code, by its `code_name`."""
    return {
        plan.variant(label).code_name: architecture.version()
        if isinstance(architecture, OwnArchitecture)
        else files_version(Path(str(architecture.module.__file__)))
        for label, architecture in architectures_of(plan).items()
    }


def served(store: Store, experiment_id: str) -> Counter[CellKey]:
    """How many trials each cell has. One that a service failed says nothing of the code, and is left out."""
    statuses = store.trials.statuses(experiment_id)
    return Counter(key[:2] for key, status in statuses.items() if status != "provider_error")


def _changed(experiment: Experiment) -> list[tuple[Cell, str]]:
    """Each cell whose agent has changed, with what has changed in it."""
    if not (plan := experiment.plan):
        return []
    then = experiment.latest_versions
    changed = {
        name: f"file {path}"
        for name, files in experiment.provenance.files_read.items()
        for path, versions in files.items()
        if small_file_version(Path(path)) != versions[-1]
    }
    changed |= {
        name: "code" for name, now in code_versions(plan).items() if then.get(f"code of {name}", now) != now
    }
    return [(cell, what) for cell in plan.cells() if (what := changed.get(cell.variant.code_name))]


def _changed_suite(store: Store, experiment: Experiment) -> str:
    """A sentence, if the suite has code of its own and that has been edited."""
    suite = store.suite(experiment)
    name = experiment.plan and find_task_type(suite.kind).changed_code(suite)
    return f"The code of {name} has changed since this run began." if name else ""


def stale_cells(store: Store, experiment: Experiment) -> list[Doubt]:
    """A doubt for each cell whose code has changed since it ran. A gate speaks of today's code, so fails these."""
    had = served(store, experiment.id)
    if had and (changed := _changed_suite(store, experiment)):
        return [Doubt(f"{changed} Start a new run.", frozenset(had))]
    return [
        Doubt(
            f"The {what} of {cell.label} has changed since its trials ran. Start a new run.",
            frozenset([cell.key]),
        )
        for cell, what in _changed(experiment)
        if had[cell.key]
    ]


def require_same_code(store: Store, experiment: Experiment, plan: Plan, questions: int) -> None:
    """Refuse to add trials to a column whose code the user has changed. `plan` is what would run.

    A bundled architecture may change with an upgrade, after which a run must still be able to finish.
    """
    had = served(store, experiment.id)
    unfinished = {cell.label for cell in plan.cells() if had[cell.key] < questions * plan.replicates}
    if had and unfinished and (changed := _changed_suite(store, experiment)):
        raise InputError(f"{changed} Undo the change, or start a new run.")
    for cell, what in _changed(experiment):
        if cell.variant.architecture.is_custom and had[cell.key] and cell.label in unfinished:
            advice = "Undo the change, or start a new run."
            if experiment.state == "done" and not plan.race and had.total() == experiment.done:
                command = shlex.join(
                    ["bakeoff", "extend", experiment.name, "--arch", cell.variant.architecture]
                )
                advice = f"Start a new run or, to compare the two, add today's code as a column: {command}"
            raise InputError(
                f"The {what} of {cell.label} has changed since its trials ran, "
                f"so going on would mix two versions. {advice}"
            )


def new_versions(experiment: Experiment, plan: Plan, labels: Iterable[str]) -> dict[str, tuple[str, Variant]]:
    """For each of these columns whose code has changed since `plan` ran it: a label and settings for today's code."""
    used = [plan.variant(label) for label in plan.architectures]
    found = {}
    for label in labels:
        variant = plan.variants.get(label) or Variant.parse(label)
        versions = [each.version for each in used if each.architecture == variant.architecture]
        if not versions or not variant.architecture.is_custom:
            continue
        latest = variant.model_copy(update={"version": max(versions)})
        if any(cell.variant.code_name == latest.code_name for cell, _ in _changed(experiment)):
            latest = variant.model_copy(update={"version": latest.version + 1})
        if latest.version != variant.version:
            found[label] = f"{label} (version {latest.version})", latest
    return found
