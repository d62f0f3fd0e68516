"""The command that sets two cells side by side."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.cli.output import Json, Name, SliceOption, print_json, print_table, say

if TYPE_CHECKING:
    from bakeoff.evals.analysis.comparing import Pairing, Side
    from bakeoff.evals.analysis.results import Results
    from bakeoff.evals.records.cell import CellKey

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
    """Show where two cells differ, and why each loses the questions that it does."""
    from bakeoff.evals.analysis.comparing import pair, unlike_scorers
    from bakeoff.evals.analysis.results import Results
    from bakeoff.evals.records.slices import find_slice
    from bakeoff.evals.reporting.losses import doubts
    from bakeoff.evals.storage.store import Store

    store = Store()
    first = Results(store, store.named(name))
    second = first if other in (None, name) else Results(store, store.named(other or ""))
    score = score or first.lead_score
    for results in (first, second):
        if score not in results.score_names:
            has = ", ".join(results.score_names) or "none yet"
            raise InputError(f"{results.experiment.name} has no score called '{score}'. It has: {has}.")
    # The cells are chosen on all the questions, so that a slice never changes who is compared.
    sides = _sides(first, second, a, b, score)
    if only is not None:
        sides = [side.sliced(find_slice(only, side.results.suite.cases)) for side in sides]
    pairing = pair(sides[0], sides[1], score)
    if not pairing.difference:
        raise InputError(f"They share no question with a score for {score}, so they cannot be compared.")
    scorers = [store.trials.scorers(each.experiment.id).get(score, set()) for each in (first, second)]
    warnings = [*unlike_scorers(score, *scorers), *doubts(sides[0], sides[1], pairing, score)]
    warnings += dict.fromkeys(warning for side in sides for warning in side.results.experiment.warnings)
    if as_json:
        print_json(_as_json(sides[0], sides[1], pairing, score, limit) | {"warnings": warnings})
    else:
        _print(sides[0], sides[1], pairing, score, limit, warnings)


def _sides(first: "Results", second: "Results", a: str | None, b: str | None, score: str) -> list["Side"]:
    from bakeoff.evals.analysis.comparing import Side

    of_a = _best_first(first, score, a)
    of_b = _best_first(second, score, b)
    if first is second:
        pairs = [(ours, theirs) for ours in of_a for theirs in of_b if ours != theirs]
        if not pairs:
            raise InputError("That is one cell. Name two with --a and --b, or a second experiment.")
    else:
        pairs = [(cell, cell) for cell in of_a if cell in of_b] or [(of_a[0], of_b[0])]
    return [Side(first, pairs[0][0]), Side(second, pairs[0][1])]


def _best_first(results: "Results", score: str, named: str | None) -> list["CellKey"]:
    """The cells that go by that name, in full or short."""
    from bakeoff.evals.reporting.names import names_in
    from bakeoff.evals.reporting.wording import name_of

    names = names_in(results)
    means = {each.cell: each.scores[score].mean if score in each.scores else -1 for each in results.cells}
    if score == results.lead_score and results.reviewed.ready:
        means |= {cell: each.mean for cell, each in results.reviewed.cells.items()}
    # One that a race dropped early may have a high mean by luck.
    dropped = results.race.dropped if results.race else {}
    cells = sorted(means, key=lambda cell: (cell in dropped, -means[cell]))
    found = [
        cell
        for cell in cells
        if named
        in (None, *cell, name_of(cell), names(cell), names.models[cell[0]], names.architectures[cell[1]])
    ]
    if not found:
        raise InputError(
            f"{results.experiment.name} has no cell called '{named}'. It has: {', '.join(map(names, cells))}."
        )
    return found


def _as_json(a: "Side", b: "Side", pairing: "Pairing", score: str, limit: int) -> dict[str, Any]:
    from bakeoff.evals.analysis.comparing import differing_settings
    from bakeoff.evals.reporting import losses
    from bakeoff.evals.reporting.slices import reversal_json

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
        "questions": len(pairing.means),
        "difference": pairing.difference and asdict(pairing.difference),
        "corrected": pairing.corrected and asdict(pairing.corrected),
        "reversals": [
            reversal_json(each) | {"leader": each.leader[1].lower(), "rival": each.rival[1].lower()}
            for each in losses.reversals_between(a, b, pairing, score)
        ],
        "settings": {name: {"a": old, "b": new} for name, (old, new) in differing_settings(a, b).items()},
    }


def _print(a: "Side", b: "Side", pairing: "Pairing", score: str, limit: int, warnings: list[str]) -> None:
    from bakeoff.evals.analysis.comparing import differing_settings
    from bakeoff.evals.records.plurals import counted
    from bakeoff.evals.reporting import losses
    from bakeoff.evals.reporting.names import names_in

    names = names_in(a.results, b.results)
    for letter, side in zip("AB", (a, b), strict=True):
        say(f"{letter}: {names(side.cell)}, in {side.results.experiment.name}")
    say(f"\n{losses.headline(pairing, names(a.cell), names(b.cell))}\n{losses.gap_sentence(pairing)}")
    say(f"This is by the {score} score, and treats the pair as your only comparison.")
    for line in losses.reversals_told_between(a, b, pairing, score):
        say(line)
    for warning in warnings:
        say(f"Warning: {warning}")
    if differing := differing_settings(a, b):
        say(f"Settings that differ: {', '.join(differing)}.")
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


def _line(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= EXCERPT else f"{text[:EXCERPT]}…"
