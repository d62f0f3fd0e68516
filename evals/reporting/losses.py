"""Why one cell loses to another: the causes, and the questions with both answers and their reasons."""

from collections.abc import Collection
from dataclasses import dataclass

from bakeoff.evals.analysis.comparing import Pairing, Side, pair, race_order
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.analysis.slices import Reversal, reversals
from bakeoff.evals.analysis.stats import NOISE, Difference
from bakeoff.evals.reporting.markup import render
from bakeoff.evals.reporting.names import names_in
from bakeoff.evals.reporting.outcomes import outcome
from bakeoff.evals.reporting.slices import reversal_sentences
from bakeoff.evals.reporting.verdict import Verdict
from bakeoff.evals.tasks import find_task_type

# In the HTML report.
CELLS_EXPLAINED = 24
QUESTIONS_A_CELL = 5
# On the Compare page.
MAX_LISTED = 500


@dataclass(frozen=True)
class Answered:
    # The mean of the question's replicates. The rest is of one of them.
    score: float
    replicate: int
    answer: str
    cause: str
    reason: str


@dataclass(frozen=True)
class Change:
    case_id: str
    question: str
    reference: str
    a: Answered
    b: Answered


def lost_by(letter: str, pairing: Pairing) -> list[str]:
    """The questions on which A, or B, scores less than the other, the largest loss first."""
    sign = 1 if letter == "A" else -1
    losses = {id: sign * (b - a) for id, (a, b) in pairing.means.items()}
    return sorted((id for id in losses if losses[id] > NOISE), key=lambda id: -losses[id])


def changes(a: Side, b: Side, pairing: Pairing, score: str, ids: Collection[str]) -> list[Change]:
    """Both cells' answers to these questions: the loser's worst replicate and the winner's best."""
    found = []
    for id in ids:
        of_a, of_b = pairing.means[id]
        first = _answered(a, id, score, of_a, worst=of_a < of_b)
        second = _answered(b, id, score, of_b, worst=of_b < of_a)
        asker = a.results if a.results.cases[id].question else b.results
        case = asker.cases[id]
        if first and second:
            found.append(
                Change(id, case.question, find_task_type(asker.suite.kind).reference(case), first, second)
            )
    return found


def _answered(side: Side, id: str, score: str, mean: float, *, worst: bool) -> Answered | None:
    results = side.results
    trials = results.trials.iloc[results.rows(side.cell)]
    rows = trials[trials["case_id"] == id].sort_values("replicate").index
    scores = results.scores[score].loc[rows].dropna().sort_values(ascending=worst, kind="stable")
    for stored in results.stored(results.trials["id"].loc[scores.index[:1]]):
        trial = stored.trial
        told = outcome(results, trial, score)
        cause = told.cause or (trial.cause if score == "answer" and told.tone != "right" else "")
        return Answered(mean, trial.replicate, trial.answer, cause, told.reason)
    return None


def causes(a: Side, b: Side, pairing: Pairing) -> list[tuple[str, int, int]]:
    """Count each cell's wrong answers by cause, on shared questions only, so that a longer run counts no more."""
    of_a = a.failures(pairing.means)
    of_b = b.failures(pairing.means)
    return [(cause, of_a[cause], of_b[cause]) for cause, _ in (of_a + of_b).most_common()]


def gap_of(gap: Difference) -> str:
    return f"{gap.mean:+.2f} ({gap.low:+.2f} to {gap.high:+.2f}, p = {gap.p_value:.2g})"


def reversals_between(a: Side, b: Side, pairing: Pairing) -> list[Reversal]:
    """The slices in which the order of A and B reverses.

    The cells are named ("", "A") and ("", "B"), since two experiments can have the same cell.
    """
    if not pairing.difference or a.results.slice:
        return []
    cells = {("", letter): scores for letter, scores in zip("AB", pairing.questions, strict=True)}
    leader = "B" if pairing.difference.mean > 0 else "A"
    return reversals(
        cells, ("", leader), a.results.slices or b.results.slices, race_order(a.results, b.results)
    )


def reversals_told_between(a: Side, b: Side, pairing: Pairing) -> list[str]:
    found = reversals_between(a, b, pairing)
    return reversal_sentences(found, lambda cell: cell[1], bool(pairing.corrected))


def losses_html(results: Results, verdict: Verdict) -> str:
    """Where each cell loses to the leader, as HTML."""
    if not (ranking := verdict.ranking):
        return ""
    names = names_in(results)
    score = verdict.stored_score
    leader = Side(results, ranking.leader)
    rivals = []
    for comparison in ranking.comparisons[:CELLS_EXPLAINED]:
        rival = Side(results, comparison.rival)
        pairing = pair(leader, rival, score)
        if lost := lost_by("B", pairing):
            rivals.append(
                {
                    "name": names(rival.cell),
                    "lost": len(lost),
                    "won": len(lost_by("A", pairing)),
                    "shared": len(pairing.means),
                    "causes": causes(leader, rival, pairing) if score == "answer" else [],
                    "changes": changes(leader, rival, pairing, score, lost[:QUESTIONS_A_CELL]),
                }
            )
    left_out = len(ranking.comparisons[CELLS_EXPLAINED:])
    return render(
        "losses.html",
        leader=names(leader.cell),
        rivals=rivals,
        left_out=left_out,
        corrected=verdict.corrected,
    )


def most_changed(pairing: Pairing) -> list[str]:
    """The ids of the shared questions: regressions, then gains, then the rest."""
    gains = {id: new - old for id, (old, new) in pairing.means.items()}
    return sorted(gains, key=lambda id: (gains[id] == 0, gains[id]))


def change_rows(a: Side, b: Side, pairing: Pairing) -> str:
    rows = [
        (id, a.results.cases[id].question or b.results.cases[id].question, *pairing.means[id])
        for id in most_changed(pairing)[:MAX_LISTED]
    ]
    return render("changes.html", rows=rows, total=len(pairing.means))
