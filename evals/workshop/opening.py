"""Open a room, once the host's choices have been checked."""

import socket
from collections.abc import Sequence
from dataclasses import replace

import psutil

from bakeoff.agents.models.embedded import DEFAULT_MODEL
from bakeoff.agents.models.spec import CallSettings, ModelRef
from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.spans import Usage
from bakeoff.evals.jobs.preflight import check_models, require
from bakeoff.evals.records.locations import named_suites
from bakeoff.evals.records.pricing import call_cost
from bakeoff.evals.records.settings import find_credentials, read_settings
from bakeoff.evals.storage.store import Store
from bakeoff.evals.workshop.room import MAX_CAP, OPEN, Codes, Room


def open_room(
    store: Store,
    models: Sequence[str],
    suites: Sequence[str],
    lent: Sequence[str],
    each_usd: float,
    all_usd: float,
    renew: bool,
) -> Room:
    offered = tuple(ModelRef.parse(name) for name in models or [f"embedded:{DEFAULT_MODEL}"])
    lent = tuple(map(ModelRef.parse, lent))
    if unknown := set(suites) - named_suites().keys():
        raise InputError(
            f"There is no saved suite called '{unknown.pop()}'. Save it on the Suites page first."
        )
    if lent and not (each_usd and all_usd):
        raise InputError("Lending a key needs both --cap-each and --cap-all.")
    for spec in map(ModelRef.parse, (*offered, *lent)):
        if spec.settings(CallSettings()).thinking_budget >= MAX_CAP and "max_tokens" not in spec.own:
            raise InputError(
                f"{spec} would think past the room's output cap of {MAX_CAP}. Give it max_tokens."
            )
    for name in lent:
        if call_cost(name, Usage(1, 1), read_settings().prices) is None:
            raise InputError(
                f"No price is known for {name}, so it cannot be capped. Add one to settings.toml."
            )
    room = Room(Codes.kept_in(store.home, renew), offered, lent, each_usd, all_usd, tuple(suites))
    for name in suites:
        if refusal := room.refusal(name):
            raise InputError(f"'{name}' cannot be offered: in a workshop, attendees cannot {refusal}.")
    credentials = find_credentials()
    # Offered models are tried without the host's keys, as attendees will use them.
    keyless = room.own_credentials({}, credentials)
    require(check_models(dict.fromkeys(offered, False), replace(keyless, servers=credentials.servers)))
    require(check_models(dict.fromkeys(lent, False), credentials))
    OPEN[:] = [room]
    return room


def own_addresses() -> list[str]:
    """Read from the network interfaces: no outside service is asked."""
    up = {name for name, state in psutil.net_if_stats().items() if state.isup}
    found = [
        each.address
        for name, addresses in psutil.net_if_addrs().items()
        for each in addresses
        if name in up and each.family == socket.AF_INET and not each.address.startswith(("127.", "169.254."))
    ]
    return found or ["127.0.0.1"]
