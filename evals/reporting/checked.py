"""What the verdict says about people's check of the scorer."""

from collections.abc import Callable

from bakeoff.evals.analysis.ranking import Ranking
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.analysis.reviewed import ENOUGH_QUESTIONS
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.text import counted
from bakeoff.evals.scoring.rubric import QuestionRubric


def check_sentences(
    results: Results, plain: Ranking | None, corrected: Ranking | None, name: Callable[[CellKey], str]
) -> list[str]:
    """Say whether human labels have corrected the scores, and what that changed.

    `plain` is the ranking by the scorer alone. `corrected` is given if the verdict rests on it.
    """
    reviewed = results.reviewed
    if corrected:
        said = f"Scores are corrected by people's labels on {counted(reviewed.marked, 'random answer')}."
        return [" ".join([said, *_change(plain, corrected, name)])] if plain else [said]
    if reviewed.labels:
        return [
            f"The scores are not yet corrected: that takes labels on {ENOUGH_QUESTIONS} questions in every cell, "
            f"and one has {reviewed.fewest}."
        ]
    by_rubric = results.lead_score in (QuestionRubric.name, *results.experiment.rubrics)
    scorers = set(results.trials["answer_scorer"])
    if by_rubric or any(str(scorer).startswith(("match/", "judge/")) for scorer in scorers):
        return ["The scorer is unchecked: review a sample of answers to correct for its mistakes."]
    return []


def unmarked_warnings(results: Results) -> list[str]:
    if not (count := results.reviewed.unmarked):
        return []
    return [
        f"The reviewed sample lacks labels on {counted(count, 'answer')}, skipped or added since. "
        "The corrected ranges allow for any label there, so labelling them will narrow the ranges."
    ]


def _change(plain: Ranking, corrected: Ranking, name: Callable[[CellKey], str]) -> list[str]:
    if plain.leader != corrected.leader:
        return [f"That changes the order: by the scorer alone, {name(plain.leader)} came first."]
    for before, after in zip(plain.comparisons, corrected.comparisons, strict=False):
        if before.rival != after.rival:
            return [f"That changes the order: {name(after.rival)} moves ahead of {name(before.rival)}."]
    if plain.clear and not corrected.clear:
        return ["By the scorer alone it would win; more labels may confirm that."]
    return []
