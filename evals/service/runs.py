"""Start work on an experiment, in the same way for the pages, the command line and the API.

Each function checks what was asked, stores what it must, and returns the request that does the work.
"""

from dataclasses import dataclass

from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.jobs.code_changes import require_same_code
from bakeoff.evals.jobs.experiments import completed, create_experiment, runnable
from bakeoff.evals.jobs.improving.starting import prepare
from bakeoff.evals.jobs.preflight import preflight
from bakeoff.evals.jobs.rescoring import Rescoring
from bakeoff.evals.jobs.unused import unused_settings
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.improvement import Request
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.suite import Suite, sample
from bakeoff.evals.scoring.answer import match_warnings
from bakeoff.evals.service import extending
from bakeoff.evals.service.estimate import Estimate, estimate, reach
from bakeoff.evals.service.worker.requests import Improve, Rescore, RunTrials
from bakeoff.evals.storage.spending import Allowance
from bakeoff.evals.storage.store import Store


@dataclass(frozen=True)
class Preview:
    """What a person should know before a run."""

    # None if nothing in it is paid for.
    cost: Estimate | None
    warnings: list[str]
    # The lead that it could confirm.
    reach: str


def preview(store: Store, plan: Plan, suite: Suite) -> Preview:
    # Those of the match are not stored with the run, since a judge may score it again.
    of_match = [] if plan.judge else match_warnings(sample(suite.cases, plan.limit, plan.seed))
    warnings = unused_settings(plan, suite) + of_match
    return Preview(estimate(store, completed(plan), suite), warnings, reach(plan, suite))


def start(
    store: Store,
    plan: Plan,
    suite: Suite,
    credentials: Credentials,
    name: str | None = None,
    owner: str = "",
    allowance: Allowance | None = None,
) -> RunTrials:
    experiment = create_experiment(store, plan, suite, credentials, name, owner)
    return RunTrials(credentials, experiment.id, allowance=allowance)


def to_replace(store: Store, name: str | None, baseline: str | None = None) -> Experiment | None:
    """The experiment that a new run called `name` would replace, if there is one."""
    if name is None:
        raise InputError("Say which experiment to replace, with --name.")
    if name.strip() == (baseline or "").strip():
        raise InputError("A run cannot replace its own baseline. Export the baseline, and give the file.")
    earlier = next((each for each in store.all() if each.name == name.strip()), None)
    if earlier:
        store.lease(earlier.id).close()  # raises if it is running
    return earlier


def resume(
    store: Store,
    experiment: Experiment,
    credentials: Credentials,
    *,
    retry_errors: bool = False,
    max_cost_usd: float | None = None,
    allowance: Allowance | None = None,
) -> RunTrials:
    """Make the same checks as before a new run, and store a new spending cap if one is given."""
    plan = runnable(experiment)
    if max_cost_usd is not None:
        plan = plan.revised(max_cost_usd=max_cost_usd)
    suite = store.suite(experiment)
    require_same_code(store, experiment, plan, len(suite.cases))
    preflight(plan, suite, credentials)
    if max_cost_usd is not None:
        store.update(experiment.id, plan=plan)
    return RunTrials(credentials, experiment.id, retry_errors, allowance)


def extend(
    store: Store, new: extending.Extended, credentials: Credentials, allowance: Allowance | None = None
) -> RunTrials:
    return RunTrials(credentials, extending.extend(store, new, credentials).id, allowance=allowance)


def rescore(store: Store, experiment: Experiment, changes: Rescoring, credentials: Credentials) -> Rescore:
    return Rescore(credentials, experiment.id, changes.check(store, experiment, credentials))


def improve(store: Store, request: Request, credentials: Credentials, max_cost_usd: float | None) -> Improve:
    """Begin an improvement, or resume the one that the same request began."""
    return Improve(credentials, prepare(store, request, credentials, max_cost_usd).id)
