"""A stored run: its plan, its suite and how far it has got."""

from dataclasses import dataclass
from typing import Any

from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.provenance import Provenance
from bakeoff.evals.records.rubric import Rubric

# The id of the recorded experiment that ships with Bakeoff.
SAMPLE_ID = "sample"


@dataclass(frozen=True)
class Experiment:
    id: str
    name: str
    created: str
    owner: str
    suite: str
    suite_hash: str
    # None for an imported experiment, which cannot be run.
    plan: Plan | None
    provenance: Provenance
    # running, done, stopped, failed, or interrupted when its process died.
    state: str
    message: str
    total: int
    done: int
    spent_usd: float
    # What a running experiment is doing now.
    activity: dict[str, Any]
    # Goes up whenever a trial or a score changes, so that pages can poll it.
    revision: int
    # The part of `spent_usd` that is an upper bound, for calls that gave no count.
    estimated_usd: float = 0.0
    # The part that went on a simulated user.
    user_usd: float = 0.0

    @property
    def counted_usd(self) -> float:
        return max(0.0, self.spent_usd - self.estimated_usd)

    @property
    def warnings(self) -> list[str]:
        """Lasting notes on how far its numbers can be trusted."""
        return [warning for warning in self.provenance.warnings.values() if warning]

    @property
    def latest_versions(self) -> dict[str, str | None]:
        """The versions of the code and the endpoints that it last ran with."""
        return {fact: versions[-1].value for fact, versions in self.provenance.versions.items()}

    @property
    def rubrics(self) -> dict[str, Rubric]:
        """The rubrics that it was run with or later scored by, as last worded."""
        worded = self.provenance.rubrics
        planned = self.plan.rubrics if self.plan else {}
        # Oldest first. Once any is given later, that record has them all.
        return worded | {name: rubric for name, rubric in planned.items() if name not in worded}

    @property
    def logged(self) -> bool:
        """Whether it holds answers from a log, which can be scored here though they were not run here."""
        return self.provenance.logs is not None

    @property
    def can_run(self) -> bool:
        """Whether it was run here, and so can be resumed, extended or repeated."""
        return self.plan is not None and not self.provenance.origin

    @property
    def scoring_plan(self) -> Plan | None:
        """The plan that it is scored by. For a log, only the judge and the scores in it mean anything."""
        if not self.logged:
            return self.plan
        return self.provenance.scoring or Plan(suite=self.suite, architectures=("log:answers",))

    @property
    def looks(self) -> int:
        """How many times it could have been decided: once, and once more for each time that it was extended."""
        return self.provenance.looks

    @property
    def race_margin(self) -> float | None:
        """The race's margin. None unless it is a race, or was imported from one."""
        if self.plan:
            return self.plan.margin if self.plan.race else None
        return self.provenance.race_margin

    @property
    def lacks_trials(self) -> bool:
        """Whether it is too unfinished to name a winner.

        Whoever watches a grid could stop it at a lucky moment, and an unfinished file may lack a whole cell.
        The test of a race that was run here allows for stopping early.
        """
        return self.done < self.total and not (self.plan and self.plan.race)

    @property
    def running(self) -> bool:
        return self.state == "running"
