"""The steps of users' agents that a step map could match with the suite's."""

from dataclasses import dataclass

from bakeoff.agents.runtime.events import OwnAgent
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.scoring.trajectory import step_names
from bakeoff.evals.tasks import find_task_type

# Traces are read for this many trials of each cell. Each of them names all of its agent's tools and nodes.
TRIALS_READ = 5


@dataclass(frozen=True)
class OwnSteps:
    # Each of the agents' own names, and the step that it counts as, if any.
    mapped: dict[str, str | None]
    of_suite: list[str]
    # The columns with a trial whose path could not be scored.
    unmatched: list[str]
    # The map in force, which may hold other names too.
    step_map: dict[str, str]


def own_steps(results: Results) -> OwnSteps | None:
    """Find the steps that a user could map. None if every path was understood with no map, or there are none."""
    plan = results.experiment.plan
    if not plan or "trajectory" not in results.scores:
        return None
    rule = plan.trajectory_rule(results.suite)
    statuses = results.trials["status"]
    # An outage leaves a score missing too, and no map would mend that.
    unmatched = [
        cell.label
        for cell in plan.cells()
        if results.missing("trajectory", cell.key)
        > (statuses.iloc[results.rows(cell.key)] == "provider_error").sum()
    ]
    if not unmatched and not rule.step_map:
        return None
    known = find_task_type(results.suite.kind).steps
    of_suite = {name for case in results.suite.cases for name in step_names(case, rule, known)}
    cells = results.trials[statuses == "ok"].groupby(["model", "architecture"], sort=False)
    own: list[str] = []
    bundled: list[str] = []
    for stored in results.stored(cells.head(TRIALS_READ)["id"]):
        events = stored.trial.events(OwnAgent)
        names = own if events else bundled
        names += [span.name for span in stored.trial.spans if span.kind != "model"]
        names += [name for event in events for name in event.steps]
    # A map holds for every column, so a name that a bundled one shares would change its score too.
    mapped = {name: rule.step_map.get(name) for name in own if name not in of_suite and name not in bundled}
    if not mapped:
        return None
    steps = list(dict.fromkeys([*known, *sorted(of_suite), *rule.step_map.values()]))
    return OwnSteps(mapped, steps, list(dict.fromkeys(unmatched)), rule.step_map)
