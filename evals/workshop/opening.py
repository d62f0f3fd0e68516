"""Getting a room ready: downloads and indexes beforehand, then the host's choices checked at the door."""

import socket
from collections.abc import Sequence
from dataclasses import replace

import psutil

from bakeoff.agents.models.embedded import DEFAULT_MODEL
from bakeoff.agents.models.resources import Resources, Shared
from bakeoff.agents.models.spec import ModelSpec
from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.progress import Progress
from bakeoff.agents.runtime.spans import Usage
from bakeoff.agents.tools.rag.embedders import open_embedder
from bakeoff.agents.tools.rag.retrieval import Retriever
from bakeoff.evals.kinds import find_kind
from bakeoff.evals.records.locations import bundled_suites, home, named_suites
from bakeoff.evals.records.pricing import call_cost
from bakeoff.evals.records.settings import find_access, read_settings
from bakeoff.evals.running.preflight import check_models, require
from bakeoff.evals.storage.store import Store
from bakeoff.evals.suites.loading import load_suite
from bakeoff.evals.workshop.room import OPEN, Codes, Room


def open_room(
    store: Store,
    models: Sequence[str],
    suites: Sequence[str],
    lent: Sequence[str],
    each_usd: float,
    all_usd: float,
    renew: bool,
) -> Room:
    offered = tuple(str(ModelSpec.parse(name)) for name in models or [f"embedded:{DEFAULT_MODEL}"])
    lent = tuple(str(ModelSpec.parse(name)) for name in lent)
    if unknown := set(suites) - named_suites().keys():
        raise InputError(
            f"There is no saved suite called '{unknown.pop()}'. Save it on the Suites page first."
        )
    if lent and not (each_usd and all_usd):
        raise InputError("Lending a key needs both --cap-each and --cap-all.")
    for name in lent:
        if call_cost(name, Usage(1, 1), read_settings().prices) is None:
            raise InputError(
                f"No price is known for {name}, so it cannot be capped. Add one to settings.toml."
            )
    room = Room(Codes.kept_in(store.home, renew), offered, lent, each_usd, all_usd, tuple(suites))
    access = find_access()
    # Offered models are tried without the host's keys, as attendees will use them.
    keyless = room.own_access({}, access)
    require(check_models(dict.fromkeys(offered, False), replace(keyless, servers=access.servers)))
    require(check_models(dict.fromkeys(lent, False), access))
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


async def prepare(suites: Sequence[str], models: Sequence[str], progress: Progress) -> list[str]:
    models = models or [f"embedded:{DEFAULT_MODEL}"]
    suites = suites or list(bundled_suites())
    resources = Resources(Shared(home()), find_access(), progress=progress)
    loaded = [load_suite(name) for name in suites]
    require(check_models(dict.fromkeys(models, False), resources.access))
    try:
        await open_embedder("local", resources)
        for suite in loaded:
            if suite.corpus:
                # Hybrid needs every index that dense or BM25 does.
                settings = find_kind("rag").options(suite, {"retriever": "hybrid"}, suite.name)
                await Retriever.open(suite.corpus, settings, resources)
        for name in models:
            await resources.model(name)
    finally:
        await resources.close()
    return [*models, *suites]
