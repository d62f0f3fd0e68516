"""Who is asking, with which keys, and under which rules."""

from collections.abc import Mapping
from dataclasses import dataclass

from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.records.locations import named_suites
from bakeoff.evals.records.settings import find_credentials
from bakeoff.evals.records.suite import Suite
from bakeoff.evals.service.worker.client import Worker
from bakeoff.evals.storage.choices import Choices
from bakeoff.evals.storage.store import Store
from bakeoff.evals.suites.loading import current_suite
from bakeoff.evals.workshop.room import ATTENDEE, Rights, Room, Visitor


@dataclass(frozen=True)
class Visit:
    _store: Store
    _worker: Worker
    visitor: Visitor
    typed_keys: Mapping[str, str]
    room: Room | None = None

    @property
    def _rules(self) -> Room | None:
        """The room, if its rules bind this visitor."""
        return None if self.visitor.is_host else self.room

    @property
    def rights(self) -> Rights:
        return ATTENDEE if self._rules else Rights()

    @property
    def choices(self) -> Choices:
        """What this visitor has chosen on the pages."""
        return Choices.of(self._store.home, f"visitor {self.visitor.owner}")

    def warm_up(self) -> None:
        self._worker.warm_up()

    def credentials(self) -> Credentials:
        return (
            self._rules.own_credentials(self.typed_keys, find_credentials())
            if self._rules
            else find_credentials(self.typed_keys)
        )

    def suite_names(self) -> list[str]:
        return self._rules.suite_names() if self._rules else list(named_suites())

    def suite(self, name: str) -> Suite:
        if self._rules and (refusal := self._rules.refusal(name)):
            raise InputError(f"In a workshop, attendees cannot {refusal}.")
        return current_suite(name)

    def _host_only(self, act: str) -> None:
        if self._rules:
            raise InputError(f"In a workshop, only the host can {act}.")
