"""The command line. Commands import what they need when they run, so that --help is instant."""

import atexit
import gc
import io
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from bakeoff.agents.runtime.errors import InputError, KnownError
from bakeoff.evals.cli import (
    checking,
    comparing,
    connecting,
    extending,
    improving,
    logs,
    reading,
    reviewing,
    running,
    serving,
    suites,
)
from bakeoff.evals.reporting.terminal import printable

app = typer.Typer(
    help="Compare agent architectures across models, and know how sure you can be.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    # These would print local variables, keys among them.
    pretty_exceptions_enable=False,
)
for module in (
    serving,
    running,
    extending,
    reading,
    comparing,
    logs,
    reviewing,
    improving,
    suites,
    checking,
    connecting,
):
    app.add_typer(module.commands)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"bakeoff {version('agent-bakeoff')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Exits 0 when done, 1 when a run could not finish or a gate failed, and 2 for bad input."""
    # Collecting the imported libraries' objects, as they load and again at exit, takes a fifth of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # In a locale that lacks a character, it is printed as its code.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except KnownError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
