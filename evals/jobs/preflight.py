"""What can be checked before a run: the plan against the suite, and each service it needs."""

import asyncio
from collections import ChainMap
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from bakeoff.agents.adapters.options import Options
from bakeoff.agents.adapters.user_code import find_architecture
from bakeoff.agents.architectures import ARCHITECTURES, Architecture, fitting
from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.models.provider import ListingUnavailable
from bakeoff.agents.models.providers import check_settings, provider_of, providers, settings_for
from bakeoff.agents.models.spec import AUTOMATIC, CallSettings, ModelRef
from bakeoff.agents.runtime.errors import FilesNotTaken, InputError, ProviderError
from bakeoff.agents.runtime.messages import worded
from bakeoff.agents.runtime.prompts import Prompt
from bakeoff.agents.runtime.spans import Usage
from bakeoff.evals.records.plan import MAX_TRIALS, Plan
from bakeoff.evals.records.pricing import call_cost, prices_of
from bakeoff.evals.records.suite import Suite, sample
from bakeoff.evals.records.text import counted
from bakeoff.evals.scoring.judge import JudgedScorer
from bakeoff.evals.tasks import TASK_TYPES, find_task_type
from bakeoff.evals.trial.columns import architecture_of, takes_tools
from bakeoff.evals.trial.planned import planned_scorers, require_scorable


@dataclass(frozen=True)
class Finding:
    subject: str
    ok: bool
    message: str
    # The service is only busy, so a run may start, and wait for it.
    may_pass: bool = False
    # It answered, but not in a way that shows it to work.
    unsure: bool = False

    @property
    def mark(self) -> str:
        return "?" if self.unsure else "✓" if self.ok else "✗"


def architectures_of(plan: Plan, suite_options: Collection[str] = ()) -> dict[str, Architecture]:
    variants = {label: plan.variant(label) for label in plan.architectures}
    return {
        label: find_architecture(
            variant.architecture,
            Path(plan.folder),
            Options(variant.options, tuple(suite_options)),
            plan.deadline_s,
        )
        for label, variant in variants.items()
    }


def known_prompts() -> dict[str, Prompt]:
    """The prompts of every bundled architecture, on every kind of suite."""
    pairs = product(ARCHITECTURES.values(), TASK_TYPES.values())
    return dict(ChainMap(*(architecture.prompts(kind.harness.toolbox) for architecture, kind in pairs)))


def check_plan(plan: Plan, suite: Suite, credentials: Credentials) -> dict[str, bool]:
    """Check a plan against its suite. Returns every model that it uses, and whether that must call tools."""
    check_size(plan, suite)
    kind = find_task_type(suite.kind)
    architectures = {label: architecture_of(plan, suite, label) for label in plan.architectures}
    for architecture in architectures.values():
        # A user's own file runs now, so that its errors come before anything is stored.
        takes_tools(architecture)

    plan.trajectory_rule(suite)
    helpers: list[str] = list(plan.helpers)
    for label, architecture in architectures.items():
        if not architecture.fits(kind.harness.toolbox):
            others = ", ".join(fitting(kind.harness.toolbox))
            raise InputError(f"{architecture.name} does not fit a {suite.kind} suite. Use one of: {others}.")
        variant = plan.variant(label)
        helpers += kind.harness.check(
            suite, plan, kind.column_options(suite, variant, f"The options of {label}")
        )
        for name, text in variant.prompts.items():
            prompts = known_prompts() | architecture.prompts(kind.harness.toolbox)
            if name not in prompts:
                raise InputError(
                    f"{label} has no prompt called '{name}'. The prompts are: {', '.join(prompts)}."
                )
            prompts[name].check_override(text)
    require_scorable(plan, suite)
    needs_tools = any(architecture.needs_tool_calling for architecture in architectures.values())
    models = dict.fromkeys(helpers, False)
    models.update(dict.fromkeys(plan.row_models, needs_tools))
    for name in models:
        provider_of(ModelRef.parse(name), credentials)
    for name in plan.row_models:
        check_settings(name, plan.settings_of(name), credentials)
    check_prices(plan, [*plan.row_models, *helpers])
    return models


def check_size(plan: Plan, suite: Suite) -> None:
    if (trials := plan.count_trials(suite)) > MAX_TRIALS:
        raise InputError(f"That is {trials:,} trials, and the limit is {MAX_TRIALS:,}. Use fewer questions.")


def check_prices(plan: Plan, models: Iterable[str]) -> None:
    for name in models:
        if plan.max_cost_usd and call_cost(name, Usage(1, 1), prices_of(plan)) is None:
            raise InputError(
                worded(
                    f"A spending cap needs a price for {name}.",
                    terminal=f"Pass --price {name}=IN,OUT.",
                    page="Give one under More settings.",
                )
            )


def preflight(plan: Plan, suite: Suite, credentials: Credentials) -> None:
    """Check all that a run needs. Raises InputError for a bad plan, and ProviderError for its services."""
    require(check_models(check_plan(plan, suite, credentials), credentials))
    _check_files(plan, suite, credentials)
    if plan.web == "tavily" and find_task_type(suite.kind).searches_web:
        require([_check_tavily(credentials)])


def _check_files(plan: Plan, suite: Suite, credentials: Credentials) -> None:
    """Refuse a model that cannot take the questions' files. A user's own agent may read the files itself."""
    types = {file.media_type for case in sample(suite.cases, plan.limit, plan.seed) for file in case.files}
    own = all(plan.variant(label).architecture.is_custom for label in plan.architectures)
    models = [] if own else [*plan.row_models]
    if types and plan.judge:
        scorers = (each for by_case in planned_scorers(plan, suite).values() for each in by_case.values())
        if any(isinstance(each, JudgedScorer) and each.needs_files for each in scorers):
            models.append(plan.judge)
    for model, media_type in product(map(ModelRef.parse, models), sorted(types)):
        try:
            provider_of(model, credentials).check_files(model.name, media_type, credentials)
        except FilesNotTaken as error:
            raise InputError(f"The questions have files, which {model} would not see. {error}") from None


def require(findings: list[Finding]) -> None:
    """Raise ProviderError, listing every problem that waiting would not cure."""
    lasting = [finding for finding in findings if not finding.ok and not finding.may_pass]
    if problems := [f"{finding.subject}: {finding.message}" for finding in lasting]:
        raise ProviderError("\n".join(problems), fatal=True)


def check_models(models: dict[str, bool], credentials: Credentials) -> list[Finding]:
    """Try each model, and its tool calling too where `models` says True."""

    def check(name: str) -> Finding:
        spec = ModelRef.parse(name)
        settings = settings_for(spec, CallSettings(max_tokens=AUTOMATIC), credentials)
        check_settings(spec, settings, credentials)
        try:
            provider_of(spec, credentials).check(spec.name, settings, credentials, models[name])
        except ProviderError as error:
            return Finding(name, False, str(error), may_pass=error.retryable)
        return Finding(name, True, "Ready.")

    with ThreadPoolExecutor() as pool:
        return list(pool.map(check, models))


def survey(credentials: Credentials, only: Collection[str] | None = None) -> tuple[list[Finding], list[str]]:
    """How every provider is, and all the models on offer. A hosted one with no key is not contacted."""
    known = {
        name: provider for name, provider in providers(credentials).items() if only is None or name in only
    }

    def look(name: str) -> tuple[Finding, list[str]]:
        try:
            models = [f"{name}:{model}" for model in known[name].list_models(credentials)]
        except ListingUnavailable as error:
            advice = "It answers, but lists no models. Check its address, or type a model's name."
            return Finding(name, True, f"{advice} {error}", unsure=True), []
        except ProviderError as error:
            return Finding(name, False, str(error)), []
        message = f"{counted(len(models), 'model')}." if models else "It is up, but has no models."
        return Finding(name, bool(models), message), models

    with ThreadPoolExecutor() as pool:
        seen = list(pool.map(look, known))
    findings = [*(finding for finding, _ in seen), _check_tavily(credentials)]
    return findings, [name for _, names in seen for name in names]


def _check_tavily(credentials: Credentials) -> Finding:
    try:
        credentials.key("TAVILY_API_KEY")
    except ProviderError as error:
        return Finding("tavily", False, f"{error} Without it, web search is offline.")
    return Finding("tavily", True, "A key is set. It is not tried, since a search costs a credit.")


async def require_models(names: Iterable[str], credentials: Credentials) -> None:
    """Raise unless these models are ready, without holding up the event loop."""
    require(await asyncio.to_thread(check_models, dict.fromkeys(names, False), credentials))
