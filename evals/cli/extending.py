"""The command that grows a stored experiment."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated

import typer
from typer import Option

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.cli.flags import MaxCost, Prices, from_here, read_price
from bakeoff.evals.cli.gating import NO_GATES, GateFlags, with_gates
from bakeoff.evals.cli.output import Json, Name, warn
from bakeoff.evals.cli.working import open_experiment, work_and_exit
from bakeoff.evals.reporting.terminal import remark

commands = typer.Typer()


@commands.command()
@with_gates
def extend(
    name: Name,
    model: Annotated[list[str] | None, Option(help="A model to add. Repeat for more.")] = None,
    arch: Annotated[list[str] | None, Option(help="An architecture to add. Repeat for more.")] = None,
    limit: Annotated[int | None, Option(help="How many questions to have in all.")] = None,
    replicates: Annotated[int | None, Option(help="How many replicates to have in all.")] = None,
    settle: Annotated[
        bool, Option("--settle", help="Race the cells in contention on unused questions.")
    ] = False,
    margin: Annotated[
        float | None,
        Option(help="With --settle, how far below the best the pick may be. [default: the verdict's]"),
    ] = None,
    price: Prices = None,
    max_cost: MaxCost = None,
    gates: GateFlags = NO_GATES,
    as_json: Json = False,
) -> None:
    """Add models, architectures, questions or replicates, and run only the new trials."""
    from bakeoff.evals.analysis.results import Results
    from bakeoff.evals.jobs.experiments import runnable
    from bakeoff.evals.records.settings import find_credentials
    from bakeoff.evals.reporting.racing import why_not_race
    from bakeoff.evals.reporting.verdict import decide
    from bakeoff.evals.service import extending, runs
    from bakeoff.evals.service.estimate import estimate
    from bakeoff.evals.service.settling import settling
    from bakeoff.evals.suites.loading import load_suite

    if margin is not None and not (settle and 0 <= margin < 1):
        raise InputError("--margin goes with --settle, and must be at least 0 and below 1.")
    store, experiment = open_experiment(name)
    plan = runnable(experiment)
    current = None
    with suppress(InputError):
        current = load_suite(plan.suite, plan.columns)
    questions = extending.questions_for(store, experiment, current)
    results = Results(store, experiment)
    asked = extending.Extension(
        tuple(model or ()),
        tuple(from_here(each, plan.folder) for each in arch or ()),
        limit,
        replicates,
        max_cost,
        dict(map(read_price, price or ())),
    )
    if settle:
        asked = replace(asked, race_margin=min(decide(results, margin).margin, 0.99))
    if settle and not (model or arch):
        verdict = decide(results, asked.race_margin)
        if verdict.pick and verdict.pick.confirmed:
            raise InputError(f"It is settled already. {verdict.headline}")
        if why := why_not_race(results, verdict):
            raise InputError(why)
        way = settling(results, questions, verdict.margin)
        if not way.extension and not replicates:
            raise InputError(" ".join([way.doubt, *questions.notes, "Add questions, and try again."]))
        if way.doubt:
            remark(f"Warning: {way.doubt}")
        if way.extension and limit is None:
            asked = replace(asked, limit=way.extension.limit)
    new = extending.with_own_columns(results, extending.extended(results, questions, asked))
    gate = gates.open(store, new.plan, new.suite, new.case_ids, experiment)
    request = runs.extend(store, new, find_credentials())
    remark(f"Extending {experiment.name}: {new}")
    warn(new.notes)
    if cost := estimate(store, new.plan, new.suite, new.trials):
        remark(str(cost))
    work_and_exit(store, request, as_json, gate=gate)
