"""The command that improves a prompt."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.cli.flags import MaxCost
from bakeoff.evals.cli.output import Json, Name, print_json, say, writing
from bakeoff.evals.cli.working import do_until_stopped, open_experiment
from bakeoff.evals.reporting.terminal import remark

if TYPE_CHECKING:
    from bakeoff.evals.analysis.results import Results
    from bakeoff.evals.records.cell import CellKey
    from bakeoff.evals.records.improvement import Improvement

commands = typer.Typer()
_MARKS = {"same": "{}", "removed": "[-{}-]", "added": "{{+{}+}}"}


@commands.command()
def improve(
    name: Name,
    prompt: Annotated[str, Option(help="The prompt to improve, or a text option of your own agent.")],
    teacher: Annotated[str, Option(help="The model that reads the failures and writes new text.")],
    cell: Annotated[
        str | None,
        Option(help='An architecture, or "ARCHITECTURE on MODEL". Not needed if there is one cell.'),
    ] = None,
    max_trials: Annotated[int | None, Option(help="For the race and the comparison. [default: 700]")] = None,
    candidates: Annotated[int | None, Option(help="How many texts to ask for. [default: 8]")] = None,
    score: Annotated[str | None, Option(help="The score to raise. [default: answer]")] = None,
    max_cost: MaxCost = None,
    save: Annotated[
        Path | None, Option(help="Write a TOML file that runs the old and the new text side by side.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Improve a cell's prompt from its failures. The same command again resumes it."""
    from bakeoff.evals.analysis.results import Results
    from bakeoff.evals.jobs.experiments import runnable
    from bakeoff.evals.jobs.improving.starting import ORIGINAL, plan_for
    from bakeoff.evals.records.improvement import Request
    from bakeoff.evals.records.settings import find_credentials
    from bakeoff.evals.records.validation import validated
    from bakeoff.evals.service import findings, runs
    from bakeoff.evals.storage.improvements import Improvements

    store, experiment = open_experiment(name)
    plan = runnable(experiment)
    results = Results(store, experiment)
    given = {
        "experiment_id": experiment.id,
        "cell": _find_cell(results, cell),
        "prompt": prompt,
        "teacher": teacher,
        "score": score or results.lead_score,
        "candidates": candidates,
        "max_trials": max_trials,
    }
    request = validated(Request, {key: it for key, it in given.items() if it is not None}, "The improvement")
    job = do_until_stopped(store, runs.improve(store, request, find_credentials(), max_cost))
    improvement = Improvements(store).get(request.id)
    if as_json:
        print_json(findings.as_json(improvement))
    else:
        _print(improvement)
    names = store.listing()
    if stages := [names[id][0] for id in (improvement.race_id, improvement.held_out_id) if id in names]:
        remark(f"Its trials are in {' and '.join(stages)}.")
    if job.ending:
        remark(f"{improvement.message}\nTo go on, give the same command again.")
        raise typer.Exit(2 if isinstance(job.ending, InputError) else 1)
    if not improvement.comparison:
        raise typer.Exit(1)
    if save:
        label, variant = findings.new_column(improvement)
        with writing(save) as out:
            out.write(plan_for(plan, improvement, {ORIGINAL: improvement.variant, label: variant}).to_toml())


def _find_cell(results: "Results", typed: str | None) -> "CellKey":
    from bakeoff.evals.reporting.names import names_in
    from bakeoff.evals.reporting.wording import name_of

    short = names_in(results)
    cells = [summary.cell for summary in results.cells]
    found = [cell for cell in cells if typed in (None, name_of(cell), short(cell), cell[1])]
    if len(found) != 1:
        raise InputError(f"Give --cell as one of: {'; '.join(map(short, found or cells))}.")
    return found[0]


def _print(improvement: "Improvement") -> None:
    from bakeoff.evals.service import findings

    if (text := improvement.best_text) is not None:
        parts = findings.differences(improvement.original, text)
        say("".join(_MARKS[change].format(words) for change, words in parts) + "\n")
    say(findings.headline(improvement))
    for sentence in findings.sentences(improvement):
        say(f"- {sentence}")
