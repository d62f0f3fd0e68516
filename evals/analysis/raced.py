"""An experiment's trials as a race. The schedule and the results both read them this way, so they agree."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from bakeoff.evals.analysis.race import Race
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.trial import TrialKey


class Outcome(NamedTuple):
    """What a race needs to know of a trial."""

    status: str
    scores: Mapping[str, float | None]
    cost_usd: float | None


def record_one(race: Race[CellKey], score: str, key: TrialKey, outcome: Outcome) -> None:
    race.record(key[:2], key[2], key[3], outcome.scores.get(score))
    # An outage says nothing of what the agent costs.
    if outcome.status != "provider_error":
        race.record_cost(key[:2], key[2], key[3], outcome.cost_usd)


def record_all(race: Race[CellKey], score: str, outcomes: Mapping[TrialKey, Outcome]) -> None:
    for key, outcome in outcomes.items():
        record_one(race, score, key, outcome)
    for case_id in unscored(score, outcomes):
        race.leave_out(case_id)


def unscored(score: str, outcomes: Mapping[TrialKey, Outcome]) -> Collection[str]:
    """The questions that the score does not apply to, such as those with no reference."""
    answered = {key[2] for key, each in outcomes.items() if each.status == "ok"}
    return answered - {key[2] for key, each in outcomes.items() if score in each.scores}
