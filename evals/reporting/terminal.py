"""Text and progress on a terminal. Progress and remarks go to standard error."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from bakeoff.agents.runtime.progress import Progress


def printable(text: str) -> str:
    """Remove control characters, so that text from a model or a file cannot drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)


def remark(text: str) -> None:
    print(printable(text), file=sys.stderr)


@contextmanager
def progress_bar() -> Iterator[Progress]:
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
            waiting = "to try again" in doing
            stage = re.sub(r"\d.*(trials|to try again).*", "", doing), waiting, int(10 * (share or 0))
            if not console.is_terminal and stage not in logged:
                logged.add(stage)
                remark(doing if share is None else f"{doing} [{share:.0%}]")

        yield show
