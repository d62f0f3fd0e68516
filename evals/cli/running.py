"""Commands that run trials or score them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.refs import AgentRef
from bakeoff.evals.cli import flags
from bakeoff.evals.cli.gating import NO_GATES, GateFlags, with_gates
from bakeoff.evals.cli.output import Columns, Json, Name, SetOption, writing
from bakeoff.evals.cli.working import open_experiment, work_and_exit
from bakeoff.evals.records.text import pairs
from bakeoff.evals.reporting.terminal import remark

if TYPE_CHECKING:
    from bakeoff.evals.records.plan import Plan

commands = typer.Typer()


@commands.command()
@with_gates
def run(
    context: typer.Context,
    file: Annotated[Path | None, typer.Argument(help="An experiment's TOML file. Flags override it.")] = None,
    suite: Annotated[str | None, Option(help="A bundled name, a questions file or a folder.")] = None,
    model: Annotated[list[str] | None, Option(help="provider:name. Repeat for more models.")] = None,
    arch: Annotated[
        list[str] | None,
        Option(
            help="A name, file.py:name, langgraph.json:name or a URL, with any @option=value. Repeat for more."
        ),
    ] = None,
    replicates: Annotated[int | None, Option(help="Times each question is asked. [default: 3]")] = None,
    limit: Annotated[
        int | None,
        Option(help="Use a seeded sample of this many questions, keeping the routes' proportions."),
    ] = None,
    seed: Annotated[int | None, Option(help="Which sample. [default: 0]")] = None,
    race: Annotated[
        bool | None, Option(help="Drop cells as they are ruled out, and end once a pick is confirmed.")
    ] = None,
    margin: Annotated[
        float | None, Option(help="How far below the best a race's pick may be. [default: 0.05]")
    ] = None,
    concurrency: Annotated[
        int | None, Option(help="Trials at once on each hosted endpoint. [default: 8]")
    ] = None,
    user: Annotated[
        str | None, Option(help="The model that plays the user in conversations. [default: fixed turns]")
    ] = None,
    max_turns: Annotated[int | None, Option(help="Turns that it may take. [default: 40]")] = None,
    judge: flags.Judge = None,
    score: flags.Scores = None,
    rubric: flags.Rubrics = None,
    judge_prompt: flags.JudgePrompt = None,
    name: Annotated[str | None, Option(help="What to call the experiment.")] = None,
    replace: Annotated[
        bool,
        Option(
            "--replace",
            help="If this run finishes and passes, delete any earlier one called --name.",
        ),
    ] = False,
    temperature: Annotated[float | None, Option(help="Sampling temperature. [default: 0.3]")] = None,
    max_tokens: Annotated[
        int | None, Option(help="Output cap. [default: 16384; less for a local model]")
    ] = None,
    max_calls: Annotated[int | None, Option(help="Model calls that a trial may make. [default: 20]")] = None,
    deadline: Annotated[float | None, Option(help="Seconds that a trial may take. [default: 300]")] = None,
    timeout: Annotated[
        float | None, Option(help="Seconds for one request. [default: by the output cap]")
    ] = None,
    retries: Annotated[int | None, Option(help="Further tries after a request fails. [default: 3]")] = None,
    web: Annotated[str | None, Option(help="offline or tavily. [default: offline]")] = None,
    web_rule: Annotated[
        str | None, Option(help="When to turn to the web: none_relevant or any_irrelevant.")
    ] = None,
    option: SetOption = None,
    column: Columns = None,
    mode: flags.Mode = None,
    step: flags.StepMap = None,
    allow_code: flags.AllowCode = False,
    unprotected: flags.Unprotected = False,
    price: flags.Prices = None,
    max_cost: flags.MaxCost = None,
    cache: Annotated[
        bool | None, Option(help="Replay model calls that were made before, and pay only for new ones.")
    ] = None,
    gates: GateFlags = NO_GATES,
    save: Annotated[Path | None, Option(help="Write the settings to this TOML file, and do not run.")] = None,
    as_json: Json = False,
) -> None:
    """Run a grid of models and architectures."""
    from bakeoff.evals.records.plan import Plan, make_plan, read_plan

    # A flag that has a setting's name is that setting, unless it is listed below.
    given: dict[str, Any] = {name: it for name, it in context.params.items() if name in Plan.model_fields}
    given |= {
        "models": model,
        "architectures": arch,
        "scores": score,
        "rubrics": flags.read_rubrics(rubric) or None,
        "judge_prompt": flags.read_prompt(judge_prompt),
        "deadline_s": deadline,
        "timeout_s": timeout,
        "max_cost_usd": max_cost,
        "allow_code": allow_code or None,
        "unprotected": unprotected or None,
        "options": option and pairs(option),
        "columns": column and pairs(column),
        "trajectory": flags.read_trajectory(mode, step) or None,
        "prices": price and dict(map(flags.read_price, price)),
    }
    if not file and not (suite and arch and (model or all(AgentRef(each).is_custom for each in arch))):
        raise InputError("Give --suite, --model and --arch, or an experiment's TOML file.")
    settings = {name: value for name, value in given.items() if value is not None}
    plan = read_plan(file, file.parent, **settings) if file else make_plan(**settings)
    if file:
        # The file's paths start at its folder, and the flags' here.
        typed = {"architectures": arch, "scores": score}
        found = {
            key: [flags.from_here(each, plan.folder) for each in value]
            for key, value in typed.items()
            if value
        }
        plan = plan.revised(**found)
    if save:
        if name or gates != NO_GATES:
            remark("Warning: a name and gates are not saved. Give them again when you run the file.")
        with writing(save) as out:
            out.write(plan.anchored().to_toml())
        return
    _start(plan, name, replace, gates, as_json)


def _start(plan: "Plan", name: str | None, replace: bool, gates: GateFlags, as_json: bool) -> None:
    from bakeoff.evals.records.settings import find_credentials
    from bakeoff.evals.records.suite import sample
    from bakeoff.evals.service import runs
    from bakeoff.evals.storage.store import Store
    from bakeoff.evals.suites.loading import load_suite
    from bakeoff.evals.trial.columns import with_own_row

    store = Store()
    earlier = runs.to_replace(store, name, gates.baseline) if replace else None
    suite = load_suite(plan.suite, plan.columns)
    plan = with_own_row(plan.anchored(), suite)
    gate = gates.open(store, plan, suite, [case.id for case in sample(suite.cases, plan.limit, plan.seed)])
    request = runs.start(
        store, plan, suite, find_credentials(), store.unused_name(earlier.name) if earlier else name
    )
    experiment = store.get(request.experiment_id)
    preview = runs.preview(store, plan, suite)
    for line in (
        f"Running {experiment.name}: {'a race of at most ' if plan.race else ''}{experiment.total:,} trials.",
        *experiment.provenance.conditions,
        *(f"Warning: {warning}" for warning in preview.warnings),
        preview.reach,
        preview.cost,
    ):
        if line:
            remark(str(line))
    work_and_exit(store, request, as_json, gate=gate, replacing=earlier)


@commands.command()
@with_gates
def resume(
    name: Name,
    retry_errors: Annotated[
        bool, Option("--retry-errors", help="Also redo what a service or judge failed.")
    ] = False,
    max_cost: flags.MaxCost = None,
    gates: GateFlags = NO_GATES,
    as_json: Json = False,
) -> None:
    """Run the trials that an experiment has left."""
    from bakeoff.evals.jobs.experiments import runnable
    from bakeoff.evals.records.settings import find_credentials
    from bakeoff.evals.service import runs

    store, experiment = open_experiment(name)
    whole = store.suite(experiment, documents=True, whole=True)
    asked = [case.id for case in store.suite(experiment).cases]
    gate = gates.open(store, runnable(experiment), whole, asked, experiment)
    request = runs.resume(
        store, experiment, find_credentials(), retry_errors=retry_errors, max_cost_usd=max_cost
    )
    work_and_exit(store, request, as_json, gate=gate)


@commands.command()
def stop(name: Name) -> None:
    """Stop an experiment, wherever it is running. It can be resumed."""

    store, experiment = open_experiment(name)
    if experiment.running:
        store.request_stop(experiment.id)
    remark(f"Asked {name} to stop." if experiment.running else f"{name} is not running.")


@commands.command()
def rescore(
    name: Name,
    judge: Annotated[
        str | None, Option(help="A model, or `match` for the rule-based reference match.")
    ] = None,
    score: Annotated[
        list[str] | None, Option(help="A score that it has, a reference-free one, or file.py:function.")
    ] = None,
    rubric: flags.Rubrics = None,
    judge_prompt: flags.JudgePrompt = None,
    mode: flags.Mode = None,
    step: flags.StepMap = None,
    afresh: Annotated[
        bool, Option("--afresh", help="Pay for verdicts that an earlier try has stored.")
    ] = False,
    max_cost: Annotated[
        float | None, Option(help="Stop once the experiment has spent this many dollars.")
    ] = None,
    allow_code: flags.AllowCode = False,
    unprotected: flags.Unprotected = False,
    as_json: Json = False,
) -> None:
    """Score stored trials again, with no agent rerun. Earlier scores are kept."""
    from bakeoff.evals.jobs import rescoring
    from bakeoff.evals.jobs.experiments import scorable
    from bakeoff.evals.records.settings import find_credentials
    from bakeoff.evals.service import runs

    store, experiment = open_experiment(name)
    scores = [flags.from_here(each, scorable(experiment).folder) for each in score or ()]
    changes = rescoring.Rescoring(
        judge,
        scores,
        flags.read_trajectory(mode, step),
        flags.read_rubrics(rubric),
        flags.read_prompt(judge_prompt),
        afresh,
        max_cost,
        allow_code,
        unprotected,
    )
    request = runs.rescore(store, experiment, changes, find_credentials())
    if judge and not request.changes.judge:
        remark("Warning: no judge is used for these scores, so --judge changes nothing.")
    work_and_exit(store, request, as_json, rescored=sorted(request.changes.names()))
