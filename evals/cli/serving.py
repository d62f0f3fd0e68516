"""Commands that open the app, and get a machine ready to serve it with no network."""

import runpy
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.cli.output import say
from bakeoff.evals.cli.working import done_here
from bakeoff.evals.records.locations import ROOT
from bakeoff.evals.reporting.terminal import remark

if TYPE_CHECKING:
    from bakeoff.evals.workshop.room import Room

commands = typer.Typer()

WORKSHOP_PORT = 8501


@commands.command()
def ui(
    port: Annotated[int | None, Option(min=1, max=65535, help="The port. [default: 8501]")] = None,
    workshop: Annotated[bool, Option("--workshop", help="Serve a room, behind a join code.")] = False,
    address: Annotated[str, Option(help="Workshop: the address to listen on. [default: all]")] = "",
    model: Annotated[
        list[str] | None, Option(help="Workshop: a local model to offer. [default: granite-4.0-350m]")
    ] = None,
    suite: Annotated[list[str] | None, Option(help="Workshop: a saved suite to offer too.")] = None,
    lend: Annotated[
        list[str] | None, Option(help="Workshop: a model that attendees may use on your key.")
    ] = None,
    cap_each: Annotated[float, Option(min=0, help="Workshop: US dollars that each person may borrow.")] = 0,
    cap_all: Annotated[float, Option(min=0, help="Workshop: US dollars that the room may borrow.")] = 0,
    new_code: Annotated[
        bool, Option("--new-code", help="Workshop: new codes, and everyone joins again.")
    ] = False,
    certificate: Annotated[
        Path | None, Option(help="Workshop: a PEM certificate, to serve over HTTPS.")
    ] = None,
    private_key: Annotated[
        Path | None, Option(help="Workshop: the certificate's key. [default: in the same file]")
    ] = None,
) -> None:
    """Open the app in a browser."""
    from bakeoff.evals.storage.store import Store

    # A store that cannot be opened is better reported here than in the browser.
    store = Store()
    flags = [f"--server.port={port}"] if port else []
    if workshop:
        from bakeoff.evals.workshop.opening import open_room

        tls = _tls_flags(certificate, private_key)
        room = open_room(store, model or [], suite or [], lend or [], cap_each, cap_all, new_code)
        _announce(room, address, port or WORKSHOP_PORT, encrypted=bool(tls))
        flags = [f"--server.port={port or WORKSHOP_PORT}", f"--server.address={address or '0.0.0.0'}"]
        flags += ["--server.headless=true", "--logger.hideWelcomeMessage=true", "--server.maxUploadSize=1"]
        # Attendees come by any of this machine's names, and the join code guards them all.
        flags += ["--server.allowedHosts=*", *tls]
    elif address or model or suite or lend or cap_each or cap_all or new_code or certificate or private_key:
        raise InputError("That option needs --workshop.")
    # Streamlit reads .streamlit/config.toml beside the script, which keeps it on loopback and quiet.
    sys.argv = ["streamlit", "run", str(ROOT / "app.py"), *flags]
    runpy.run_module("streamlit", run_name="__main__")


def _tls_flags(certificate: Path | None, key: Path | None) -> list[str]:
    import ssl

    if not certificate:
        if key:
            raise InputError("--private-key needs --certificate.")
        return []
    try:
        # With no password given, OpenSSL would ask for one.
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise InputError(
            f"{certificate} cannot be used ({error.strerror}). Give a PEM certificate and, with "
            "--private-key, its key with no password."
        ) from None
    return [f"--server.sslCertFile={certificate}", f"--server.sslKeyFile={key or certificate}"]


def _announce(room: "Room", address: str, port: int, encrypted: bool) -> None:

    import segno

    from bakeoff.evals.workshop.opening import own_addresses

    scheme = "https" if encrypted else "http"
    first, *others = [f"{scheme}://{host}:{port}" for host in ([address] if address else own_addresses())]
    segno.make_qr(first).terminal(compact=True)
    say(f"Open {first}" + "".join(f"\n  or {url}" for url in others) + f"\nJoin code: {room.codes.join}")
    say(f"Host code: {room.codes.host}  (yours alone: keep it off the projector)")
    if not encrypted and address in ("", "0.0.0.0", "127.0.0.1", "localhost"):
        say(
            f"As the host, join at http://127.0.0.1:{port}. Attendees can use their own keys only with --certificate."
        )
    elif not encrypted:
        say(
            "Nobody can join as the host at that address. For that, add --certificate or leave out --address."
        )
    sys.stdout.flush()


@commands.command()
def prepare(
    suite: Annotated[list[str] | None, Option(help="A suite to index. [default: the bundled ones]")] = None,
    model: Annotated[
        list[str] | None, Option(help="A model to fetch and check. [default: granite-4.0-350m]")
    ] = None,
) -> None:
    """Download models and build indexes now, so that local runs need no network later."""
    from bakeoff.evals.jobs.preparing.downloads import prepare

    ready = done_here(prepare, suites=suite or [], models=model or [])
    remark(f"Ready with no network: {', '.join(ready)}.")
