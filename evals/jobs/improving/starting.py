"""Check a request, and store the improvement that it asks for or find the one to resume."""

from collections.abc import Mapping

from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.models.spec import ModelRef
from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.jobs.experiments import runnable
from bakeoff.evals.jobs.improving.method import FEWEST_HELD_OUT, split
from bakeoff.evals.jobs.improving.teacher import failed_trials
from bakeoff.evals.jobs.improving.texts import texts_of
from bakeoff.evals.jobs.preflight import check_models, check_prices, preflight, require
from bakeoff.evals.records.cell import OWN_MODEL, Variant
from bakeoff.evals.records.improvement import Improvement, Request
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.pricing import own_price
from bakeoff.evals.records.text import counted
from bakeoff.evals.records.validation import validated
from bakeoff.evals.storage.improvements import Improvements
from bakeoff.evals.storage.store import Store
from bakeoff.evals.trial.planned import planned_scorers

ORIGINAL = "original"


def prepare(
    store: Store, request: Request, credentials: Credentials, max_cost_usd: float | None = None
) -> Improvement:
    """Check a request and its services and, if they pass, store its improvement or find the one to resume."""
    kept = Improvements(store)
    with kept.lease(request.id):
        improvement = kept.find(request.id) or _new(store, request)
        if improvement.finished:
            return improvement
        if max_cost_usd is not None:
            changed = improvement.model_dump() | {"max_cost_usd": max_cost_usd}
            improvement = validated(Improvement, changed, "The improvement")
        _check_services(store, improvement, credentials)
        kept.put(improvement)
        return improvement


def _new(store: Store, request: Request) -> Improvement:
    experiment = store.get(request.experiment_id)
    plan = runnable(experiment)
    suite = store.suite(experiment, whole=True)
    label = request.cell[1]
    if request.cell not in [cell.key for cell in plan.cells()]:
        raise InputError(f"'{experiment.name}' has no such cell.")
    texts = texts_of(plan, suite, label)
    if request.prompt not in texts:
        raise InputError(
            f"{label} has no prompt or text option called '{request.prompt}'. It has: {', '.join(texts) or 'none'}. "
            "An option of your own agent must be given in the run, as agent.py:name@option=text."
        )
    scored = planned_scorers(plan, suite)
    if request.score not in scored:
        raise InputError(f"'{request.score}' is not a score of this run. Use one of: {', '.join(scored)}.")
    practice, held_out = (
        [id for id in ids if id in scored[request.score]] for ids in split(suite.cases, plan.seed)
    )
    if len(held_out) < FEWEST_HELD_OUT:
        raise InputError(
            f"The suite leaves {counted(len(held_out), 'question')} to hold out, and no gain can be confirmed "
            f"on fewer than {FEWEST_HELD_OUT}. Add questions, and run it again."
        )
    if not failed_trials(store, request, practice):
        raise InputError(
            f"{label} lost no points on {request.score} in the questions that a teacher may read. "
            "Run it on more or harder questions, or choose another score."
        )
    return Improvement(
        request=request,
        max_cost_usd=plan.max_cost_usd,
        variant=plan.variant(label),
        is_option=texts[request.prompt].is_option,
        original=texts[request.prompt].text,
        practice=tuple(practice),
        held_out=tuple(held_out),
        suite_hash=experiment.suite_hash,
    )


def _check_services(store: Store, improvement: Improvement, credentials: Credentials) -> None:
    experiment = store.get(improvement.request.experiment_id)
    source = runnable(experiment)
    plan = plan_for(source, improvement, {ORIGINAL: improvement.variant})
    preflight(plan, store.suite(experiment), credentials)
    if improvement.race_id or improvement.best is not None:
        return
    teacher = improvement.request.teacher
    require(check_models({teacher: False}, credentials))
    try:
        check_prices(plan.model_copy(update={"prices": source.prices}), [teacher])
    except InputError:
        raise InputError(
            f"A spending cap needs a price for {teacher}. Give it one under [prices] in settings.toml."
        ) from None


def plan_for(source: Plan, improvement: Improvement, columns: Mapping[str, Variant]) -> Plan:
    """A plan for these columns on the cell's model, with the settings, judge and scores of the cell's run."""
    model = improvement.request.cell[0]
    models = () if model == OWN_MODEL else (ModelRef.stored(model),)
    prices = {name: own_price(name, source.prices) for name in (*models, source.judge) if name}
    return source.model_copy(
        update={
            "models": models,
            "architectures": tuple(columns),
            "variants": dict(columns),
            # The variants have these in them already.
            "options": {},
            "prompts": {},
            "own_model": () if models else tuple(columns),
            "default_caps": {name: cap for name, cap in source.default_caps.items() if name in models},
            "prices": {name: price for name, price in prices.items() if price},
            "max_cost_usd": improvement.max_cost_usd,
            "race": False,
            # The cell was chosen for how it did, so a replay of its bad luck would flatter any new prompt.
            "cache": False,
            "margin": Plan.model_fields["margin"].default,
        }
    )
