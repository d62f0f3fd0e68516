"""Once through an experiment's stored trials, and how one that was cut short goes on without paying twice."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial

from bakeoff.agents.runtime.context import together
from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.evals.jobs.experiment_job import ExperimentJob
from bakeoff.evals.jobs.job import Stopped
from bakeoff.evals.jobs.spending import Budget
from bakeoff.evals.records.plurals import counted
from bakeoff.evals.records.provenance import ScoringPass
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.records.trial import Score, StoredTrial, Trial
from bakeoff.evals.scoring.judge import JudgedScorer
from bakeoff.evals.scoring.scorer import NOTHING_TO_JUDGE, Scorer, is_judged
from bakeoff.evals.trial.scorecard import STATUS, Scorecard

# A judge that gives no verdict this many times running is not worth the rest.
GIVE_UP_AFTER = 20


def already_judged(job: ExperimentJob, scorers: Iterable[Scorer], *, afresh: bool) -> set[tuple[int, str]]:
    """The trials and scores that this judge, at this address and by this wording, has been asked for before."""
    trials = job.store.trials
    passes = dict(job.experiment.provenance.passes)
    # A resume may have scored its trials at another address.
    ran = None if job.experiment.logged else trials.rows(job.id, ["max(id)"]).fetchone()[0]
    found = set()
    for scorer in scorers:
        if not isinstance(scorer, JudgedScorer):
            continue
        setup = fingerprint(scorer.label, job.resources.address_of(scorer.judge.label), ran)
        if afresh or scorer.name not in passes or passes[scorer.name].setup != setup:
            passes[scorer.name] = ScoringPass(setup, trials.last_score(job.id))
        labels = trials.scored_since(job.id, scorer.name, passes[scorer.name].since)
        found |= {(id, scorer.name) for id, label in labels.items() if label == scorer.label}
    if passes:
        job.record(passes=passes)
    return found


@dataclass
class Pass:
    """A score with a value is never replaced by one without."""

    job: ExperimentJob
    suite: Suite
    scorecard: Scorecard
    wanted: Callable[[StoredTrial, Scorer], bool]
    # How many scores a scorer gave a value, and the missing ones that were not stored over a good one.
    given: int = 0
    refused: list[Score] = field(default_factory=list)
    # Once it is set, the trials under way finish, so that what was paid for is stored.
    _ending: Exception | None = None
    _failures: int = 0

    async def run(self) -> None:
        job = self.job
        cases = {case.id: case for case in self.suite.cases}
        trials = job.store.trials.each(job.id)
        budget = Budget(job)
        paid = any(isinstance(scorer, JudgedScorer) for scorer in self.scorecard.scorers)
        done = 0

        async def work() -> None:
            nonlocal done
            for stored in trials:
                if any(self.wanted(stored, scorer) for scorer in self.scorecard.scorers):
                    if paid and not self._ending and (refusal := budget.refusal()):
                        self._ending = Stopped(refusal)
                    if self._ending:
                        return
                    cost = await self._score(cases[stored.trial.case_id], stored)
                    budget.add(cost, job.plan.judge)
                done += 1
                job.report("Scoring again", done / job.experiment.done)
                # Keyless scoring never waits, and would keep the stop button from being seen.
                await asyncio.sleep(0)

        await together(work() for _ in range(job.plan.concurrency))
        if self._ending:
            raise self._ending

    async def _score(self, case: Case, stored: StoredTrial) -> float | None:
        """Returns what the judge cost."""
        old = stored.trial
        scored = await self.scorecard.score(case, old, partial(self.wanted, stored))
        new = scored.trial
        if self.job.experiment.logged:
            # Its steps are as the log named them, and no suite says what they should have been.
            new = replace(new, trajectory=old.trajectory, repeats=old.repeats, cause=old.cause)
        await self.job.store.database.wait_until_free()
        self.job.store.trials.add_scores(stored.id, self._better(old, new), new)
        self._ending = self._ending or scored.fatal
        if judged := [score for score in new.scores.values() if is_judged(score.scorer)]:
            failed = all(score.value is None for score in judged) and judged[0].reason.startswith("The judge")
            self._failures = self._failures + 1 if failed else 0
        if self._failures >= GIVE_UP_AFTER and not self._ending:
            self._ending = Stopped(
                f"Stopped after {counted(self._failures, 'answer')} running got no verdict. {judged[0].reason} "
                "The scores so far are kept: score it again to go on."
            )
        return new.judge_cost_usd

    def _better(self, old: Trial, new: Trial) -> dict[str, Score]:
        better = {}
        for name, score in new.scores.items():
            had_value = name in old.scores and old.scores[name].value is not None
            if score.value is None and had_value:
                if score.scorer not in NOTHING_TO_JUDGE:
                    self.refused.append(score)
                continue
            better[name] = score
            self.given += score.value is not None and score.scorer != STATUS
        return better
