"""The command that opens the app."""

from typing import Annotated

import typer
from typer import Option

commands = typer.Typer()


@commands.command()
def ui(
    port: Annotated[int | None, Option(min=1, max=65535, help="[default: 8501, or the next free]")] = None,
) -> None:
    """Open the app in a browser."""
    from streamlit.web import cli

    from bakeoff.evals.locations import ROOT
    from bakeoff.evals.storage.store import Store

    # A store that cannot be opened is better reported here than in the browser.
    Store()
    # Streamlit reads .streamlit/config.toml beside the script, which keeps it on loopback and quiet.
    cli.main(["run", str(ROOT / "app.py"), *([f"--server.port={port}"] if port else [])], "streamlit")
