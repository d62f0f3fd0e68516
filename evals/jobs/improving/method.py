"""Which questions are held out, how the budget is shared, which candidate wins, and whether it gained."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from bakeoff.evals.analysis.race import Race
from bakeoff.evals.analysis.results import ByCase
from bakeoff.evals.analysis.stats import paired_difference
from bakeoff.evals.records.copies import question_key
from bakeoff.evals.records.improvement import Comparison, Improvement
from bakeoff.evals.records.suite import Case, sample

# Confirming a gain takes more questions than spotting it.
PRACTICE_SHARE = 0.4
# With fewer, even winning every question could be chance.
FEWEST_HELD_OUT = 6
FEWEST_RACED = 4


def split(cases: Sequence[Case], seed: int) -> tuple[list[str], list[str]]:
    """The ids for practice, and those held out. No score has a say in it.

    A run on a sample takes the start of this same order, so a small run's failures are all for practice.
    """
    ordered = sample(cases, None, seed)
    practised = set(map(question_key, ordered[: round(len(ordered) * PRACTICE_SHARE)]))
    # A question that is there twice must not be on both sides.
    practice = [case.id for case in ordered if question_key(case) in practised]
    return practice, [case.id for case in ordered if question_key(case) not in practised]


def race_budget(max_trials: int, held_out: int) -> int:
    """The race's share of the trials. The comparison keeps half, or as many as it needs if that is fewer."""
    return max_trials - 2 * min(held_out, max_trials // 4)


def candidates_wanted(improvement: Improvement) -> int:
    """How many candidates to ask for: as many as requested, if the race can give each a few questions."""
    request = improvement.request
    return min(request.candidates, race_budget(request.max_trials, len(improvement.held_out)) // FEWEST_RACED)


def held_out_size(trials_left: int, held_out: int, most_replicates: int) -> tuple[int, int]:
    """The comparison's questions and replicates. Questions come first, since a new one tells more."""
    questions = min(held_out, trials_left // 2)
    return questions, min(most_replicates, trials_left // (2 * questions))


def best_of(scores: Mapping[int, ByCase], questions: Sequence[str]) -> int | None:
    """The race's pick, if any trial was scored. It is a best guess, which the comparison then tests."""
    race = Race(list(scores), questions)
    for candidate, by_case in scores.items():
        for question, values in by_case.items():
            race.record(candidate, question, 1, values[0])
    return race.standing().pick


def compare(original: ByCase, candidate: ByCase, questions: Sequence[str]) -> Comparison | None:
    """Compare two texts' scores, question by question. None if no question has a score for both."""
    paired = [id for id in questions if original.get(id) and candidate.get(id)]
    if not paired:
        return None
    before = [original[id] for id in paired]
    after = [candidate[id] for id in paired]
    difference = paired_difference(after, before)
    return Comparison(
        questions=len(paired),
        missing=len(questions) - len(paired),
        original=fmean(map(fmean, before)),
        candidate=fmean(map(fmean, after)),
        gain=difference.mean,
        low=difference.low,
        high=difference.high,
        p_value=difference.p_value,
    )
