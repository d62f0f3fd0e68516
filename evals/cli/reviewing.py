"""The command that has people check the scorer in a spreadsheet."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.cli.output import Name, writing
from bakeoff.evals.cli.working import open_experiment
from bakeoff.evals.records.text import counted
from bakeoff.evals.reporting.terminal import remark

commands = typer.Typer()


@commands.command()
def review(
    name: Name,
    size: Annotated[
        int | None, Option("--sample", min=1, help="Write about this many answers to label.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The file for --sample. [default: standard output]")
    ] = None,
    labels: Annotated[Path | None, Option(help="Read the labels in this file, skipping blanks.")] = None,
    by: Annotated[str | None, Option(help="Who gave the labels. [default: your login name]")] = None,
) -> None:
    """Write a random sample of answers for people to label, or read their labels back."""
    from bakeoff.evals.analysis.sampling import Sample, login_name
    from bakeoff.evals.exchange.export import ENCODING
    from bakeoff.evals.exchange.review_sheet import MAX_LABELS, holds_labels, read_sheet, write_sheet

    if (size is None) == (labels is None) or (labels and output) or (size and by):
        raise InputError("Give either --sample N with -o FILE.csv, or --labels FILE.csv with --by NAME.")
    sample = Sample(*open_experiment(name))
    if not any(sample.items.values()):
        raise InputError(f"'{name}' has no answers to label.")
    if labels:
        read = read_sheet(sample, labels, by or login_name())
        remark(f"Stored {counted(read.new, 'label')}; {read.known:,} already stored, {read.blank:,} blank.")
        if read.altered:
            remark(
                f"Warning: the answer's text has changed in {counted(len(read.altered), 'row')}, first in row "
                f"{read.altered[0]}. Each label went to the answer as it was written out."
            )
    elif size:
        if size > MAX_LABELS // 2:
            raise InputError(f"A sheet holds at most {MAX_LABELS // 2:,} answers.")
        if output and output.suffix.lower() != ".csv":
            raise InputError(f"The sheet is a CSV file. Name it {output.with_suffix('.csv').name}.")
        if output and holds_labels(sample, output):
            raise InputError(
                f"{output} has labels that are not stored. Read it with --labels, or choose another file."
            )
        if not (items := sample.draw(size)):
            raise InputError(f"Every answer in '{name}' is labelled already.")
        with writing(output, ENCODING) if output else nullcontext(sys.stdout) as out:
            write_sheet(out, items)
        questions = counted(len({item.case.id for item in items}), "question")
        remark(
            f"{counted(len(items), 'answer')} to {questions}. From the top, label each 1 if right or 0 if wrong."
        )
