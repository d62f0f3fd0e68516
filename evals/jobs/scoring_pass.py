"""One pass of scoring over an experiment's stored trials, which can resume without paying twice."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial

from bakeoff.agents.runtime.errors import CapReached
from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.evals.jobs.batch import run_each
from bakeoff.evals.jobs.experiment_job import ExperimentJob
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.provenance import ScoringPass
from bakeoff.evals.records.suite import Suite
from bakeoff.evals.records.trial import Score, StoredTrial, Trial
from bakeoff.evals.scoring.judge import JudgedScorer
from bakeoff.evals.scoring.scorer import NOTHING_TO_JUDGE, STATUS, Scorer, is_judged
from bakeoff.evals.storage.store import Store
from bakeoff.evals.trial.scorecard import Scorecard


def setup_of(store: Store, experiment: Experiment, scorer: str, address: str) -> str:
    """A fingerprint of what must be the same for a pass to carry on from an earlier one."""
    # A resume may have scored its trials at another address.
    ran = None if experiment.logged else store.trials.rows(experiment.id, ["max(id)"]).fetchone()[0]
    return fingerprint(scorer, address, ran)


def already_judged(job: ExperimentJob, scorers: Iterable[Scorer], *, afresh: bool) -> set[tuple[int, str]]:
    """The trials and scores that this judge, at this address and by this wording, has been asked for before."""
    trials = job.store.trials
    passes = dict(job.experiment.provenance.passes)
    found = set()
    for scorer in scorers:
        if not isinstance(scorer, JudgedScorer):
            continue
        setup = setup_of(
            job.store, job.experiment, scorer.label, job.resources.address_of(scorer.judge.label)
        )
        if afresh or scorer.name not in passes or passes[scorer.name].setup != setup:
            passes[scorer.name] = ScoringPass(setup, trials.last_score(job.id))
        labels = trials.scored_since(job.id, scorer.name, passes[scorer.name].since)
        found |= {(id, scorer.name) for id, label in labels.items() if label == scorer.label}
    if passes:
        job.record(passes=passes)
    return found


def scores_to_store(job: ExperimentJob, scorecard: Scorecard, trial: Trial) -> Trial:
    """Give a failed trial each score that a user's function returns, and give stored failures any new one.

    Otherwise a score from a dict would leave out the trials that failed, and flatter the agent.
    """
    names = scorecard.names
    if new := [(name, source) for name, source in names.learn(trial.scores) if name != source]:
        with job.store.database.write():
            for name, source in new:
                job.store.trials.copy_failures(job.id, source, name)
            for source in {source for _, source in new}:
                if source not in names.given.get(source, [source]):
                    # It stood in for the others until their names were known.
                    job.store.trials.remove_score(job.id, source)
    return replace(trial, scores=names.with_failures(trial.scores))


@dataclass
class Pass:
    """Gives the `wanted` scores to each stored trial. A score with a value is never replaced by one without."""

    job: ExperimentJob
    suite: Suite
    scorecard: Scorecard
    wanted: Callable[[StoredTrial, Scorer], bool]
    # How many scores a scorer gave a value, and the missing ones that were not stored over a good one.
    given: int = 0
    refused: list[Score] = field(default_factory=list)

    async def run(self) -> None:
        job = self.job
        cases = {case.id: case for case in self.suite.cases}
        done = 0

        async def score(stored: StoredTrial) -> str | None:
            nonlocal done
            done += 1
            job.report("Scoring again", done / job.experiment.done)
            if not any(self.wanted(stored, scorer) for scorer in self.scorecard.scorers):
                return None
            old = stored.trial
            scored = await self.scorecard.score(cases[old.case_id], old, partial(self.wanted, stored))
            new = scored.trial
            if job.experiment.logged:
                # Its steps are as the log named them, and no suite says what they should have been.
                new = replace(new, trajectory=old.trajectory, repeats=old.repeats, cause=old.cause)
            if isinstance(scored.fatal, CapReached):
                # What the cap cut short was never tried, so it is not missing.
                new = replace(
                    new, scores={name: it for name, it in new.scores.items() if it.value is not None}
                )
            await job.store.database.wait_until_free()
            new = scores_to_store(job, self.scorecard, new)
            job.store.trials.add_scores(stored.id, self._better(old, new), new)
            if scored.fatal:
                raise scored.fatal
            judged = [each.value for each in new.scores.values() if is_judged(each.scorer)]
            if any(value is not None for value in judged):
                return ""
            return scored.judge_failure or None

        judge = self.scorecard.judge.label if self.scorecard.judge else ""
        await run_each(job.store.trials.each(job.id), score, "verdicts", judge, job.plan.concurrency)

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
