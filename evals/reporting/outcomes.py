"""How a trial came out, in a mark and a few words, and lists of trials."""

from collections.abc import Iterable
from dataclasses import dataclass

from bakeoff.evals.analysis.results import Results
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.reporting.markup import render
from bakeoff.evals.reporting.names import names_in
from bakeoff.evals.reporting.wording import title_of
from bakeoff.evals.tasks import find_task_type, last_cause

LATEST = 5
_MARKS = {"right": "✓", "wrong": "✗", "partly": "½", "missing": "?"}
_FAILURES = {"limit": "Hit a limit", "timeout": "Ran out of time", "agent_error": "Failed"}


@dataclass(frozen=True)
class Outcome:
    tone: str
    title: str
    cause: str = ""
    reason: str = ""

    @property
    def mark(self) -> str:
        return _MARKS[self.tone]


def of_score(name: str, score: Score | None) -> Outcome:
    if not score or score.value is None:
        return Outcome("missing", f"{title_of(name)} not scored", reason=score.reason if score else "")
    tone = {1.0: "right", 0.0: "wrong"}.get(score.value, "partly")
    words = {"right": "Right", "wrong": "Wrong", "partly": "Partly right"}
    title = words[tone] if name == "answer" else f"{title_of(name)} {score.value:.2g}"
    return Outcome(tone, title, reason=score.reason)


def outcome(results: Results, trial: Trial, score: str | None = None) -> Outcome:
    """How a trial came out on `score`, which is by default the score that the verdict is about."""
    name = score or results.lead_score
    if name == "answer" and results.cases[trial.case_id].control_for:
        name = find_task_type(results.suite.kind).control_score
    if trial.status == "provider_error":
        return Outcome("missing", "Not scored", "a service failed", trial.error)
    scored = of_score(name, trial.scores.get(name))
    if trial.status != "ok" and scored.tone in ("wrong", "missing"):
        return Outcome("wrong", _FAILURES.get(trial.status, "Failed"), trial.cause, trial.error)
    if name != "answer" or scored.tone in ("right", "missing") or not results.experiment.plan:
        return scored
    cause = trial.cause or last_cause(results.experiment, results.suite)
    return Outcome(scored.tone, scored.title, cause, scored.reason)


def worst_first(results: Results, cell: CellKey, score: str, case: str | None) -> list[int]:
    """The ids of a cell's trials, or of those on one question. Those with no score come last."""
    trials = results.trials.iloc[results.rows(cell)]
    if case:
        trials = trials[trials["case_id"] == case]
    scored = trials.assign(score=results.scores[score].loc[trials.index] if score in results.scores else 0)
    return list(scored.sort_values(["score", "case_id", "replicate"])["id"])


def trial_rows(results: Results, ids: Iterable[int], score: str | None = None, *, brief: bool = False) -> str:
    rows = [
        (stored, results.cases[stored.trial.case_id], outcome(results, stored.trial, score))
        for stored in results.stored(ids)
    ]
    return render("trial_rows.html", rows=rows, names=names_in(results), brief=brief)


def latest_trials(results: Results) -> str:
    return (
        trial_rows(results, results.trials["id"].tail(LATEST)[::-1], brief=True)
        if len(results.trials)
        else ""
    )
