"""Numbers and names as people read them."""

import re
from collections.abc import Callable
from typing import Any

from bakeoff.evals.analysis.stats import Interval
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.text import counted

UNKNOWN = "–"

Namer = Callable[[CellKey], str]


def name_of(cell: CellKey) -> str:
    """A cell's full name, for programs and logs. Pages use the shorter `Names`."""
    return f"{cell[1]} on {cell[0]}"


def fields_of_cell(cell: CellKey) -> dict[str, Any]:
    """The two fields that name a cell in JSON."""
    return {"model": cell[0], "architecture": cell[1]}


def interval_json(interval: Interval | None) -> dict[str, Any]:
    return {end: getattr(interval, end, None) for end in ("mean", "low", "high")}


def title_of(score: str) -> str:
    return {"ndcg": "nDCG", "mrr": "MRR"}.get(score, score.replace("_", " ").capitalize())


def with_interval(interval: Interval | None) -> str:
    return f"{interval.mean:.2f} ({interval.low:.2f}–{interval.high:.2f})" if interval else UNKNOWN


def conditions_of(experiment: Experiment) -> list[str]:
    """The conditions of a run, as captions, without the command that a recorded sample keeps."""
    return [re.sub(r": bakeoff run .*", ".", each) for each in experiment.provenance.conditions]


def dollars(usd: float | None) -> str:
    if usd is None:
        return "unknown"
    if usd < 1e-6:
        return "<$0.000001" if usd else "$0"
    return f"${usd:,.2f}" if usd >= 0.1 else f"${usd:.6f}".rstrip("0")


def spent_so_far(experiment: Experiment, unknown_trials: int) -> str:
    """Say what agents, the judge and indexing have cost together. Empty for a run that is free."""
    usd = experiment.counted_usd
    if experiment.estimated_usd:
        return f"at least {dollars(usd)} spent; up to {dollars(experiment.estimated_usd)} on calls that gave no count"
    if not unknown_trials:
        return f"{dollars(usd)} spent" if usd else ""
    unknown = f"the cost of {counted(unknown_trials, 'trial')} is unknown"
    return f"at least {dollars(usd)} spent; {unknown}" if usd else unknown


def spent_in_all(experiment: Experiment, unknown_trials: int) -> str:
    """A sentence on the run's whole cost. Empty if nothing was paid."""
    user = f" The simulated user cost {dollars(experiment.user_usd)} of that." if experiment.user_usd else ""
    return f"In all, {spent_so_far(experiment, unknown_trials)}.{user}" if experiment.spent_usd else ""


def duration(seconds: float | None) -> str:
    if seconds is None:
        return UNKNOWN
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.{int(seconds < 10)}f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


def describe_progress(experiment: Experiment) -> tuple[str, float | None]:
    """What a running experiment is doing, and the share of that which is done."""
    activity = experiment.activity
    wait = activity.get("wait", "")
    if activity.get("doing"):
        return ". ".join(filter(None, [activity["doing"], wait])), activity["share"]
    most = "at most " if experiment.plan and experiment.plan.race else ""
    left = f", {most}about {duration(activity['seconds_left'])} left" if activity.get("seconds_left") else ""
    done, total = activity.get("retried") or (experiment.done, experiment.total)
    return ". ".join(filter(None, [f"{done:,} of {most}{total:,} trials{left}", wait])), done / total


def rough(estimate: float) -> float:
    """Round to two significant digits, since more would overstate what an estimate knows."""
    return float(f"{estimate:.2g}")


def number(value: float | None, places: int = 1) -> str:
    return UNKNOWN if value is None else f"{value:,.{places}f}"
