"""An experiment's trials as a race. The schedule and the results both read them this way, so they agree."""

from collections.abc import Collection, Mapping

from bakeoff.evals.analysis.race import Race
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.trial import TrialKey

# A trial's status, and its scores by name.
Outcome = tuple[str, Mapping[str, float | None]]


def record_all(race: Race[CellKey], score: str, outcomes: Mapping[TrialKey, Outcome]) -> None:
    for (model, architecture, case_id, replicate), (_, scores) in outcomes.items():
        race.record((model, architecture), case_id, replicate, scores.get(score))
    for case_id in unscored(score, outcomes):
        race.leave_out(case_id)


def unscored(score: str, outcomes: Mapping[TrialKey, Outcome]) -> Collection[str]:
    """The questions that the score does not apply to, such as those with no reference."""
    answered = {key[2] for key, (status, _) in outcomes.items() if status == "ok"}
    return answered - {key[2] for key, (_, scores) in outcomes.items() if score in scores}
