"""Put one question to an agent, storing nothing, and say what was understood of it."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace

from bakeoff.agents.adapters.user_code import OwnArchitecture
from bakeoff.agents.runtime.events import Retrieved
from bakeoff.agents.runtime.tracing import Tracer
from bakeoff.evals.jobs.job import Job
from bakeoff.evals.jobs.playground.conversation import NoSearches
from bakeoff.evals.jobs.preflight import Finding, preflight
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.pricing import prices_of
from bakeoff.evals.records.suite import Suite
from bakeoff.evals.records.trial import Trial
from bakeoff.evals.reporting.wording import dollars
from bakeoff.evals.trial.columns import with_own_row
from bakeoff.evals.trial.runner import Runner


async def try_agent(job: Job, plan: Plan, suite: Suite) -> tuple[bool, list[Finding]]:
    """Whether it answered, and the findings."""
    plan = plan.model_copy(update={"prices": prices_of(plan)})
    plan = await asyncio.to_thread(with_own_row, plan, suite)
    await asyncio.to_thread(preflight, plan, suite, job.resources.credentials)
    resources = replace(job.resources, settings=plan.call_settings)
    runner = await Runner.prepare(plan.cells()[0], suite, plan, resources, NoSearches())
    case = suite.cases[0]
    spec = runner.spec(case)
    trial = await runner.run(spec, Tracer(spec.context()))
    own = runner.architecture
    return trial.status == "ok" and not _broken_tools(trial), [
        Finding("agent", True, own.outline.what if isinstance(own, OwnArchitecture) else "built in"),
        Finding("row", True, trial.model),
        Finding("question", True, case.question),
        *_seen(trial),
        *(Finding("option", False, f"'{name}' was not seen to be read.") for name in runner.unread_options()),
    ]


def _broken_tools(trial: Trial) -> dict[str, str]:
    """The error of each tool that failed whenever it was called."""
    calls = [span for span in trial.spans if span.kind == "tool"]
    worked = {span.name for span in calls if not span.error}
    return {span.name: span.error for span in calls if span.name not in worked}


def _seen(trial: Trial) -> Iterator[Finding]:
    yield Finding("answer", trial.status == "ok", trial.answer or trial.error)
    steps = " > ".join(span.name for span in trial.spans if span.kind != "model")
    yield Finding("steps", bool(steps), steps or "None was seen.")
    for name, error in _broken_tools(trial).items():
        yield Finding("tool", False, f"{name} failed: {error}")
    sources = dict.fromkeys(each.source for event in trial.events(Retrieved) for each in event.passages)
    yield Finding(
        "documents", bool(sources), ", ".join(sources) or "None was seen. Return them as `documents`."
    )
    calls = ", ".join(span.name for span in trial.spans if span.kind == "model")
    yield Finding("model calls", bool(calls), calls or "None was seen.")
    usage = trial.usage
    counted = usage.input_tokens is not None
    yield Finding(
        "tokens", counted, f"{usage.input_tokens} in, {usage.output_tokens} out" if counted else "unknown"
    )
    yield Finding("cost", trial.cost_usd is not None, dollars(trial.cost_usd))
