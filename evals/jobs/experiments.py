"""Create an experiment, recording what is needed to repeat it."""

import os
import platform
from importlib.metadata import version
from importlib.util import find_spec

from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.models.providers import PROVIDERS
from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.evals.jobs.code_changes import code_versions
from bakeoff.evals.jobs.preflight import architectures_of, preflight
from bakeoff.evals.jobs.project import projects_of
from bakeoff.evals.jobs.unused import unused_settings
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.pricing import own_price
from bakeoff.evals.records.provenance import Provenance
from bakeoff.evals.records.settings import read_settings
from bakeoff.evals.records.suite import Misreading, Suite, sample
from bakeoff.evals.storage.store import Store
from bakeoff.evals.tasks import find_task_type
from bakeoff.evals.tasks.task_type import TaskType
from bakeoff.evals.trial.columns import with_own_row

_PACKAGES = (
    "agent-bakeoff", "langgraph", "langchain-core", "langchain-openai", "langchain-fireworks",
    "langchain-ollama", "xllamacpp", "chromadb", "genai-prices",
)  # fmt: skip


def create_experiment(
    store: Store, plan: Plan, suite: Suite, credentials: Credentials, name: str | None = None, owner: str = ""
) -> Experiment:
    """Check a plan and its services and, if they pass, store a new experiment."""
    if name is not None:
        store.check_name(name)
    plan = with_own_row(completed(plan), suite)
    preflight(plan, suite, credentials)
    provenance = provenance_of(plan, suite)
    ids = [case.id for case in sample(suite.cases, plan.limit, plan.seed)]
    return store.create(
        name, suite, ids, plan=plan, provenance=provenance, total=plan.count_trials(suite), owner=owner
    )


def provenance_of(plan: Plan, suite: Suite) -> Provenance:
    kind = find_task_type(suite.kind)
    misread = [each for each in suite.warnings if isinstance(each, Misreading)]
    warnings = {f"idle {number}": text for number, text in enumerate(unused_settings(plan, suite), 1)}
    if misread:
        warnings["references"] = (
            f"The references may have been misread. {' '.join(misread)} Then start a new run."
        )
    if doubt := kind.harness.doubt(suite, plan):
        warnings["setup"] = doubt
    return Provenance(
        conditions=(
            *kind.harness.conditions(suite, plan),
            *(each for each in suite.warnings if each not in misread),
        ),
        code=code_versions(plan),
        projects=projects_of(plan),
        prompts=prompt_versions(plan, kind),
        packages={package: version(package) for package in (*_PACKAGES, *_extras(plan))},
        machine=f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores",
        python=platform.python_version(),
        warnings=warnings,
    )


def _extras(plan: Plan) -> list[str]:
    """The optional clients that the plan uses."""
    used = {model.provider for model in (*plan.models, *plan.helpers)}
    modules = [each.extra[1] for name, each in PROVIDERS.items() if name in used and each.extra]
    return [module.replace("_", "-") for module in modules if find_spec(module)]


def scorable(experiment: Experiment) -> Plan:
    """The plan by which an experiment can be scored again. Raises InputError if it has none."""
    plan = experiment.scoring_plan or runnable(experiment)
    if experiment.provenance.origin:
        # Code runs only if this person names it.
        built_in = tuple(score for score in plan.scores if not score.is_custom)
        return plan.model_copy(update={"scores": built_in, "folder": ""})
    return plan


def runnable(experiment: Experiment) -> Plan:
    """The plan by which an experiment can run more trials. Raises InputError if it cannot."""
    if experiment.logged:
        raise InputError(
            f"'{experiment.name}' holds logged answers. It can be scored and compared, but not run or gated."
        )
    if experiment.plan is None:
        raise InputError(f"'{experiment.name}' was imported, so it has no settings or traces to work from.")
    if experiment.provenance.origin:
        raise InputError(
            f"'{experiment.name}' was imported. It can be read, scored again and used as a baseline, "
            "but is run and gated only where it was made."
        )
    return experiment.plan


def completed(plan: Plan) -> Plan:
    """The plan with what it takes from its surroundings filled in, so that a resume sees the same."""
    saved = read_settings().prices
    unpriced = [model for model in (*plan.models, *plan.helpers) if not own_price(model, plan.prices)]
    listed = {model: price for model in unpriced if (price := own_price(model, saved))}
    return plan.anchored().with_default_caps().model_copy(update={"prices": listed | plan.prices})


def prompt_versions(plan: Plan, kind: TaskType) -> dict[str, str]:
    """The version of each built-in prompt that some column uses and does not override."""
    return {
        name: fingerprint(prompt.text)[:8]
        for label, architecture in architectures_of(plan, kind.options_model.model_fields).items()
        for name, prompt in architecture.prompts(kind.harness.toolbox).items()
        if name not in plan.variant(label).prompts
    }
