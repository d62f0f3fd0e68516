"""Which experiments the whole room may read or label. An experiment shows its suite's questions and documents."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.records.experiment import SAMPLE_ID, Experiment
from bakeoff.evals.records.locations import bundled_suites
from bakeoff.evals.storage.choices import Choices
from bakeoff.evals.suites.loading import current_suite
from bakeoff.evals.workshop.room import Room, loads_python


@dataclass(frozen=True)
class Sharing:
    room: Room
    home: Path

    def is_public(self, experiment: Experiment) -> bool:
        """Whether the room may read it: as the host chose, or else if it ran on nothing but what the room is offered.

        It is judged from what ran, since a stored experiment does not say whether its owner was the host.
        """
        chosen: bool | None = self._chosen.get(f"experiment {experiment.id}")
        if chosen is not None:
            return chosen
        if experiment.id == SAMPLE_ID:
            return True
        plan = experiment.plan
        if not experiment.owner or not plan or loads_python(plan):
            return False
        return plan.suite in bundled_suites() or self._was_offered(plan.suite, experiment.suite_hash)

    def share(self, experiment_id: str, public: bool) -> None:
        self._chosen.put(f"experiment {experiment_id}", public)

    def is_open_for_labels(self, experiment_id: str) -> bool:
        return bool(self._chosen.get(f"labels {experiment_id}"))

    def open_for_labels(self, experiment_id: str, opened: bool) -> None:
        self._chosen.put(f"labels {experiment_id}", opened)

    def note_offered(self, suite_hash: str) -> None:
        """Remember that this version of a suite was offered, so that its runs stay public if the host edits it."""
        self._chosen.put(f"suite {suite_hash}", True)

    def _was_offered(self, name: str, suite_hash: str) -> bool:
        """Whether this very version was offered. The host may have taken private parts out of an earlier one."""
        if name in self.room.suites:
            with suppress(InputError):
                return self._chosen.get(f"suite {suite_hash}") or current_suite(name).hash == suite_hash
        return False

    @property
    def _chosen(self) -> Choices:
        # New codes make a new room, with which nothing has been shared.
        return Choices.of(self.home, f"room {self.room.codes.join}")
