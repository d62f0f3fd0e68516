"""One cell's score from run to run. Two runs are joined only if they measured the same thing."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass

from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.evals.analysis.comparing import Side, differing_settings
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.analysis.stats import Interval
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.copies import question_key
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.scoring.trajectory import Trajectory

MAX_RUNS = 30
# Two runs of the same questions are alike if both have scores for more than this share of them.
_MOSTLY = 0.9
# What a score rests on, beside the question and its `unanswerable` tag. Other tags and columns change no score.
_EXPECTED = {"answers", "route", "sources", "paths", "details", "rubric"}


@dataclass(frozen=True)
class Point:
    experiment: Experiment
    score: Interval
    questions: int
    missing: int
    # Why it cannot be set beside the chosen run. Empty if it can.
    unlike: tuple[str, ...]
    # The settings that differ from the point before.
    changed: tuple[str, ...]


def related(chosen: Experiment, cell: CellKey, newest_first: Iterable[Experiment]) -> list[Experiment]:
    """The latest runs of its suite that may have the cell, oldest first. The chosen one is always among them."""
    found = [
        each
        for each in newest_first
        if each.suite == chosen.suite
        and (not each.plan or cell in [planned.key for planned in each.plan.cells()])
    ]
    others = [each.id for each in found if each.id != chosen.id][: MAX_RUNS - 1]
    kept = [each for each in reversed(found) if each.id in (chosen.id, *others)]
    return sorted(kept, key=lambda each: each.created)


def history(
    chosen: Results,
    cell: CellKey,
    score: str,
    runs: Iterable[Results],
    scorers: Callable[[str], Mapping[str, Collection[str]]],
) -> list[Point]:
    """A point for each run that has the cell's score. `scorers` gives an experiment's scorers, by score."""
    asked, scored = _questions(chosen, cell, score)
    scored_by = set(scorers(chosen.experiment.id).get(score, ()))
    points = []
    before = None
    for results in runs:
        if not (interval := results.interval(score, cell)):
            continue
        unlike = []
        if results.experiment.id != chosen.experiment.id:
            theirs = set(scorers(results.experiment.id).get(score, ()))
            also_asked, also_scored = _questions(results, cell, score)
            if also_asked != asked:
                unlike.append("other questions or references")
            elif len(scored & also_scored) <= _MOSTLY * len(scored | also_scored):
                unlike.append("missing scores")
            if theirs and scored_by and theirs != scored_by:
                unlike.append("another scorer")
            elif not (_known(results, theirs) and _known(chosen, scored_by)):
                unlike.append("an unknown scorer")
        side = Side(results, cell)
        comparable = bool(before and before.results.experiment.plan and results.experiment.plan)
        changed = tuple(differing_settings(before, side)) if before and comparable else ()
        questions = len(results.by_question(score)[cell])
        points.append(
            Point(
                results.experiment, interval, questions, results.missing(score, cell), tuple(unlike), changed
            )
        )
        before = side
    return points


def _known(results: Results, scorers: Collection[str]) -> bool:
    """Whether a run's scorer is known. One of ours in which the agent always failed names none, but is 0 by any."""
    return bool(scorers or results.experiment.plan)


def _questions(results: Results, cell: CellKey, score: str) -> tuple[list[str], set[str]]:
    """Fingerprints of the questions that the cell was asked, and of those that it has a score for."""
    cases = (results.cases[id] for id in set(results.trials["case_id"].iloc[results.rows(cell)]))
    prints = {
        case.id: fingerprint(
            question_key(case), case.unanswerable, case.model_dump(mode="json", include=_EXPECTED)
        )
        for case in cases
    }
    asked = sorted(prints.values())
    # The accepted paths are this score's references.
    if score == Trajectory.name and (plan := results.experiment.plan):
        asked.append(plan.trajectory_rule(results.suite).model_dump_json())
    return asked, {prints[id] for id in results.by_case(score).get(cell, ())}
