"""The questions on which two cells differ."""

from bakeoff.evals.analysis.comparing import Pairing, Side
from bakeoff.evals.reporting.markup import render

MAX_LISTED = 500


def most_changed(pairing: Pairing) -> list[str]:
    """Regressions, then gains, then the rest."""
    gains = {id: new - old for id, (old, new) in pairing.means.items()}
    return sorted(gains, key=lambda id: (gains[id] == 0, gains[id]))


def change_rows(a: Side, b: Side, pairing: Pairing) -> str:
    rows = [
        (id, a.results.cases[id].question or b.results.cases[id].question, *pairing.means[id])
        for id in most_changed(pairing)[:MAX_LISTED]
    ]
    return render("changes.html", rows=rows, total=len(pairing.means))
