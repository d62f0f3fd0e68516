"""Add rows, columns, questions or replicates to an experiment, so that only the new trials run."""

from dataclasses import dataclass, field, replace
from typing import Any

from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.jobs.code_changes import new_versions, require_same_code
from bakeoff.evals.jobs.experiments import completed, provenance_of, runnable
from bakeoff.evals.jobs.preflight import check_size, preflight
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.copies import question_key
from bakeoff.evals.records.experiment import SAMPLE_ID, Experiment
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.provenance import Provenance
from bakeoff.evals.records.suite import Suite, sample
from bakeoff.evals.records.text import counted
from bakeoff.evals.scoring.labels import find_labels
from bakeoff.evals.service.estimate import reach
from bakeoff.evals.storage.store import Store
from bakeoff.evals.tasks import find_task_type
from bakeoff.evals.trial.columns import with_own_row


@dataclass(frozen=True)
class Extension:
    """Models and architectures are added. `limit` and `replicates` are the new totals."""

    models: tuple[str, ...] = ()
    architectures: tuple[str, ...] = ()
    limit: int | None = None
    replicates: int | None = None
    max_cost_usd: float | None = None
    prices: dict[str, Any] = field(default_factory=dict)
    # Go on as a race to this margin.
    race_margin: float | None = None


@dataclass(frozen=True)
class Questions:
    """All that an experiment can draw on."""

    suite: Suite
    # Those that it has, in their order, and then the unused ones in the order in which it would take them.
    order: list[str]
    used: int
    notes: list[str]

    @property
    def unused(self) -> int:
        return len(self.order) - self.used


@dataclass(frozen=True)
class Extended:
    """What an experiment would become. Nothing is stored yet."""

    experiment: Experiment
    plan: Plan
    suite: Suite
    case_ids: list[str]
    # For each cell, the trials to run. A race may need fewer.
    trials: dict[CellKey, int]
    notes: list[str]

    @property
    def count(self) -> int:
        return sum(self.trials.values())

    def __str__(self) -> str:
        trials = counted(self.count, "new trial")
        if not self.plan.race:
            return f"{trials}. {reach(self.plan, self.suite, self.experiment.looks + 1)}".strip()
        if not self.count:
            return "A race's test settles it on the trials in hand, so none need run."
        cells = f"{len(self.trials)} of {len(self.plan.cells())} cells"
        return (
            f"Up to {trials}, for the {cells} still in contention. It stops as soon as a pick is confirmed."
        )


def questions_for(store: Store, experiment: Experiment, current: Suite | None) -> Questions:
    """The questions that an experiment has, and those that it could add.

    `current` is the suite as its files are now, if they can be read. Only unused questions come from it.
    """
    if experiment.id == SAMPLE_ID:
        raise InputError("The sample was recorded on another machine. Run it again, and extend that.")
    plan = runnable(experiment)
    suite = store.suite(experiment, documents=True, whole=True)
    used = {case.id: case for case in store.suite(experiment, documents=True).cases}
    notes = []
    if current and current.trajectory == find_task_type(current.kind).rule:
        # The files give no rule, and a run keeps the default that it began with.
        current = current.model_copy(update={"trajectory": suite.trajectory})
    if current and current.labels == find_labels(current.cases):
        # Nor do they list labels. New questions may change which are found, and a run keeps its own.
        current = current.model_copy(update={"labels": suite.labels})
    if current and not any(case.metadata for case in suite.cases):
        # Further columns, which no agent sees, are no change to a run that stored none.
        plain = tuple(case.model_copy(update={"metadata": {}}) for case in current.cases)
        current = current.model_copy(update={"cases": plain})
    if current is None:
        notes.append("The suite's files cannot be read, so the copy stored with this run is used.")
    elif current.model_copy(update={"cases": suite.cases}).hash != suite.hash:
        notes.append(
            "The suite's documents or settings have changed, so the copy stored with this run is used. "
            "To use the changes or any new questions, start a new run."
        )
    elif current.hash != suite.hash:
        now = {case.id: case for case in current.cases}
        if changed := sum(now.get(id) != case for id, case in used.items()):
            notes.append(
                f"The suite has since changed or lost {counted(changed, 'question')} of this run's. "
                "The run keeps them as they were."
            )
        # Where ids are row numbers, a question that has moved would pass for a new one.
        stored = {case.id: case for case in suite.cases}
        asked = {question_key(case) for case in used.values()}
        cases = {
            id: case
            for id, case in now.items()
            if id in used or stored.get(id) == case or question_key(case) not in asked
        }
        suite = current.model_copy(update={"cases": tuple((cases | used).values())})
    unused = [case.id for case in sample(suite.cases, None, plan.seed) if case.id not in used]
    return Questions(suite, [*used, *unused], len(used), notes)


def extended(results: Results, questions: Questions, extension: Extension) -> Extended:
    """Work out what an extension would run, or raise InputError.

    It calls no service, and loads the user's code only to see whether that has changed.
    """
    experiment = results.experiment
    before = runnable(experiment)
    limit = questions.used if extension.limit is None else min(extension.limit, len(questions.order))
    replicates = before.replicates if extension.replicates is None else extension.replicates
    for what, had, asked in (
        ("question", questions.used, limit),
        ("replicate", before.replicates, replicates),
    ):
        if asked < had:
            raise InputError(f"It has {counted(had, what)} already, and can only grow. Give the new total.")
    versions = new_versions(experiment, before, extension.architectures)
    labels = [versions[label][0] if label in versions else label for label in extension.architectures]
    changes: dict[str, Any] = {
        "models": [*before.models, *extension.models],
        "architectures": [*before.architectures, *labels],
        "variants": before.variants | dict(versions.values()),
        "limit": limit,
        "replicates": replicates,
        "prices": before.model_dump()["prices"] | extension.prices,
    }
    if extension.max_cost_usd is not None:
        changes["max_cost_usd"] = extension.max_cost_usd
    if extension.race_margin is not None:
        changes |= {"race": True, "margin": extension.race_margin}
    plan = before.revised(**changes)
    if plan.models[: len(before.models)] != before.models:
        raise InputError(
            "Its models were named in a way that this release spells otherwise. Start a new run."
        )
    check_size(plan, questions.suite)
    notes = list(questions.notes)
    if limit < (extension.limit or 0):
        notes.append(f"The suite has only {counted(limit, 'question')}.")
    same_size = plan.count_trials(questions.suite) == questions.used * before.replicates * len(before.cells())
    if same_size and (plan.race, plan.margin) == (before.race, before.margin):
        advice = "Add a model or an architecture that it lacks, or raise its questions or replicates."
        raise InputError(" ".join(["That adds no trial.", *notes, advice]))
    case_ids = questions.order[:limit]
    return Extended(experiment, plan, questions.suite, case_ids, _to_run(results, plan, case_ids), notes)


def _to_run(results: Results, plan: Plan, case_ids: list[str]) -> dict[CellKey, int]:
    cells = [cell.key for cell in plan.cells()]
    race = results.race
    if race and race.decided and (len(cells), plan.margin) == (len(results.cells), race.margin):
        raise InputError("The race is decided, so that adds no trial. Add a model or an architecture.")
    if plan.race:
        looks = results.experiment.looks + 1
        cells = results.as_race(results.lead_score, plan.margin, cells, case_ids, looks).alive()
        if len(cells) == 1 < len(plan.cells()):
            return {}
    return {cell: len(case_ids) * plan.replicates - len(results.rows(cell)) for cell in cells}


def with_own_columns(results: Results, new: Extended) -> Extended:
    """Loads the new columns' code, to see which take no row's model. The old ones keep the cells that they have."""
    before = runnable(new.experiment)
    added = tuple(label for label in new.plan.architectures if label not in before.architectures)
    own = with_own_row(new.plan.model_copy(update={"architectures": added}), new.suite).own_model
    plan = completed(new.plan.model_copy(update={"own_model": before.own_model + own}))
    return replace(new, plan=plan, trials=_to_run(results, plan, new.case_ids))


def extend(store: Store, new: Extended, credentials: Credentials) -> Experiment:
    """Check the extended plan and its services, and store it if they pass. The caller runs it."""
    plan = new.plan
    id = new.experiment.id
    if plan.max_cost_usd and new.experiment.spent_usd >= plan.max_cost_usd:
        raise InputError(f"It has reached its spending cap of ${plan.max_cost_usd:g}. Raise it to go on.")
    require_same_code(store, new.experiment, plan, len(new.case_ids))
    preflight(plan, new.suite, credentials)
    fresh = provenance_of(plan, new.suite)
    with store.lease(id), store.database.write():
        now = store.get(id)
        if (now.plan, now.done) != (new.experiment.plan, new.experiment.done):
            raise InputError(f"'{now.name}' has just changed. Look at it again before extending it.")
        store.use_questions(id, new.suite, new.case_ids)
        provenance = _extended(now.provenance, fresh)
        if plan.race and plan.margin != now.race_margin:
            # The verdict goes by the margin of the race that has just been asked for.
            provenance = provenance.changed(terms=provenance.terms.model_copy(update={"margin": None}))
        total = now.done + new.count
        store.update(id, plan=plan, provenance=provenance, total=total, state="stopped", message="")
    return store.get(id)


def _extended(old: Provenance, fresh: Provenance) -> Provenance:
    """Merge in the new provenance, keeping what earlier trials ran with, so that a resume can report changes."""
    warnings = {topic: text for topic, text in old.warnings.items() if not topic.startswith("idle ")}
    return old.changed(
        code=fresh.code | old.code,
        projects=old.projects | {name: it for name, it in fresh.projects.items() if name not in old.code},
        prompts=fresh.prompts | old.prompts,
        packages=fresh.packages | old.packages,
        conditions=fresh.conditions,
        warnings=warnings | fresh.warnings,
        looks=old.looks + 1,
    )
