"""Everything that a person can ask for from a page, with a room's rules applied when there is one."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.models.embedded import DEFAULT_MODEL
from bakeoff.agents.models.providers import check_settings, settings_for
from bakeoff.agents.models.spec import AUTOMATIC, CallSettings, ModelRef
from bakeoff.agents.runtime.errors import InputError, ProviderError
from bakeoff.evals.analysis.calibration import Agreement, agreement_with_people
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.analysis.sampling import ReviewerView, Sample, login_name
from bakeoff.evals.analysis.side_by_side import SideBySide, Tally, tally
from bakeoff.evals.exchange import export
from bakeoff.evals.exchange.archive import read_archive, write_archive
from bakeoff.evals.exchange.logs.failures import save_failures
from bakeoff.evals.exchange.logs.reading import Importing, Preview, import_file, preview_file
from bakeoff.evals.exchange.logs.storing import Imported
from bakeoff.evals.exchange.transcript import Setup
from bakeoff.evals.jobs.experiments import completed, runnable
from bakeoff.evals.jobs.job import JobStatus
from bakeoff.evals.jobs.preflight import Finding, survey
from bakeoff.evals.jobs.preparing.drafting import draft_questions
from bakeoff.evals.jobs.preparing.retrievers import measure_retrievers
from bakeoff.evals.jobs.rescoring import Rescoring
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.locations import named_suites
from bakeoff.evals.records.plan import MAX_TRIALS, Plan
from bakeoff.evals.records.provenance import Terms
from bakeoff.evals.records.rubric import Rubric
from bakeoff.evals.records.settings import find_credentials, read_settings, remove_endpoint, save_endpoint
from bakeoff.evals.records.suite import Suite
from bakeoff.evals.records.trial import PERSON, Score, StoredTrial
from bakeoff.evals.service import extending, runs
from bakeoff.evals.service.chat import Chat
from bakeoff.evals.service.estimate import Estimate, estimate
from bakeoff.evals.service.extending import Extended, Extension, Questions
from bakeoff.evals.service.improver import Improver
from bakeoff.evals.service.rubrics import count_to_score, remove_rubric
from bakeoff.evals.service.settling import Settling, settling
from bakeoff.evals.service.worker.client import Worker, status_of
from bakeoff.evals.service.worker.commands import Commands
from bakeoff.evals.service.worker.requests import JobRequest, JudgeSideBySide, Standalone, TryRubric
from bakeoff.evals.storage.choices import Choices
from bakeoff.evals.storage.human_labels import HumanLabels
from bakeoff.evals.storage.sample import add_sample
from bakeoff.evals.storage.spending import Allowance
from bakeoff.evals.storage.store import Store
from bakeoff.evals.suites.loading import current_suite, load_suite
from bakeoff.evals.suites.managing import SavedSuite
from bakeoff.evals.tasks import find_task_type
from bakeoff.evals.workshop.board import Pool, pool
from bakeoff.evals.workshop.room import ATTENDEE, Rights, Room, Visitor, display_name, keyed
from bakeoff.evals.workshop.room import MAX_TRIALS as ATTENDEE_TRIALS
from bakeoff.evals.workshop.sharing import Sharing

# How each provider is, and the models that can be chosen.
ModelsOnOffer = tuple[list[Finding], list[str]]
ASK_THE_HOST = (
    "This run uses the host's key. If that key is the trouble, tell the host, or type one of your own."
)


@dataclass(frozen=True)
class Workspace:
    """One visitor's way to the store and the worker."""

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
    def _sharing(self) -> Sharing:
        assert self.room
        return Sharing(self.room, self._store.home)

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
        if self._rules:
            return self._rules.own_credentials(self.typed_keys, find_credentials())
        return find_credentials(self.typed_keys)

    def suite_names(self) -> list[str]:
        return self._rules.suite_names() if self._rules else list(named_suites())

    def suite(self, name: str) -> Suite:
        if self._rules and (refusal := self._rules.refusal(name)):
            raise InputError(f"In a workshop, attendees cannot {refusal}.")
        return current_suite(name)

    def _host_only(self, act: str) -> None:
        if self._rules:
            raise InputError(f"In a workshop, only the host can {act}.")

    # Experiments and their results

    def names(self) -> dict[str, str]:
        """The experiments that this visitor may see, by id, newest first."""
        return {each.id: each.name for each in self.experiments()}

    def experiment(self, id: str) -> Experiment:
        experiment = self._store.get(id)
        if not self._may_see(experiment):
            raise InputError("There is no such experiment. It may have been deleted.")
        return experiment

    def experiments(self) -> list[Experiment]:
        return list(filter(self._may_see, self._store.all()))

    def first_experiment(self) -> str | None:
        """The id to open when none is asked for. Nobody lands on another person's run while there is a choice."""
        seen = self.experiments()
        own = [each for each in seen if each.owner == self.visitor.owner]
        nobodys = [each for each in seen if not each.owner]
        return next((each.id for each in (*own, *nobodys, *seen)), None)

    def running(self) -> list[Experiment]:
        """This visitor's own runs that are under way."""
        owners = {self.visitor.owner} if self._rules else {self.visitor.owner, ""}
        return [each for each in self._store.all() if each.running and each.owner in owners]

    def is_public(self, experiment: Experiment) -> bool:
        """Whether everyone in the workshop can read it."""
        return self.room is not None and self._sharing.is_public(experiment)

    def share(self, id: str, public: bool) -> None:
        self._host_only("share an experiment")
        if self.room:
            self._sharing.share(self.experiment(id).id, public)

    def board(self, read: Callable[[Experiment], Results]) -> list[Pool]:
        """Pool the room's public runs. The board is the same for everyone, since it goes on the projector."""
        public = [each for each in self._store.all() if each.owner and self.is_public(each)]
        return pool(self._store, map(read, public))

    def results(self, experiment: Experiment) -> Results:
        return Results(self._store, experiment)

    def terms(self, experiment: Experiment) -> Terms:
        """What this visitor's verdict goes by: the experiment's terms, or those tried on someone else's."""
        own = None if self.visitor.may_change(experiment) else self.choices.get(f"terms-{experiment.id}")
        return experiment.provenance.terms if own is None else Terms(**own)

    def set_terms(self, id: str, terms: Terms) -> None:
        if not self.visitor.may_change(self.experiment(id)):
            self.choices.put(f"terms-{id}", terms.model_dump())
            return
        with self._store.database.write():
            self._store.update(id, provenance=self._store.get(id).provenance.changed(terms=terms))

    def score_names(self, id: str) -> list[str]:
        return self._store.trials.score_names(self.experiment(id).id)

    def csv(self, id: str, table: str) -> bytes:
        out = io.StringIO()
        export.export(self._store, self.experiment(id), table, out)
        return out.getvalue().encode(export.ENCODING)

    def archive(self, id: str) -> bytes:
        self._host_only("export a whole experiment")
        out = io.BytesIO()
        write_archive(self._store, self.experiment(id).id, out)
        return out.getvalue()

    def import_archive(self, path: Path, name: str) -> Experiment:
        self._host_only("import a file")
        return read_archive(self._store, path, name)

    def trial(self, id: int) -> StoredTrial:
        stored = self._store.trials.get(id)
        self.experiment(stored.experiment_id)
        return stored

    def rename(self, id: str, name: str) -> None:
        self._store.rename(self._own(id).id, name)

    def delete(self, id: str) -> None:
        self._store.delete(self._own(id).id)

    def preview_file(self, path: Path, asked: Importing) -> Preview:
        self._host_only("import a file")
        return preview_file(self._store, path, asked)

    def import_file(self, path: Path, asked: Importing) -> Imported:
        self._host_only("import a file")
        return import_file(self._store, path, asked)

    def save_failures(self, id: str, suite: str, score: str | None, under: float) -> str:
        self._host_only("change a suite")
        return save_failures(self._store, self.experiment(id), suite, score, under)

    def send_traces(self, id: str, endpoint: str) -> int:
        from bakeoff.evals.exchange.otlp import send_traces

        self._host_only("send traces")
        return send_traces(self._store, self.experiment(id), endpoint)

    def _may_see(self, experiment: Experiment) -> bool:
        return self.visitor.may_change(experiment) or self.is_public(experiment)

    def _own(self, id: str) -> Experiment:
        experiment = self.experiment(id)
        if not self.visitor.may_change(experiment):
            raise InputError("That experiment is someone else's.")
        return experiment

    # Starting, resuming and extending runs

    def preview(self, plan: Plan, suite: Suite) -> runs.Preview:
        """The estimate and warnings for a plan. Raises InputError if the room would refuse it."""
        if self._rules:
            plan = self._rules.capped(plan)
            self._rules.check(plan, suite)
        return runs.preview(self._store, plan, suite)

    def start(self, plan: Plan, suite: Suite, name: str | None = None) -> Experiment:
        if self._rules:
            # Only the host's prices may meter the host's key.
            plan = self._rules.capped(plan).model_copy(update={"prices": {}})
        credentials, allowance = self._admit(plan, suite)
        if name is None and self.visitor.owner:
            name = self._store.unused_name(display_name(self.visitor.owner))
        with _whose_key(allowance):
            request = runs.start(self._store, plan, suite, credentials, name, self.visitor.owner, allowance)
        if self._rules:
            self._sharing.note_offered(suite.hash)
        self._begin(request)
        return self._store.get(request.experiment_id)

    def run_again(self, id: str) -> Experiment:
        """Start a new experiment with the same settings, on the same stored suite."""
        experiment = self.experiment(id)
        return self.start(runnable(experiment), self._store.suite(experiment, documents=True, whole=True))

    def resume(self, id: str, *, retry_errors: bool = False, max_cost_usd: float | None = None) -> None:
        experiment = self._own(id)
        credentials, allowance = self._admit(runnable(experiment), self._store.suite(experiment))
        with _whose_key(allowance):
            request = runs.resume(
                self._store,
                experiment,
                credentials,
                retry_errors=retry_errors,
                max_cost_usd=max_cost_usd,
                allowance=allowance,
            )
        self._begin(request)

    def stop(self, id: str) -> None:
        self._store.request_stop(self._own(id).id)

    def questions_for(self, id: str) -> Questions:
        """The questions that an experiment could be extended to."""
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
        """What an extension would run and cost. Raises InputError if the room would refuse it."""
        new = self._extended(results, asked)
        return new, estimate(self._store, completed(new.plan), new.suite, new.trials)

    def extend(self, id: str, asked: Extension) -> None:
        results = self.results(self._own(id))
        new = self._extended(results, asked)
        credentials, allowance = self._admit(new.plan, new.suite)
        with _whose_key(allowance):
            request = runs.extend(
                self._store, extending.with_own_columns(results, new), credentials, allowance
            )
        if self._rules and new.suite.hash != results.experiment.suite_hash:
            self._sharing.note_offered(new.suite.hash)
        self._begin(request)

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
        return Allowance(self.visitor.owner, self.room.each_usd, self.room.all_usd).left_usd(
            self._store.spending
        )

    def borrows_for(self, experiment: Experiment) -> bool:
        """Whether this visitor would resume it on the host's key."""
        if not (self._rules and experiment.plan and self.visitor.may_change(experiment)):
            return False
        with suppress(InputError):
            return bool(
                self._rules.pay_for(experiment.plan, self.visitor, self.typed_keys, find_credentials())[1]
            )
        return False

    def room_is_the_limit(self) -> bool:
        """Whether the room has less left than this attendee's own share."""
        assert self.room
        spent = self._store.spending.borrowed(self.visitor.owner).spent_usd
        return self.allowance() < self.room.each_usd - spent

    def _admit(self, plan: Plan, suite: Suite) -> tuple[Credentials, Allowance | None]:
        """Apply the room's rules to a run. Returns the keys that it may use, and the allowance if any is the host's."""
        if not self._rules:
            return self.credentials(), None
        self._rules.check(plan, suite)
        # Endpoints take experiments in turn, so one each is what makes the queue fair between people.
        if self.running():
            raise InputError("You have a run going already. Stop it, or wait for it.")
        credentials, allowance = self._rules.pay_for(plan, self.visitor, self.typed_keys, find_credentials())
        if allowance and (refusal := allowance.refusal(self._store.spending)):
            raise InputError(refusal)
        return credentials, allowance

    # Scoring again, by a judge or by people

    def rescore(
        self,
        id: str,
        judge: str | None = None,
        scores: Sequence[str] = (),
        *,
        trajectory: Mapping[str, Any] = {},
        rubrics: Mapping[str, Any] = {},
    ) -> None:
        experiment = self._own(id)
        self._host_only("score again")
        changes = Rescoring(judge, scores, dict(trajectory), dict(rubrics))
        self._begin(runs.rescore(self._store, experiment, changes, self.credentials()))

    def scorers(self, id: str) -> dict[str, set[str]]:
        return self._store.trials.scorers(self.experiment(id).id)

    def count_for_rubric(self, id: str, name: str, rubric: Rubric, judge: str) -> int:
        return count_to_score(self._store, self.experiment(id), name, rubric, judge, self.credentials())

    def remove_rubric(self, id: str, name: str) -> None:
        self._host_only("remove a rubric")
        remove_rubric(self._store, self._own(id).id, name)

    def try_rubric(self, id: str, judge: str, rubric: Rubric) -> str:
        """Start scoring a few answers with a rubric, and return the job's id."""
        self._host_only("try a rubric")
        return self._begin(TryRubric(self.credentials(), self._own(id).id, judge, rubric))

    def side_by_side(self, asked: SideBySide) -> Tally:
        self._host_only("judge side by side")
        return tally(self._store, asked)

    def judge_side_by_side(self, asked: SideBySide) -> str:
        """Start judging two cells' answers against each other, and return the job's id."""
        self._host_only("judge side by side")
        return self._begin(JudgeSideBySide(self.credentials(), asked))

    def agreement(self, id: str) -> dict[str, Agreement]:
        return agreement_with_people(self._store, self.experiment(id))

    def overrule(self, trial_id: int, right: bool) -> None:
        """Store a person's label on one trial's answer, in place of its score."""
        stored = self.trial(trial_id)
        self._own(stored.experiment_id)
        if stored.trial.status != "ok":
            raise InputError("This trial gave no answer, so there is nothing to label.")
        label = Score(float(right), f"Marked {'right' if right else 'wrong'} by a person.", PERSON)
        self._store.trials.add_scores(trial_id, {"answer": label})

    def review(self, id: str) -> ReviewerView:
        """The next answer of the random sample for this visitor to label."""
        return Sample(self._store, self._to_label(id)).turn(self._reviewer)

    def is_open_for_labels(self, id: str) -> bool:
        """Whether everyone in the workshop who can read it may label its answers."""
        return self.room is not None and self._sharing.is_open_for_labels(id)

    def open_for_labels(self, id: str, opened: bool) -> None:
        if self.room:
            self._sharing.open_for_labels(self._own(id).id, opened)

    def remove_labels(self, id: str, reviewer: str) -> None:
        self._labels(self._own(id).id).remove_all_by(reviewer)

    def add_label(self, id: str, item: str, label: float | None) -> None:
        self._labels(id).add(item, label, self._reviewer)

    def undo_label(self, id: str, label_id: int) -> None:
        self._labels(id).undo(label_id, self._reviewer)

    def review_skipped(self, id: str) -> None:
        self._labels(id).forget_skips(self._reviewer)

    def _labels(self, id: str) -> HumanLabels:
        return HumanLabels(self._store.database, self._to_label(id).id)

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

    # Models, suites, the playground, and jobs that belong to no experiment

    def first_models(self, offered: Sequence[str]) -> list[str]:
        """The models that the Run page starts with. A paid model is never chosen for the user."""
        if self._rules:
            return list(offered[:1])
        only_embedded = all(ModelRef.stored(name).provider == "embedded" for name in offered)
        return [f"embedded:{DEFAULT_MODEL}"] if only_embedded else []

    def models(self) -> ModelsOnOffer:
        """How the providers are, and the models that this visitor can choose from."""
        if not self._rules:
            return survey(self.credentials())
        findings, listed = survey(self.credentials(), keyed(self.credentials()))
        return findings, list(dict.fromkeys([*self._rules.offered, *self._rules.lent, *listed]))

    def endpoints(self) -> Credentials:
        """The named endpoints without their keys, which is enough to say what settings a provider takes."""
        return Credentials(servers=read_settings().endpoints)

    def checked_model(self, name: str) -> str:
        """A model's name in its standard form. Raises InputError for settings that its provider cannot honour."""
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

    def measure(self, name: str, variants: list[dict[str, Any]]) -> str:
        """Measure a suite's retriever with each set of options. Returns the job's id."""
        self._host_only("measure a retriever")
        suite = self.suite(name)
        for options in variants:
            find_task_type(suite.kind).options(suite, options, "The retrieval settings")
        work = partial(measure_retrievers, suite=name, variants=variants)
        return self._begin(Standalone(self.credentials(), work))

    def draft(self, documents: Mapping[str, str], model: str, count: int, known: Sequence[str]) -> str:
        """Have a model write questions other than the `known` ones. Returns the job's id."""
        self._host_only("draft questions")
        work = partial(draft_questions, documents=documents, model=model, count=count, known=known)
        return self._begin(Standalone(self.credentials(), work))

    def job(self, id: str) -> JobStatus:
        return status_of(self._worker, id)

    def stop_job(self, id: str) -> None:
        self._worker.send(Commands.stop, id)

    def _begin(self, request: JobRequest) -> str:
        return self._worker.send(Commands.start, request)


@contextmanager
def _whose_key(allowance: Allowance | None) -> Iterator[None]:
    """Tell an attendee whom to ask when a service refuses a run on a lent key."""
    try:
        yield
    except ProviderError as error:
        if not allowance:
            raise
        raise ProviderError(f"{error}\n{ASK_THE_HOST}", fatal=True) from None


def start_services() -> tuple[Store, Worker]:
    """Open the store and the worker that all of an app's workspaces share."""
    store = Store()
    add_sample(store)
    return store, Worker()
