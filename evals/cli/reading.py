"""Commands that read stored experiments, or bring one in."""

import re
import sys
from contextlib import nullcontext
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.cli.output import (
    Json,
    Name,
    SliceOption,
    print_json,
    print_report,
    print_table,
    say,
    writing,
)
from bakeoff.evals.cli.working import open_experiment
from bakeoff.evals.records.text import counted
from bakeoff.evals.reporting.terminal import remark

commands = typer.Typer()


class Table(StrEnum):
    trials = "trials"
    steps = "steps"
    summary = "summary"


@commands.command("list")
def list_experiments(as_json: Json = False) -> None:
    """List the stored experiments."""
    from bakeoff.evals.storage.store import Store

    shown = ("name", "suite", "state", "done", "total", "created")
    rows = [{field: getattr(experiment, field) for field in shown} for experiment in Store().all()]
    if as_json:
        print_json(rows)
    elif rows:
        print_table([{field.capitalize(): str(value) for field, value in row.items()} for row in rows])
    else:
        remark("There are none yet. Start one with `bakeoff run` or `bakeoff ui`.")


@commands.command()
def report(
    name: Name,
    margin: Annotated[
        float | None,
        Option(
            help="How far below the best is still good enough. [default: as set on Results, a race's own, or 0.05]"
        ),
    ] = None,
    score: Annotated[str | None, Option(help="The score to decide by. [default: answer]")] = None,
    only: SliceOption = None,
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="Add the scores by tag, route or a further column.")
    ] = None,
    cost_under: Annotated[
        float | None, Option(help="Pick only a cell that costs at most this many US dollars a trial.")
    ] = None,
    time_under: Annotated[
        float | None, Option(help="Pick only a cell whose median trial takes at most this many seconds.")
    ] = None,
    details: Annotated[bool, Option("--details", help="Also print every score and the reasons.")] = False,
    html: Annotated[bool, Option("--html", help="Write one self-contained page.")] = False,
    path: Annotated[Path | None, typer.Argument(help="Where --html writes. [default: NAME.html]")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="The same as PATH.")] = None,
    as_json: Json = False,
) -> None:
    """Print the pick and the ranked cells."""
    from bakeoff.evals.analysis.picking import Limits
    from bakeoff.evals.analysis.results import Results
    from bakeoff.evals.records.slices import find_slice
    from bakeoff.evals.reporting.slices import slice_rows, slices_json
    from bakeoff.evals.reporting.verdict import decide

    if (path or output) and not html:
        raise InputError("A file is written only with --html.")
    results = Results(*open_experiment(name))
    if only is not None:
        results = results.sliced(find_slice(only, [*results.suite.cases, *results.sliceable]))
    verdict = decide(results, margin, score, Limits(cost_under, time_under))
    score = verdict.stored_score
    sliced = {} if by is None else {"slices": slices_json(results, score, by)}
    if html:
        from bakeoff.evals.reporting.html import report_html

        with writing(output or path or Path(re.sub(r"[^\w.-]", "_", name) + ".html")) as out:
            out.write(report_html(verdict, by))
    if as_json or not html:
        print_report(verdict, as_json, sliced, details)
    if by is not None and not (as_json or html):
        say(f"\nThe {score} score by {by}{', uncorrected' if verdict.corrected else ''}:")
        print_table(slice_rows(results, score, by))


@commands.command()
def export(
    name: Name,
    table: Annotated[Table, Option(help="Which table.")] = Table.trials,
    everything: Annotated[
        bool, Option("--all", help="The whole experiment as a zip file, for `bakeoff import`.")
    ] = False,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The file. [default: standard output]")
    ] = None,
) -> None:
    """Write an experiment's trials, steps or summary as CSV, or all of it as a zip file."""
    from bakeoff.evals.exchange import export
    from bakeoff.evals.exchange.archive import is_archive, write_archive

    store, experiment = open_experiment(name)
    if everything != is_archive(output or "") or (everything and table != Table.trials):
        raise InputError("For the whole experiment, give --all and -o FILE.zip. For one table, give neither.")
    with writing(output, export.ENCODING) if output else nullcontext(sys.stdout) as out:
        if everything:
            write_archive(store, experiment.id, out.buffer)
        else:
            export.export(store, experiment, table, out)


@commands.command()
def delete(
    name: Name,
    yes: Annotated[
        bool, Option("--yes", "-y", help="Do not ask first, as a terminal otherwise does.")
    ] = False,
) -> None:
    """Delete an experiment, with its traces, scores and labels."""

    store, experiment = open_experiment(name)
    what = f"{experiment.name} and its {counted(experiment.done, 'trial')}"
    if sys.stdin.isatty() and not yes:
        typer.confirm(f"Delete {what} for good?", abort=True, err=True)
    store.delete(experiment.id)
    remark(f"Deleted {what}.")
