"""Commands that connect Bakeoff to the user's own code and tools."""

import json
import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.cli.output import Name, say
from bakeoff.evals.cli.working import open_experiment
from bakeoff.evals.records.locations import DATA
from bakeoff.evals.records.text import counted
from bakeoff.evals.reporting.terminal import progress_bar, remark

commands = typer.Typer()

WORKFLOW = Path(".github/workflows/bakeoff.yml")


@commands.command()
def init(folder: Annotated[Path, typer.Argument(help="Where to write it.")] = Path("my-bakeoff")) -> None:
    """Write a working example: a suite, an agent, a scorer, a test and a GitHub workflow. Nothing is overwritten."""

    template = DATA / "starter"
    files = {
        folder / (WORKFLOW if file.name == "workflow.yml" else file.relative_to(template)): file
        for file in sorted(template.rglob("*"))
        if file.is_file() and "__pycache__" not in file.parts
    }
    if taken := [str(target) for target in files if os.path.lexists(target)]:
        raise InputError(
            f"Nothing was written, because these exist: {', '.join(taken)}. Name another folder."
        )
    here = folder.resolve()
    repository = next((each for each in (here, *here.parents) if (each / ".git").exists()), here)
    setting = f"EXPERIMENT: {json.dumps((here / 'experiment.toml').relative_to(repository).as_posix())}"
    try:
        for target, file in files.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("xb") as out:
                out.write(file.read_bytes().replace(b"EXPERIMENT: experiment.toml", setting.encode()))
            say(str(target))
    except OSError as error:
        raise InputError(
            f"{error.filename} cannot be written: {error.strerror}. Name another folder."
        ) from None
    if repository != here:
        remark(f"\nGitHub runs the workflow only once you move it to {repository / WORKFLOW}.")
    remark(f"\nTo run it: bakeoff run {shlex.quote(str(folder / 'experiment.toml'))}")


@commands.command()
def traces(
    name: Name,
    endpoint: Annotated[str, typer.Option(help="An OTLP/HTTP address, such as http://localhost:6006.")],
) -> None:
    """Send an experiment's traces, prompts and answers included, to an OpenTelemetry endpoint."""
    from bakeoff.evals.exchange.otlp import send_traces

    store, experiment = open_experiment(name)
    with progress_bar() as progress:
        sent = send_traces(store, experiment, endpoint, progress)
    remark(f"Sent {counted(sent, 'trace')}.")
