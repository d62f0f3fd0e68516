"""A race in words: why a cell was dropped, and what that saved."""

from bakeoff.evals.analysis.decision import Decision
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.experiment import SAMPLE_ID
from bakeoff.evals.records.text import counted
from bakeoff.evals.reporting.wording import Namer, dollars, rough


def drop_reason(decision: Decision, cell: CellKey, name: Namer) -> str:
    dropped = decision.dropped[cell]
    after = counted(dropped.questions, "question")
    if dropped.replicates > 1:
        after += f" × {dropped.replicates} replicates"
    if dropped.behind >= 0.005:
        gap = f"{dropped.behind:.2f} behind {name(dropped.by)}"
    elif dropped.behind > -0.005:
        gap = f"level with {name(dropped.by)}"
    else:
        gap = f"{-dropped.behind:.2f} ahead of {name(dropped.by)}"
    if dropped.worse:
        return f"Out after {after}: {gap}, and confirmed to be worse."
    claim = f"not to be more than {decision.margin:g} better" if decision.margin else "to be worse"
    return f"Out after {after}: {gap}, and confirmed {claim}."


def progress_of(results: Results) -> str:
    """Say who is left in a race or, at the end, what it saved. Empty unless the run is a race."""
    race = results.race
    # An imported file does not say how large the full grid was.
    if not race or not results.experiment.plan:
        return ""
    if race.left or results.experiment.running:
        return f"Still in the race: {len(race.alive)} of {counted(len(results.cells), 'cell')}."
    if not race.saved:
        return f"The race took all of the full grid's {counted(race.full_grid, 'trial')}."
    usd = _saved_usd(results)
    return (
        f"The race took {race.trials:,} of the full grid's {race.full_grid:,} trials, "
        f"and saved {race.saved * 100 // race.full_grid}% of them{f', or about {dollars(usd)}' if usd else ''}."
    )


def _saved_usd(results: Results) -> float | None:
    """The cost of the trials that did not run, each at its cell's mean. None if any such cost is unknown."""
    assert results.race
    each = results.race.full_grid // len(results.cells)
    total = 0.0
    for summary in results.cells:
        agent = summary.cost_usd
        judge = summary.per_trial["judge_cost_usd"]
        if agent is None or judge is None:
            return None
        total += (each - summary.trials) * (agent + judge)
    return rough(total)


def can_grow(results: Results) -> bool:
    """Whether the experiment can be extended. An unfinished run is resumed instead."""
    experiment = results.experiment
    return (
        bool(experiment.plan)
        and not results.slice
        and experiment.state == "done"
        and experiment.id != SAMPLE_ID
    )


def why_not_race(results: Results, verdict: Decision) -> str:
    """Why racing on more questions would not settle this verdict. Empty if it could."""
    if verdict.doubts:
        return f"More questions would not end the doubt about these scores. {verdict.doubts[0].message}"
    if verdict.corrected:
        return "This verdict rests on human labels, so more labels are what narrows it."
    if any(map(verdict.limits.objection, results.cells)):
        return "A race takes no account of your limits. Start a new run with only the cells that meet them."
    if verdict.score != results.lead_score:
        return f"A race goes by the {results.lead_score} score."
    if results.race and results.race.left and results.race.margin == verdict.margin:
        return "The race is not over. Resume it."
    return ""
