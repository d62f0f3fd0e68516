"""Printing. Results go to standard output and everything else to standard error."""

import json
import re
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

from bakeoff.agents.runtime.errors import InputError

if TYPE_CHECKING:
    from bakeoff.agents.runtime.progress import Progress
    from bakeoff.evals.analysis.results import Results
    from bakeoff.evals.reporting.verdict import Verdict

Name = Annotated[str, typer.Argument(help="The experiment's name.")]
Json = Annotated[bool, typer.Option("--json", help="Print only JSON.")]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", help="An option such as retriever=hybrid or k=5.")
]
Columns = Annotated[
    list[str] | None, typer.Option("--column", help="FIELD=NAME, where a file's columns are ambiguous.")
]


def printable(text: str) -> str:
    """Text from a model or a file must not be able to drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)


def say(text: str) -> None:
    print(printable(text))


def remark(text: str) -> None:
    print(printable(text), file=sys.stderr)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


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


def print_report(results: "Results", verdict: "Verdict", as_json: bool) -> None:
    from bakeoff.evals.reporting.report import grid_rows, report_json

    if as_json:
        print_json(report_json(results, verdict))
        return
    print_table(grid_rows(results))
    scorers = ", ".join(results.answer_scorers) or "nothing yet"
    say(f"\nRanges are 95% intervals over questions. Answers scored by: {scorers}.\n\n{verdict.headline}")
    for line in (*verdict.sentences, *(f"Warning: {warning}" for warning in verdict.warnings)):
        say(f"- {line}")


@contextmanager
def progress_bar() -> Iterator["Progress"]:
    """A bar on a terminal. In a log, a line for each tenth of the way."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    logged = set()
    columns = progress.BarColumn(), progress.TextColumn("{task.description}", markup=False)
    with progress.Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False
    ) as bar:
        task = bar.add_task("Starting", total=1)

        def show(doing: str, share: float | None) -> None:
            bar.update(task, description=printable(doing), completed=share or 0)
            stage = re.sub(r"\d.*trials.*", "", doing), int(10 * (share or 0))
            if not console.is_terminal and stage not in logged:
                logged.add(stage)
                remark(doing if share is None else f"{doing} [{share:.0%}]")

        yield show


@contextmanager
def writing(path: Path, encoding: str = "utf-8") -> Iterator[TextIO]:
    try:
        with path.open("w", encoding=encoding, newline="") as out:
            yield out
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None
    remark(f"Wrote {path}.")
