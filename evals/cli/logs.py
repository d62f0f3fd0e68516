"""Commands that bring a file in, and take a log's failures out."""

import shlex
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.cli.output import Name, print_table, warn
from bakeoff.evals.cli.working import open_experiment
from bakeoff.evals.records.text import pairs
from bakeoff.evals.reporting.terminal import remark

commands = typer.Typer()


@commands.command("import")
def import_file(
    file: Annotated[
        Path,
        typer.Argument(help="A table, a chat log, LangSmith, Langfuse or OTLP traces, or an exported zip."),
    ],
    name: Annotated[str | None, Option(help="What to call it. [default: the file's name]")] = None,
    append: Annotated[bool, Option("--append", help="Add it to the logged answers called --name.")] = False,
    column: Annotated[
        list[str] | None,
        Option(help="Where a field is, as answer=response. With no name, as status=, it is ignored."),
    ] = None,
    model: Annotated[str, Option(help="The model of every answer, whatever the log says.")] = "",
    architecture: Annotated[str, Option("--arch", help="The same for the architecture.")] = "",
    dry_run: Annotated[bool, Option("--dry-run", help="Show how it is read, and store nothing.")] = False,
) -> None:
    """Store logged answers to score and review, or a table of scored trials, as an experiment."""
    from bakeoff.evals.exchange.archive import is_archive, read_archive
    from bakeoff.evals.exchange.logs import reading
    from bakeoff.evals.storage.store import Store

    if append and name is None:
        raise InputError("Say which experiment to add it to, with --name.")
    store = Store()
    if is_archive(file):
        if append or column or model or architecture or dry_run:
            raise InputError("An exported experiment is imported as it is. Give only --name.")
        remark(f"Imported {read_archive(store, file, name).name}.")
        return
    asked = reading.Importing(
        file.stem if name is None else name, append, pairs(column or []), model, architecture
    )
    if dry_run:
        preview = reading.preview_file(store, file, asked)
        if isinstance(imported := preview.outcome, InputError):
            raise imported
        if preview.rows:
            print_table(preview.rows)
    else:
        imported = reading.import_file(store, file, asked)
    remark(" ".join(imported.notes))
    warn(imported.warnings)
    if imported.experiment and imported.experiment.logged and not append:
        referenced = any(case.answers for case in store.suite(imported.experiment).cases)
        how = "--judge match" if referenced else '--judge MODEL --rubric NAME="criterion"'
        remark(
            f"Nothing is scored yet. To score it: bakeoff rescore {shlex.quote(imported.experiment.name)} {how}"
        )


@commands.command()
def failures(
    name: Name,
    suite: Annotated[str, Option(help="The saved suite to add them to. It is made if need be.")],
    score: Annotated[str | None, Option(help="The score to go by. [default: the verdict's]")] = None,
    under: Annotated[float, Option(help="A score below this is a failure.")] = 1.0,
) -> None:
    """Save the questions on which logged answers failed, as cases of a suite."""
    from bakeoff.evals.exchange.logs.failures import save_failures

    remark(save_failures(*open_experiment(name), suite, score, under))
