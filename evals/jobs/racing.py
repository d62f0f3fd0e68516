"""The schedule of a race: trials go only to the cells still in contention. See docs/deciding.md."""

import json
from collections import deque
from itertools import product

from bakeoff.evals.analysis.race import Race, RaceTrial, record_all, record_one, unscored
from bakeoff.evals.analysis.results import lead_score
from bakeoff.evals.jobs.experiment_job import ExperimentJob
from bakeoff.evals.jobs.schedule import LOCAL_BLOCK, EndpointQueue
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.copies import find_copies
from bakeoff.evals.records.trial import Trial, TrialKey

# How many more trials a cell may have been given than the slowest in contention. More would decide nothing.
MOST_AHEAD = LOCAL_BLOCK
# A trial that a service failed counts against its cell, so it is tried once more, after this many others.
RETRY_AFTER = 8


class RaceSchedule:
    """Hands out a race's trials. It starts from the stored trials alone, so a resume needs no other record."""

    def __init__(self, job: ExperimentJob, case_ids: list[str], retry_errors: bool = False) -> None:
        self._job = job
        self._case_ids = case_ids
        self._copies = find_copies(job.store.suite(job.experiment).cases)
        columns = ["model", "architecture", "case_id", "replicate", "status", "scores", "cost_usd"]
        self._outcomes: dict[TrialKey, RaceTrial] = {
            row[:4]: RaceTrial(row[4], json.loads(row[5]), row[6])
            for row in job.store.trials.rows(job.id, columns)
        }
        self._retried = {key for key, each in self._outcomes.items() if each.status == "provider_error"}
        finished = self._outcomes.keys() - (set() if retry_errors else self._retried)
        distinct = [id for id in case_ids if id not in self._copies]
        order = list(product(range(1, job.plan.replicates + 1), distinct))
        self._each = len(order)
        self._waiting: dict[CellKey, deque[TrialKey]] = {}
        for cell in job.plan.cells():
            keys = ((*cell.key, case_id, replicate) for replicate, case_id in order)
            self._waiting[cell.key] = deque(key for key in keys if key not in finished)
        # Failed trials that the user asked for again. They run even if their cell is out.
        self._asked = sorted(self._retried) if retry_errors else []
        self._given = set(self._outcomes)
        self._abandoned: set[CellKey] = set()
        self._contenders: set[CellKey] | None = None
        self._names = {name for each in self._outcomes.values() for name in each.scores}
        self._replay()
        self._update()

    @property
    def over(self) -> bool:
        return not self._asked and not any(self._waiting[cell] for cell in self._running)

    def take(self, queue: EndpointQueue) -> TrialKey | None:
        if asked := next((key for key in self._asked if key[:2] in queue.cells), None):
            self._asked.remove(asked)
            return asked
        given = {cell: self._each - len(self._waiting[cell]) for cell in self._running}
        limit = min(min(given.values(), default=0) + MOST_AHEAD, self._each)
        ready = [cell for cell in queue.cells if given.get(cell, limit) < limit]
        if not ready:
            return None
        models = [model for model, _ in queue.cells]
        block = LOCAL_BLOCK if queue.local and len(set(models)) > 1 else 1

        def place(cell: CellKey) -> tuple[int, ...]:
            # A row's columns take turns to go first: the others may find a provider's prompt cache warm.
            turn = (queue.cells.index(cell) + given[cell]) % models.count(cell[0])
            return given[cell] // block, models.index(cell[0]), given[cell], turn

        key = self._waiting[min(ready, key=place)].popleft()
        self._given.add(key)
        return key

    def record(self, trial: Trial) -> None:
        cell = (trial.model, trial.architecture)
        scores = {name: score.value for name, score in trial.scores.items()}
        outcome = self._outcomes[trial.key] = RaceTrial(trial.status, scores, trial.cost_usd)
        record_one(self._race, self._score, trial.key, outcome)
        if self._score in scores:
            self._scored.add(trial.case_id)
        elif trial.status == "ok" and trial.case_id not in self._scored:
            self._unscored.add(trial.case_id)
            self._race.leave_out(trial.case_id)
        # The first trials may lack the score that leads, and another cell may get one that this did not.
        if not self._names.issuperset(scores) or (self._score in scores and trial.case_id in self._unscored):
            self._names.update(scores)
            self._replay()
        if trial.status == "provider_error" and trial.key not in self._retried:
            self._retried.add(trial.key)
            self._waiting[cell].insert(RETRY_AFTER, trial.key)
        self._update()

    def abandon(self, key: TrialKey) -> None:
        self._abandoned.add(key[:2])
        self._waiting[key[:2]].appendleft(key)
        self._update()

    def left(self, queue: EndpointQueue) -> int:
        asked = sum(key[:2] in queue.cells for key in self._asked)
        return asked + sum(len(self._waiting[cell]) for cell in queue.cells if cell in self._running)

    def _replay(self) -> None:
        self._score = lead_score(self._names, self._job.experiment.rubrics)
        plan = self._job.plan
        looks = self._job.experiment.looks
        self._race = Race(
            list(self._waiting), self._case_ids, plan.replicates, plan.margin, looks, self._copies
        )
        record_all(self._race, self._score, self._outcomes)
        self._scored = {key[2] for key, each in self._outcomes.items() if self._score in each.scores}
        self._unscored = set(unscored(self._score, self._outcomes))

    def _update(self) -> None:
        # One cell alone has nobody to be compared with, unless it is all that was asked for.
        fewest = min(2, len(self._waiting))
        alive = set(self._race.alive())
        contenders = alive if len(alive) >= fewest else set()
        reachable = contenders - self._abandoned
        self._running = reachable if len(reachable) >= fewest else set()
        if contenders != self._contenders:
            self._contenders = contenders
            # A dropped cell's trials are not waiting to be run, even if the process dies now.
            wanted = self._given.union(*(self._waiting[cell] for cell in contenders))
            self._job.store.update(self._job.id, total=len(wanted))
