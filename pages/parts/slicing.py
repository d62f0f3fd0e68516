"""Choosing a slice of the questions, and scores slice by slice."""

from collections.abc import Iterable
from typing import Literal

from bakeoff.evals.records.slices import Slice
from bakeoff.evals.reporting.slices import slice_rows
from bakeoff.evals.reporting.wording import title_of
from bakeoff.pages.parts import linked
from bakeoff.pages.parts.snapshots import Snapshot
from bakeoff.pages.parts.text import say, table

ALL = "all"


def choose(slices: Iterable[Slice], width: int | Literal["stretch"] = 240) -> Slice | None:
    """Draw the box that picks a slice of the questions, if they have any slices."""
    if not (offered := {str(part): part for part in slices}):
        return None
    labels = {ALL: "All"} | {name: name for name in offered}
    return offered.get(linked.one_of("Questions", "slice", labels, width=width))


def by_slice(current: Snapshot) -> None:
    score = current.verdict.stored_score
    say(f"{title_of(score)} scores, with 95% intervals. A small slice shows little.", "small")
    table(current.made(slice_rows, score))
