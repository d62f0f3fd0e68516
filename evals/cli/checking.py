"""Commands that check a set-up, a scorer or a retriever."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from bakeoff.evals.cli.output import Json, SetOption, print_json, print_table, say
from bakeoff.evals.cli.working import done_here
from bakeoff.evals.records.text import pairs
from bakeoff.evals.reporting.terminal import remark

commands = typer.Typer()

DISAGREEMENTS_SHOWN = 10


@commands.command()
def doctor(
    model: Annotated[list[str] | None, Option(help="Check this model too, for tool calling as well.")] = None,
    arch: Annotated[
        str | None, Option(help="Put one question to this agent, and show what was understood.")
    ] = None,
    suite: Annotated[str, Option(help="With --arch: the suite whose first question it gets.")] = "workshop",
    allow_code: Annotated[bool, Option("--allow-code", help="With --suite: let its code run.")] = False,
    as_json: Json = False,
) -> None:
    """Say what is reachable, and how to fix what is not. Exits 1 only if a --model or --arch is not ready."""
    from bakeoff.evals.jobs.preflight import check_models, survey
    from bakeoff.evals.records.settings import find_credentials
    from bakeoff.evals.storage.store import Store

    if arch:
        ready, findings = _try(arch, model, suite, allow_code)
    else:
        credentials = find_credentials()
        asked = check_models(dict.fromkeys(model or (), True), credentials)
        findings = [*survey(credentials)[0], *asked]
        ready = all(finding.ok for finding in asked)
    if as_json:
        print_json([{"subject": each.subject, "ok": each.ok, "message": each.message} for each in findings])
    else:
        print_table(
            [
                {"": "ok" if each.ok else "--", "What": each.subject, "How it is": each.message}
                for each in findings
            ]
        )
        say("\nNothing was stored." if arch else f"\nResults are stored in {Store().home}.")
    raise typer.Exit(0 if ready else 1)


def _try(arch: str, models: list[str] | None, suite: str, allow_code: bool) -> tuple[bool, list[Any]]:
    from bakeoff.evals.records.plan import make_plan
    from bakeoff.evals.service.trying import try_agent
    from bakeoff.evals.suites.loading import load_suite

    plan = make_plan(
        suite=suite, models=models or [], architectures=[arch], limit=1, retries=0, allow_code=allow_code
    )
    return done_here(try_agent, plan=plan.anchored(), suite=load_suite(suite))


@commands.command()
def calibrate(
    file: Annotated[Path, typer.Argument(help="Columns: question, reference, answer, label (1 or 0).")],
    judge: Annotated[
        str | None, Option(help="The model to check. [default: the rule-based reference match]")
    ] = None,
    as_json: Json = False,
) -> None:
    """Measure how well an answer scorer agrees with people's labels."""
    from bakeoff.evals.analysis.calibration import agreement
    from bakeoff.evals.analysis.doubts import MANY_MISSING
    from bakeoff.evals.exchange.review_sheet import read_labels
    from bakeoff.evals.jobs.preparing.calibrating import score_labels

    labels = read_labels(file)
    scores = done_here(score_labels, labels=labels, judge=judge)
    found = agreement(list(zip(labels, scores, strict=True)))
    if as_json:
        print_json(vars(found))
    else:
        rates = {name: value for name, value in vars(found).items() if name != "disagreements"}
        print_table(
            [{name: "–" if value is None else f"{round(value, 3):g}" for name, value in rates.items()}]
        )
        if found.disagreements:
            say(f"\n{len(found.disagreements)} disagreements; --json lists them all.")
            print_table(found.disagreements[:DISAGREEMENTS_SHOWN])
    if unscored := [score for score in scores if score.value is None]:
        remark(f"{len(unscored)} of {len(scores)} answers got no score. The first: {unscored[0].reason}")
    raise typer.Exit(0 if found.n and len(unscored) < MANY_MISSING * len(scores) else 1)


@commands.command()
def retrieval(
    suite: Annotated[str, Option(help="A suite whose questions have sources.")],
    retriever: Annotated[str | None, Option(help="dense, bm25 or hybrid. [default: the suite's]")] = None,
    option: SetOption = None,
    as_json: Json = False,
) -> None:
    """Measure a retriever against the questions' sources, with no chat model."""
    from bakeoff.evals.jobs.preparing.retrievers import measure_retriever
    from bakeoff.evals.suites.loading import load_suite

    options = pairs(option or []) | ({"retriever": retriever} if retriever else {})
    found = done_here(measure_retriever, suite=load_suite(suite), options=options)
    if as_json:
        print_json(found)
    else:
        print_table(
            [{name: f"{round(value, 3):g}" for name, value in found.items() if not isinstance(value, dict)}]
        )
