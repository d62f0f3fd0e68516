"""Looking things up, and changing them for the running trial only."""

import zlib
from collections.abc import Mapping
from copy import deepcopy
from typing import TypeVar

from bakeoff.agents.runtime.context import current

T = TypeVar("T")

TOWNS = dict.fromkeys(("Brindlemouth", "Kestrow", "Ulverhithe", "Marlpen"))


def named(table: Mapping[str, object], name: str, what: str) -> str:
    """The table's own spelling. The error lists nothing, or a wrong guess would stand in for a search."""
    wanted = name.strip().casefold().removeprefix("the ")
    for known in table:
        if known.casefold().removeprefix("the ") == wanted:
            return known
    raise ValueError(f"There is no {what} '{name}'.")


def entry(table: Mapping[str, T], name: str, what: str) -> T:
    return table[named(table, name, what)]


def own(name: str, start: T) -> T:
    """This trial's copy of something that tools change."""
    state: T = current().scratch.setdefault(f"bundled.{name}", deepcopy(start))
    return state


def code(letter: str, *facts: object) -> str:
    """A reference made from what was booked, so that only the right booking gives the right answer."""
    return f"{letter}{zlib.crc32(repr(facts).encode()) % 9000 + 1000}"
