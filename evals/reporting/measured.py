"""Was everything that was asked for measured, and in one way? Every exit code comes from here."""

import shlex
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from bakeoff.evals.analysis.results import Results
from bakeoff.evals.records.text import counted
from bakeoff.evals.reporting.wording import name_of
from bakeoff.evals.scoring.rubric import QuestionRubric
from bakeoff.evals.scoring.scorer import NOTHING_TO_JUDGE
from bakeoff.evals.storage.store import Store


@dataclass(frozen=True)
class Incomplete:
    message: str
    # If not, the results have gaps but still stand.
    fails: bool


def find_incomplete(
    store: Store, results: Results, rescored: Collection[str] | None = None
) -> list[Incomplete]:
    """List what was not measured in a whole run or, with `rescored`, in those scores of the stored trials."""
    experiment = results.experiment
    resume = f"bakeoff resume {shlex.quote(experiment.name)}"
    found = []
    asked = rescored
    if asked is None:
        further = experiment.plan.further_scores if experiment.plan else ()
        asked = ["answer", *dict.fromkeys([*further, QuestionRubric.name])]
        found += _failed_trials(store, results, f"{resume} --retry-errors")
        # A dropped cell's trials were never asked for. New scores can bring it back, and then they are.
        if (race := results.race) and race.left:
            undecided = f"The race is not over: {counted(race.trials, 'trial')} ran, and up to {race.left:,} are left."
            found.append(Incomplete(f"{undecided} To go on: {resume}", fails=True))
        elif not race and experiment.done < experiment.total:
            ran = f"Only {experiment.done:,} of {experiment.total:,} trials have run."
            found.append(Incomplete(f"{ran} To go on: {resume}", fails=True))
    elif results.race and results.race.left and experiment.state == "done":
        found.append(Incomplete(f"The new scores reopen the race. To go on: {resume}", fails=False))
    for score in asked:
        gaps = [gap for gap in store.trials.gaps(experiment.id, score) if gap.scorer not in NOTHING_TO_JUDGE]
        # Those of trials that a service failed have been told of already.
        if own := [gap for gap in gaps if gap.status != "provider_error"]:
            lost = f"{counted(sum(gap.trials for gap in own), 'trial')} got no {score} score."
            found.append(Incomplete(f"{lost} The first: {own[0].reason or 'it gave None.'}", fails=False))
        for cell in dict.fromkeys(gap.cell for gap in gaps):
            if not results.by_case(score).get(cell):
                found.append(Incomplete(f"{name_of(cell)} has no {score} score at all.", fails=True))
    return found


def _failed_trials(store: Store, results: Results, retry: str) -> list[Incomplete]:
    errors = defaultdict(list)
    for status, error in store.trials.rows(results.experiment.id, ["status", "error"]):
        errors[status].append(error)
    found = []
    if lost := errors["provider_error"]:
        message = f"{len(lost)} trials are missing: {lost[0]}\nTo retry them: {retry}"
        # A suite with no references has no score to show this by.
        empty = any(set(summary.statuses) == {"provider_error"} for summary in results.cells)
        found.append(Incomplete(message, fails=empty))
    if crashed := errors["agent_error"]:
        message = f"The agent failed in {counted(len(crashed), 'trial')}. The first: {crashed[0]}"
        found.append(Incomplete(message, fails=len(crashed) + len(lost) == len(results.trials)))
    return found
