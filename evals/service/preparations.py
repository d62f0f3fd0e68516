"""What comes before a run: models, suites, the playground, and jobs that belong to no experiment."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.models.embedded import DEFAULT_MODEL
from bakeoff.agents.models.providers import check_settings, settings_for
from bakeoff.agents.models.spec import AUTOMATIC, CallSettings, ModelRef
from bakeoff.evals.jobs.job import JobStatus
from bakeoff.evals.jobs.playground.transcript import Setup
from bakeoff.evals.jobs.preflight import Finding, survey
from bakeoff.evals.records.settings import read_settings, remove_endpoint, save_endpoint
from bakeoff.evals.service.visit import Visit
from bakeoff.evals.service.worker.chat import Chat
from bakeoff.evals.service.worker.client import status_of
from bakeoff.evals.suites.managing import SavedSuite
from bakeoff.evals.workshop.room import keyed


class Preparations(Visit):
    def first_models(self, offered: Sequence[str]) -> list[str]:
        """A paid model is never chosen for the user."""
        if self._rules:
            return list(offered[:1])
        return (
            [f"embedded:{DEFAULT_MODEL}"]
            if all(ModelRef.stored(name).provider == "embedded" for name in offered)
            else []
        )

    def models(self) -> tuple[list[Finding], list[str]]:
        """How the providers are, and the models that this visitor can choose from."""
        if not self._rules:
            return survey(self.credentials())
        findings, listed = survey(self.credentials(), keyed(self.credentials()))
        return findings, list(dict.fromkeys([*self._rules.offered, *self._rules.lent, *listed]))

    def endpoints(self) -> Credentials:
        """Enough to say what a provider takes, with no key."""
        return Credentials(servers=read_settings().endpoints)

    def checked_model(self, name: str) -> str:
        """Raises InputError for settings that its provider cannot honour."""
        spec = ModelRef.parse(name)
        check_settings(
            spec, settings_for(spec, CallSettings(max_tokens=AUTOMATIC), self.endpoints()), self.endpoints()
        )
        return str(spec)

    def save_endpoint(self, name: str, fields: Mapping[str, Any], replacing: str | None = None) -> None:
        self._host_only("change an endpoint")
        save_endpoint(name, fields, replacing)

    def remove_endpoint(self, name: str) -> None:
        self._host_only("change an endpoint")
        remove_endpoint(name)

    def chat(self, setup: Setup) -> Chat:
        self._host_only("use the playground")
        return Chat(self._worker, setup, choices=self.choices)

    def last_chat(self) -> Chat | None:
        self._host_only("use the playground")
        return Chat.kept_in(self.choices, self._worker)

    def saved_suite(self, name: str) -> SavedSuite:
        self._host_only("change a suite")
        return SavedSuite(name)

    def begin(self, work: Literal["measure", "draft"], **arguments: Any) -> str:
        """Start a job that belongs to no experiment. Returns its id."""
        self._host_only(work)
        return str(self._worker.send(work, self.credentials(), **arguments))

    def job(self, id: str) -> JobStatus:
        return status_of(self._worker, id)

    def stop_job(self, id: str) -> None:
        self._worker.send("stop", Credentials(), id=id)
