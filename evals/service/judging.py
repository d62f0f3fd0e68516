"""Score stored answers again, by a judge or by people."""

from dataclasses import asdict
from typing import Any

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.analysis.calibration import Agreement, agreement_with_people
from bakeoff.evals.analysis.sampling import Sample, Turn, login_name
from bakeoff.evals.jobs.rescoring import Rescoring
from bakeoff.evals.jobs.rubric_preview import answers_for
from bakeoff.evals.jobs.side_by_side import SideBySide, Tally, tally
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.rubric import Rubric
from bakeoff.evals.records.trial import PERSON, Score
from bakeoff.evals.service.experiments import Experiments
from bakeoff.evals.storage.marks import Marks
from bakeoff.evals.workshop.sharing import Sharing


class Judging(Experiments):
    def rescore(self, id: str, changes: Rescoring) -> None:
        experiment = self._own(id)
        self._host_only("score again")
        changes = changes.check(self._store, experiment, self.credentials())
        self._worker.send("rescore", self.credentials(), id=id, **asdict(changes))

    def scorers(self, id: str) -> dict[str, set[str]]:
        return self._store.trials.scorers(self.experiment(id).id)

    def count_for_rubric(self, id: str, rubric: Rubric) -> int:
        suite = self._store.suite(self.experiment(id))
        return sum(map(len, answers_for(self._store, id, suite, rubric).values()))

    def try_rubric(self, id: str, judge: str, rubric: dict[str, Any]) -> str:
        """Returns the job's id."""
        self._host_only("try a rubric")
        return str(
            self._worker.send(
                "try_rubric", self.credentials(), id=self._own(id).id, judge=judge, rubric=rubric
            )
        )

    def side_by_side(self, asked: SideBySide) -> Tally:
        self._host_only("judge side by side")
        return tally(self._store, asked)

    def judge_side_by_side(self, asked: SideBySide) -> str:
        """Returns the job's id."""
        self._host_only("judge side by side")
        return str(self._worker.send("side_by_side", self.credentials(), **asdict(asked)))

    def agreement(self, id: str) -> dict[str, Agreement]:
        return agreement_with_people(self._store, self.experiment(id))

    def overrule(self, trial_id: int, right: bool) -> None:
        stored = self.trial(trial_id)
        self._own(stored.experiment_id)
        if stored.trial.status != "ok":
            raise InputError("This trial gave no answer, so there is nothing to label.")
        label = Score(float(right), f"Marked {'right' if right else 'wrong'} by a person.", PERSON)
        self._store.trials.add_scores(trial_id, {"answer": label})

    def review(self, id: str) -> Turn:
        return Sample(self._store, self._to_label(id)).turn(self._reviewer)

    def is_open_for_labels(self, id: str) -> bool:
        """Whether everyone in the workshop who can read it may label its answers."""
        return self.room is not None and Sharing(self.room, self._store.home).is_open_for_labels(id)

    def open_for_labels(self, id: str, opened: bool) -> None:
        if self.room:
            Sharing(self.room, self._store.home).open_for_labels(self._own(id).id, opened)

    def remove_labels(self, id: str, reviewer: str) -> None:
        self._marks(self._own(id).id).remove_all_by(reviewer)

    def mark(self, id: str, item: str, label: float | None) -> None:
        self._marks(id).add(item, label, self._reviewer)

    def undo_mark(self, id: str, mark: int) -> None:
        self._marks(id).undo(mark, self._reviewer)

    def review_skipped(self, id: str) -> None:
        self._marks(id).forget_skips(self._reviewer)

    def _marks(self, id: str) -> Marks:
        return Marks(self._store.database, self._to_label(id).id)

    def _to_label(self, id: str) -> Experiment:
        experiment = self.experiment(id)
        if not (self.visitor.may_change(experiment) or self.is_open_for_labels(experiment.id)):
            raise InputError(
                "That experiment is someone else's. Ask them to let the room label it, on this page."
            )
        return experiment

    @property
    def _reviewer(self) -> str:
        return self.visitor.owner or login_name()
