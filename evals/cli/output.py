"""Printing. Results go to standard output and everything else to standard error."""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.files import replacing
from bakeoff.evals.reporting.terminal import printable, remark

if TYPE_CHECKING:
    from bakeoff.evals.reporting.verdict import Verdict


# Where JSON goes, while standard output is turned aside.
_json_out: ContextVar[TextIO] = ContextVar("json_out")


def _keep_stdout_for_json(context: typer.Context, as_json: bool) -> bool:
    """Send all but the JSON to standard error, since a user's code may print at any time."""
    if as_json:
        out: TextIO = sys.stdout
        if sys.stdout is sys.__stdout__:
            # Never put back, since the process ends with the command.
            descriptor = out.fileno()
            out.flush()
            out = context.with_resource(os.fdopen(os.dup(descriptor), "w"))
            os.dup2(sys.stderr.fileno(), descriptor)
        _json_out.set(out)
        context.with_resource(redirect_stdout(sys.stderr))
    return as_json


Name = Annotated[str, typer.Argument(help="The experiment's name.")]
Json = Annotated[bool, typer.Option("--json", help="Print only JSON.", callback=_keep_stdout_for_json)]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", help="An option such as retriever=hybrid or k=5.")
]
SliceOption = Annotated[
    str | None,
    typer.Option(
        "--slice", metavar="COLUMN=VALUE", help="Only these questions, as in tag=hard or route=web."
    ),
]
Columns = Annotated[
    list[str] | None, typer.Option("--column", help="FIELD=NAME, where a file's columns are ambiguous.")
]


def say(text: str) -> None:
    print(printable(text))


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        remark(f"Warning: {warning}")


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False), file=_json_out.get(), flush=True)


def print_table(rows: Sequence[Mapping[str, str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column in rows[0]:
        table.add_column(Text(printable(column)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(value)) for value in row.values()))
    Console(width=shutil.get_terminal_size().columns if sys.stdout.isatty() else 400).print(table)


def print_report(
    verdict: "Verdict",
    as_json: bool,
    more: Mapping[str, Any] | None = None,
    details: bool = False,
) -> None:
    """Print the verdict as text or JSON. `more` are further keys for the JSON."""
    from bakeoff.evals.reporting import periods
    from bakeoff.evals.reporting.classification import MACRO_F1, macro_f1_rows
    from bakeoff.evals.reporting.pictures import picture_rows, pictures_of
    from bakeoff.evals.reporting.racing import can_grow, progress_of, why_not_race
    from bakeoff.evals.reporting.report import grid_rows, report_json
    from bakeoff.evals.reporting.slices import slicing_json
    from bakeoff.evals.reporting.standings import CAPTION, text_rows
    from bakeoff.evals.reporting.wording import spent_in_all

    results = verdict.results
    if as_json:
        print_json({**report_json(verdict), **slicing_json(results, verdict), **(more or {})})
        return
    say(f"{verdict.headline}\n")
    if rows := text_rows(verdict):
        print_table(rows)
    scorers = ", ".join(results.answer_scorers)
    say(f"\n{CAPTION} Answers scored by: {scorers}." if scorers else f"\n{CAPTION}")
    if progress := progress_of(results):
        say(progress)
    if spent := spent_in_all(results.experiment, results.unknown_costs):
        say(spent)
    for warning in verdict.warnings:
        say(f"Warning: {warning}")
    for line in verdict.remarks:
        say(line)
    name = shlex.quote(results.experiment.name)
    if verdict.open and can_grow(results) and not why_not_race(results, verdict):
        say(f"To go on with the cells in contention: bakeoff extend {name} --settle")
    if rows := periods.period_rows(results, verdict.stored_score):
        say(f"\nThe {verdict.stored_score} score over time, {periods.CAPTION}:")
        print_table(rows)
    if rows := macro_f1_rows(results):
        say(f"\n{MACRO_F1}")
        print_table(rows)
    for title, picture in pictures_of(results).items():
        if rows := picture_rows(results, picture):
            say(f"\n{title}. {picture.meaning}")
            print_table(rows)
    if details:
        say("")
        print_table(grid_rows(results))
        say("\n".join(["", *(f"- {line}" for line in verdict.reasons)]))
    else:
        say(f"For every score and the reasons: bakeoff report {name} --details")


@contextmanager
def writing(path: Path, encoding: str = "utf-8", *, quietly: bool = False) -> Iterator[TextIO]:
    try:
        with replacing(path) as draft, draft.open("w", encoding=encoding, newline="") as out:
            yield out
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None
    if not quietly:
        remark(f"Wrote {path}.")
