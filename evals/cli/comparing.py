"""The command that sets two cells side by side."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from bakeoff.evals.cli.output import Json, Name, SliceOption, print_json, print_table, say
from bakeoff.evals.records.text import counted, excerpt

if TYPE_CHECKING:
    from bakeoff.evals.reporting.comparison import Comparison

commands = typer.Typer()

EXCERPT = 400
_CELL = "An architecture, a model or 'ARCHITECTURE on MODEL'."


@commands.command()
def compare(
    name: Name,
    other: Annotated[str | None, typer.Argument(help="B's experiment. [default: the same]")] = None,
    a: Annotated[str | None, Option("--a", metavar="CELL", help=f"{_CELL} [default: the best]")] = None,
    b: Annotated[
        str | None,
        Option("--b", metavar="CELL", help="[default: the next best, or A's cell in the other experiment]"),
    ] = None,
    score: Annotated[str | None, Option(help="The score to compare by. [default: answer]")] = None,
    only: SliceOption = None,
    limit: Annotated[int, Option(min=0, help="How many questions to show that each loses.")] = 5,
    as_json: Json = False,
) -> None:
    """Show where two cells differ, and why. For two experiments, every cell that they share comes first."""
    from bakeoff.evals.gates.opening import results_named
    from bakeoff.evals.reporting import comparison
    from bakeoff.evals.storage.store import Store

    store = Store()
    first = results_named(store, name)
    second = first if other in (None, name) else results_named(store, other or "")
    found = comparison.compare(first, second, a, b, score, only)
    if as_json:
        print_json(_as_json(found, limit))
    else:
        _print(found, limit)


def _as_json(comparison: "Comparison", limit: int) -> dict[str, Any]:
    from bakeoff.evals.analysis.comparing import differing_settings
    from bakeoff.evals.reporting import losses
    from bakeoff.evals.reporting.comparison import cell_json
    from bakeoff.evals.reporting.slices import reversal_json

    a, b, pairing, score = comparison.a, comparison.b, comparison.pairing, comparison.score
    found: dict[str, Any] = {"score": score, "slice": a.results.slice and a.results.slice._asdict()}
    for letter, side in zip("AB", (a, b), strict=True):
        lost = losses.lost_by(letter, pairing)
        found[letter.lower()] = {
            "experiment": side.results.experiment.name,
            "model": side.cell[0],
            "architecture": side.cell[1],
            "causes": dict(side.failures(pairing.means).most_common()),
            "questions_lost": len(lost),
            "losses": list(map(asdict, losses.changes(a, b, pairing, score, lost[:limit]))),
        }
    return found | {
        "cells": list(map(cell_json, comparison.shared)),
        "better": comparison.better,
        "warnings": comparison.warnings,
        "questions": len(pairing.means),
        "difference": pairing.difference and asdict(pairing.difference),
        "corrected": pairing.corrected and asdict(pairing.corrected),
        "reversals": [
            reversal_json(each) | {"leader": each.leader[1].lower(), "rival": each.rival[1].lower()}
            for each in losses.reversals_between(a, b, pairing)
        ],
        "settings": {name: {"a": old, "b": new} for name, (old, new) in differing_settings(a, b).items()},
    }


def _print(comparison: "Comparison", limit: int) -> None:
    from bakeoff.evals.analysis.comparing import differing_settings
    from bakeoff.evals.reporting import losses
    from bakeoff.evals.reporting.comparison import cell_rows

    a, b, pairing, score = comparison.a, comparison.b, comparison.pairing, comparison.score
    if len(rows := cell_rows(comparison)) > 1:
        say(f"The cells that {a.results.experiment.name} (A) and {b.results.experiment.name} (B) share:\n")
        print_table(rows)
        say("\nOne pair follows in detail. Name another with --a and --b.\n")
    for letter, side in zip("AB", (a, b), strict=True):
        say(f"{letter}: {comparison.names(side.cell)}, in {side.results.experiment.name}")
    say(f"\n{comparison.headline}\n{comparison.summary}")
    say(f"This is by the {score} score, and treats the pair as your only comparison.")
    for line in losses.reversals_told_between(a, b, pairing):
        say(line)
    for warning in comparison.warnings:
        say(f"Warning: {warning}")
    for line in _differences(differing_settings(a, b)):
        say(line)
    if causes := losses.causes(a, b, pairing):
        say("")
        print_table(
            [{"Wrong answers, by first cause": why, "A": str(x), "B": str(y)} for why, x, y in causes]
        )
    lost = {letter: losses.lost_by(letter, pairing) for letter in "BA"}
    for letter in sorted(filter(lost.get, lost), key=lambda letter: -len(lost[letter])):
        shown = lost[letter][:limit]
        part = f" The worst {len(shown)}:" if 0 < len(shown) < len(lost[letter]) else ""
        say(f"\n{letter} does worse on {counted(len(lost[letter]), 'question')}.{part}")
        for change in losses.changes(a, b, pairing, score, shown):
            say(f"\n  {_line(change.case_id)}: {_line(change.question)}")
            if change.reference:
                say(f"    Reference: {_line(change.reference)}")
            for who, it in (("A", change.a), ("B", change.b)):
                say(f"    {who} {it.score:.2f}: {_line(it.answer) or 'No answer.'}")
                if why := ": ".join(filter(None, (it.cause, it.reason))):
                    say(f"            ({_line(why)})")


def _differences(differing: dict[str, tuple[Any, Any]]) -> list[str]:
    lines = (
        ["Commits: A is at {}, and B at {}.".format(*differing["commit"])] if "commit" in differing else []
    )
    groups: dict[str, list[str]] = {"files": [], "prompts": [], "settings": []}
    for name in differing.keys() - {"commit"}:
        group, _, rest = name.partition(".")
        groups[group if group in groups else "settings"].append(rest if group in groups else name)
    listed = {group.capitalize(): ", ".join(sorted(names)) for group, names in groups.items() if names}
    return lines + [f"{group} that differ: {names}." for group, names in listed.items()]


def _line(text: str) -> str:
    return excerpt(text, EXCERPT)
