"""Everything a browser session can ask for, with the workshop's rules applied when there is one."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from bakeoff.agents.models.access import Access
from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.records.locations import named_suites
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.settings import find_access
from bakeoff.evals.records.suite import Suite
from bakeoff.evals.records.trial import PERSON, Experiment, Score
from bakeoff.evals.running.experiments import create_experiment, prepare_resume, runnable
from bakeoff.evals.running.preflight import Finding, count_trials, survey
from bakeoff.evals.running.rescoring import Rescoring
from bakeoff.evals.storage.store import Store
from bakeoff.evals.storage.trials import StoredTrial
from bakeoff.evals.worker.client import Worker
from bakeoff.evals.workshop.room import Room, Visitor, shown_name


@dataclass(frozen=True)
class Workspace:
    store: Store
    worker: Worker
    visitor: Visitor
    typed_keys: Mapping[str, str]
    room: Room | None = None

    @property
    def rules(self) -> Room | None:
        """The room, if its rules bind this visitor."""
        return None if self.visitor.is_host else self.room

    def access(self) -> Access:
        return (
            self.rules.own_access(self.typed_keys, find_access())
            if self.rules
            else find_access(self.typed_keys)
        )

    def suite_names(self) -> list[str]:
        return self.rules.suite_names() if self.rules else list(named_suites())

    def models(self) -> tuple[list[Finding], list[str]]:
        """How the providers are, and the models that this visitor can choose from."""
        if not self.rules:
            return survey(self.access())
        keyed = [name for name in ("openai", "fireworks") if self.access().get(f"{name.upper()}_API_KEY")]
        findings, listed = survey(self.access(), keyed)
        return findings, list(dict.fromkeys([*self.rules.offered, *self.rules.lent, *listed]))

    def names(self) -> dict[str, str]:
        """The experiments that this visitor may see, by id, newest first."""
        return {
            id: name for id, (name, owner) in self.store.listing().items() if self.visitor.may_see(owner, id)
        }

    def experiment(self, id: str) -> Experiment:
        experiment = self.store.get(id)
        if not self.visitor.may_see(experiment.owner, id):
            raise InputError("There is no such experiment. It may have been deleted.")
        return experiment

    def trial(self, id: int) -> StoredTrial:
        stored = self.store.trials.get(id)
        self.experiment(stored.experiment_id)
        return stored

    def start(self, plan: Plan, suite: Suite, name: str | None = None) -> Experiment:
        if self.rules:
            # Only the host's prices may meter the host's key.
            plan = plan.model_copy(update={"prices": {}})
        access, terms = self._admit(plan, suite)
        if name is None and self.visitor.owner:
            name = self.store.unused_name(shown_name(self.visitor.owner))
        experiment = create_experiment(self.store, plan, suite, access, name, self.visitor.owner)
        self.worker.send("run", access, id=experiment.id, **terms)
        return experiment

    def run_again(self, id: str) -> Experiment:
        """The same settings on the same stored suite, as a new experiment."""
        experiment = self.experiment(id)
        return self.start(runnable(experiment), self.store.suite(experiment, documents=True, whole=True))

    def resume(self, id: str, *, retry_errors: bool = False, max_cost_usd: float | None = None) -> None:
        experiment = self._own(id)
        access, terms = self._admit(runnable(experiment), self.store.suite(experiment))
        prepare_resume(self.store, experiment, access, max_cost_usd)
        self.worker.send("run", access, id=id, retry_errors=retry_errors, **terms)

    def rescore(self, id: str, changes: Rescoring) -> None:
        experiment = self._own(id)
        if self.rules:
            raise InputError("In a workshop, only the host can score again.")
        changes.check(self.store, experiment, self.access())
        self.worker.send("rescore", self.access(), id=id, **asdict(changes))

    def overrule(self, trial_id: int, right: bool) -> None:
        stored = self.trial(trial_id)
        self._own(stored.experiment_id)
        if stored.trial.status != "ok":
            raise InputError("This trial gave no answer, so there is nothing to label.")
        label = Score(float(right), f"Marked {'right' if right else 'wrong'} by a person.", PERSON)
        self.store.trials.add_scores(trial_id, {"answer": label})

    def stop(self, id: str) -> None:
        self.store.request_stop(self._own(id).id)

    def rename(self, id: str, name: str) -> None:
        self.store.rename(self._own(id).id, name)

    def delete(self, id: str) -> None:
        self.store.delete(self._own(id).id)

    def _own(self, id: str) -> Experiment:
        if not self.visitor.may_change(experiment := self.experiment(id)):
            raise InputError("That experiment is someone else's.")
        return experiment

    def _admit(self, plan: Plan, suite: Suite) -> tuple[Access, dict[str, Any]]:
        if not self.rules:
            return self.access(), {}
        self.rules.check(plan, suite, count_trials(plan, suite))
        # Endpoints take experiments in turn, so one each is what makes the queue fair between people.
        mine = [id for id, (_, owner) in self.store.listing().items() if owner == self.visitor.owner]
        if any(self.store.get(id).running for id in mine):
            raise InputError("You have a run going already. Stop it, or wait for it.")
        access, loan = self.rules.pay_for(plan, self.visitor, self.typed_keys, find_access())
        if loan and (refusal := loan.charge(self.store, 0.0)):
            raise InputError(refusal)
        return access, {"loan": loan and asdict(loan)}
