"""Start, resume, extend and stop runs, and say who pays for them."""

from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.jobs import extending
from bakeoff.evals.jobs.estimate import Estimate, estimate
from bakeoff.evals.jobs.experiments import completed, create_experiment, prepare_resume, runnable
from bakeoff.evals.jobs.extending import Extended, Extension, Questions
from bakeoff.evals.jobs.settling import Settling, settling
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.plan import MAX_TRIALS, Plan
from bakeoff.evals.records.settings import find_credentials
from bakeoff.evals.records.suite import Suite
from bakeoff.evals.service.experiments import Experiments
from bakeoff.evals.service.worker.improver import Improver
from bakeoff.evals.storage.loans import Loan
from bakeoff.evals.suites.loading import load_suite
from bakeoff.evals.workshop.room import MAX_TRIALS as ATTENDEE_TRIALS
from bakeoff.evals.workshop.room import shown_name
from bakeoff.evals.workshop.sharing import Sharing


class Runs(Experiments):
    def estimate(self, plan: Plan, suite: Suite) -> Estimate | None:
        """Raises InputError for a plan that the room would refuse."""
        if self._rules:
            plan = self._rules.capped(plan)
            self._rules.check(plan, suite)
        return estimate(self._store, completed(plan), suite)

    def start(self, plan: Plan, suite: Suite, name: str | None = None) -> Experiment:
        if self._rules:
            # Only the host's prices may meter the host's key.
            plan = self._rules.capped(plan).model_copy(update={"prices": {}})
        credentials, terms = self._admit(plan, suite)
        if name is None and self.visitor.owner:
            name = self._store.unused_name(shown_name(self.visitor.owner))
        experiment = create_experiment(self._store, plan, suite, credentials, name, self.visitor.owner)
        if self._rules:
            Sharing(self._rules, self._store.home).note_offered(suite.hash)
        self._worker.send("run", credentials, id=experiment.id, **terms)
        return experiment

    def run_again(self, id: str) -> Experiment:
        """The same settings on the same stored suite, as a new experiment."""
        experiment = self.experiment(id)
        return self.start(runnable(experiment), self._store.suite(experiment, documents=True, whole=True))

    def resume(self, id: str, *, retry_errors: bool = False, max_cost_usd: float | None = None) -> None:
        experiment = self._own(id)
        credentials, terms = self._admit(runnable(experiment), self._store.suite(experiment))
        prepare_resume(self._store, experiment, credentials, max_cost_usd)
        self._worker.send("run", credentials, id=id, retry_errors=retry_errors, **terms)

    def stop(self, id: str) -> None:
        self._store.request_stop(self._own(id).id)

    def questions_for(self, id: str) -> Questions:
        """Those that an experiment could be extended to."""
        experiment = self._own(id)
        plan = runnable(experiment)
        current = None
        with suppress(InputError):
            # Only a file that the host names has columns of its own.
            own_columns = plan.columns and not self._rules
            current = load_suite(plan.suite, plan.columns) if own_columns else self.suite(plan.suite)
        return extending.questions_for(self._store, experiment, current)

    def settling(self, results: Results, questions: Questions, margin: float) -> Settling:
        most = ATTENDEE_TRIALS if self._rules else MAX_TRIALS
        return settling(results, questions, margin, most)

    def preview_extension(self, results: Results, asked: Extension) -> tuple[Extended, Estimate | None]:
        """Raises InputError for one that the room would refuse."""
        new = self._extended(results, asked)
        return new, estimate(self._store, completed(new.plan), new.suite, new.trials)

    def extend(self, id: str, asked: Extension) -> None:
        results = self.results(self._own(id))
        new = self._extended(results, asked)
        credentials, terms = self._admit(new.plan, new.suite)
        extending.extend(self._store, extending.with_own_columns(results, new), credentials)
        if self._rules and new.suite.hash != results.experiment.suite_hash:
            Sharing(self._rules, self._store.home).note_offered(new.suite.hash)
        self._worker.send("run", credentials, id=id, **terms)

    def _extended(self, results: Results, asked: Extension) -> Extended:
        if asked.prices:
            self._host_only("set prices")
        new = extending.extended(results, self.questions_for(results.experiment.id), asked)
        if self._rules:
            new = replace(new, plan=self._rules.capped(new.plan))
            self._rules.check(new.plan, new.suite)
        return new

    def improver(self, id: str) -> Improver:
        self._host_only("improve a prompt")
        return Improver(self._store, self._worker, self.credentials(), self.choices, self.experiment(id))

    def borrowed(self) -> dict[str, float]:
        """What each person has spent on the host's keys, by owner."""
        self._host_only("see what others have spent")
        return self._store.spending.by_borrower()

    def allowance(self) -> float:
        """What an attendee may still spend on the host's keys."""
        assert self.room
        return Loan(self.visitor.owner, self.room.each_usd, self.room.all_usd).left_usd(self._store)

    def _admit(self, plan: Plan, suite: Suite) -> tuple[Credentials, dict[str, Any]]:
        if not self._rules:
            return self.credentials(), {}
        self._rules.check(plan, suite)
        # Endpoints take experiments in turn, so one each is what makes the queue fair between people.
        if self.running():
            raise InputError("You have a run going already. Stop it, or wait for it.")
        credentials, loan = self._rules.pay_for(plan, self.visitor, self.typed_keys, find_credentials())
        if loan and (refusal := loan.refusal(self._store)):
            raise InputError(refusal)
        return credentials, {"loan": loan and asdict(loan)}
