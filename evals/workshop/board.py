"""Pool the room's comparable runs. Another person's trials of a question count as further replicates."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean

from bakeoff.agents.models.spec import ModelSpec
from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.evals.analysis.ranking import rank
from bakeoff.evals.analysis.results import MAIN_SCORES, ByCase, Results
from bakeoff.evals.analysis.stats import mean_interval
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.trial import PERSON
from bakeoff.evals.reporting.wording import title_of, with_interval
from bakeoff.evals.workshop.room import MAX_CAP

# Runs are comparable when these agree, along with the suite and who scored the answers.
_SETTINGS = (
    "temperature",
    "max_tokens",
    "max_calls",
    "deadline_s",
    "web",
    "web_rule",
    "options",
    "prompts",
    "trajectory",
)


@dataclass
class Pool:
    title: str
    scores: dict[str, dict[CellKey, ByCase]] = field(
        default_factory=lambda: {name: {} for name in MAIN_SCORES}
    )
    people: dict[CellKey, set[str]] = field(default_factory=dict)

    def rows(self) -> list[dict[str, str | int]]:
        answers = self.scores["answer"]
        if not (ranking := rank(answers)):
            return []
        standing = {
            each.rival: "behind" if each.beaten else "too close to call" for each in ranking.comparisons
        }
        return [
            {
                "Model": cell[0],
                "Architecture": cell[1],
                **{
                    title_of(name): with_interval(
                        mean_interval(list(cells[cell].values())) if cell in cells else None
                    )
                    for name, cells in self.scores.items()
                },
                "Against the leader": standing.get(cell, "wins" if ranking.clear else "leads"),
                "Questions": len(answers[cell]),
                "Trials": sum(map(len, answers[cell].values())),
                "People": len(self.people[cell]),
            }
            for cell in sorted(
                answers, key=lambda cell: (cell != ranking.leader, -fmean(map(fmean, answers[cell].values())))
            )
        ]


def pool(runs: Iterable[Results]) -> list[Pool]:
    """Largest first. A run in which someone overruled a score is left out, so nobody can mark their own."""
    pools: dict[str, Pool] = {}
    for results in runs:
        experiment = results.experiment
        plan = results.experiment.plan
        if not plan or not experiment.done or (results.trials["answer_scorer"] == PERSON).any():
            continue
        scorers = ", ".join(results.answer_scorers)
        key = fingerprint(experiment.suite_hash, scorers, [getattr(plan, name) for name in _SETTINGS])
        options = "".join(f", {name} {value}" for name, value in plan.options.items())
        sampling = f"temperature {plan.temperature:g}, output cap {plan.max_tokens or 'automatic'}"
        title = f"{experiment.suite}: {scorers}, {sampling}{options}"
        group = pools.setdefault(key, Pool(title))
        for name, pooled in group.scores.items():
            for (model, label), cases in results.by_case(name).items():
                # Two people can give one name to different prompts.
                named = plan.variants.get(label)
                # The host's automatic cap can be above the room's, and that is another row.
                cap = plan.default_caps.get(model, 0)
                row = str(ModelSpec.parse(model).with_settings(max_tokens=cap)) if cap > MAX_CAP else model
                cell = row, f"{label} ({fingerprint(named.model_dump())[:4]})" if named else label
                for case_id, values in cases.items():
                    pooled.setdefault(cell, {}).setdefault(case_id, []).extend(values)
                    group.people.setdefault(cell, set()).add(experiment.owner)
    return sorted(pools.values(), key=lambda group: -sum(map(len, group.people.values())))
