"""Which experiments a visitor may see or change, and their results."""

import io
from collections.abc import Callable
from pathlib import Path

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.exchange import export
from bakeoff.evals.exchange.logs.failures import save_failures
from bakeoff.evals.exchange.logs.reading import Importing, import_file
from bakeoff.evals.exchange.logs.storing import Imported
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.terms import Terms
from bakeoff.evals.records.trial import StoredTrial
from bakeoff.evals.service.visit import Visit
from bakeoff.evals.workshop.board import Pool, pool
from bakeoff.evals.workshop.sharing import Sharing


class Experiments(Visit):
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
        return self.room is not None and Sharing(self.room, self._store.home).is_public(experiment)

    def share(self, id: str, public: bool) -> None:
        self._host_only("share an experiment")
        if self.room:
            Sharing(self.room, self._store.home).share(self.experiment(id).id, public)

    def board(self, read: Callable[[Experiment], Results]) -> list[Pool]:
        """The same for everyone, since it goes on the projector."""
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

    def trial(self, id: int) -> StoredTrial:
        stored = self._store.trials.get(id)
        self.experiment(stored.experiment_id)
        return stored

    def rename(self, id: str, name: str) -> None:
        self._store.rename(self._own(id).id, name)

    def delete(self, id: str) -> None:
        self._store.delete(self._own(id).id)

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
