"""The checks that a CI run can fail."""

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.analysis.comparing import Side, pair
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.analysis.stats import ALPHA, holm
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.reporting.verdict import MANY_MISSING
from bakeoff.evals.reporting.wording import name_of


def counterpart(cell: CellKey, baseline: Results) -> CellKey:
    """The same cell in the baseline or, if it has only one, that."""
    cells = [summary.cell for summary in baseline.cells]
    if cell not in cells and len(cells) > 1:
        raise InputError(f"The baseline '{baseline.experiment.name}' has no {name_of(cell)} to compare with.")
    return cell if cell in cells else cells[0]


def failed_gates(results: Results, fail_under: float | None, baseline: Results | None) -> list[str]:
    """Why the run fails, if it does. A gate never passes on what was not measured."""
    score = results.lead_score
    failures = []
    compared = {}
    if fail_under is None and baseline is None:
        return []
    for summary in results.cells:
        name = name_of(summary.cell)
        found = summary.scores.get(score)
        if not found or summary.missing >= MANY_MISSING * summary.trials:
            failures.append(
                f"{name} has too few scores to pass: {summary.missing} of {summary.trials} are missing."
            )
            continue
        if fail_under is not None and found.mean < fail_under - 1e-9:
            failures.append(f"{name} scored {found.mean:.3f} on {score}, under {fail_under:g}.")
        if baseline:
            pairing = pair(
                Side(baseline, counterpart(summary.cell, baseline)), Side(results, summary.cell), score
            )
            if pairing.difference:
                compared[name] = pairing.difference
            else:
                failures.append(f"{name} shares no scored question with the baseline.")
    adjusted = holm([difference.p_value for difference in compared.values()])
    for (name, difference), p_value in zip(compared.items(), adjusted, strict=True):
        if difference.mean < 0 and p_value <= ALPHA:
            failures.append(f"{name} is {-difference.mean:.2f} below the baseline (p = {p_value:.2g}).")
    return failures
