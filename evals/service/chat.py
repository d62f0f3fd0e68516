"""A page's side of a Playground conversation. It keeps the transcript, so that it can outlive the worker."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

from pydantic_core import to_jsonable_python

from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.evals.datasets.questions.fields import BAR
from bakeoff.evals.exchange.transcript import LOST, MAX_TURNS, Setup, Turn, history_after
from bakeoff.evals.records.locations import named_suites
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.service.worker.client import Worker, status_of
from bakeoff.evals.service.worker.commands import Commands
from bakeoff.evals.storage.choices import Choices
from bakeoff.evals.suites.loading import current_suite, load_suite
from bakeoff.evals.suites.saved import put_case, saved_names
from bakeoff.evals.tasks import find_task_type


@dataclass
class Chat:
    worker: Worker
    setup: Setup
    id: str = field(default_factory=lambda: uuid4().hex)
    # For each question, each pair's turn.
    rounds: list[list[Turn]] = field(default_factory=list)

    # Where the transcript is kept, so that it outlasts a reload.
    choices: Choices | None = None
    _job: str = ""
    # The suite's documents, data and tools as they were at the last question.
    _material: str = ""

    @classmethod
    def kept_in(cls, choices: Choices, worker: Worker) -> "Chat | None":
        try:
            id, setup, rounds, job, material = choices.get("chat", ())
            turns = [list(map(Turn.model_validate, each)) for each in rounds]
            return cls(worker, Setup.model_validate(setup), id, turns, choices, job, material)
        except ValueError:
            # There is none, or another version wrote it.
            return None

    @property
    def busy(self) -> bool:
        return bool(self.rounds) and any(turn.doing for turn in self.rounds[-1])

    def suite(self) -> Suite:
        """Its suite as it is now. One that has been renamed is known by its documents, data and tools."""
        name = self.setup.plan.suite
        if name not in named_suites() and not Path(name).expanduser().exists():
            for other in saved_names():
                with suppress(InputError):
                    if _material_of(current_suite(other)) == self._material:
                        plan = self.setup.plan.model_copy(update={"suite": other})
                        self.setup = self.setup.model_copy(update={"plan": plan})
                        self._keep()
                        break
        return current_suite(self.setup.plan.suite)

    def ask(self, credentials: Credentials, question: str, *, pausing: bool = False) -> None:
        if self.busy:
            raise InputError("The last question is still being answered. Wait for it, or stop it.")
        if len(self.rounds) >= MAX_TURNS:
            raise InputError(f"A conversation holds up to {MAX_TURNS} turns. Start a new one.")
        # A question that a pair did not answer is left out, with any change that it made.
        earlier = [
            next((turns[pair] for turns in reversed(self.rounds) if turns[pair].answered), None)
            for pair in range(len(self.setup.pairs))
        ]
        material = _material_of(self.suite())
        if self._material not in ("", material):
            # The worker's session holds the old documents. The next one is given the transcript.
            self.worker.send(Commands.stop, self.id)
        self._material = material
        self._job = self.worker.send(
            Commands.ask, credentials, self.id, self.setup, earlier, question, pausing
        )
        self.rounds.append(
            [Turn(case=Case(id="", question=question, history=history_after(each))) for each in earlier]
        )
        self._keep()
        self.refresh()

    def refresh(self) -> None:
        status = status_of(self.worker, self._job)
        if status.result:
            self.rounds[-1] = list(map(Turn.model_validate, status.result))
        for turn in self.rounds[-1]:
            if turn.doing and status.finished:
                turn.doing = ""
                turn.waiting = []
                turn.error = status.error if status.result else LOST
        if not self.busy:
            self._keep()

    def decide(self, pair: int, call: str, arguments: str | None) -> None:
        self.worker.send(Commands.decide, self.id, pair, call, arguments)

    def can_save(self) -> bool:
        """Whether a question and its answer make a case of this suite. If the suite is gone, `save` says so."""
        with suppress(InputError):
            suite = self.suite()
            return find_task_type(suite.kind).fits_a_table(suite)
        return True

    def save(self, turn: Turn, answer: str, suite_name: str) -> tuple[Case, bool]:
        """Save a turn as a case. Returns it, and whether it replaced one with the same question."""
        if not (answers := tuple(filter(None, map(str.strip, BAR.split(answer))))):
            raise InputError("Type the right answer first.")
        like = self.suite()
        target = load_suite(suite_name) if suite_name in saved_names() else like
        if not find_task_type(target.kind).covers(target, like):
            raise InputError(
                f"{suite_name} has other documents or data than {like.name}, so the case could not be "
                "answered there. Type a new name."
            )
        return put_case(suite_name, turn.case.model_copy(update={"answers": answers}), like)

    def stop(self) -> None:
        self.worker.send(Commands.stop, self._job)

    def close(self) -> None:
        self.worker.send(Commands.stop, self.id)
        if self.choices:
            self.choices.forget("chat")

    def _keep(self) -> None:
        if self.choices:
            self.choices.put(
                "chat", to_jsonable_python([self.id, self.setup, self.rounds, self._job, self._material])
            )


def _material_of(suite: Suite) -> str:
    return fingerprint(suite.model_dump(mode="json", exclude={"name", "cases", "warnings"}))
