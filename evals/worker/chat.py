"""A page's side of a Playground conversation. It keeps the transcript, so that it can outlive the worker."""

from dataclasses import dataclass, field
from uuid import uuid4

from bakeoff.agents.models.access import Access
from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.kinds import find_kind
from bakeoff.evals.playground.transcript import LOST, MAX_TURNS, Setup, Turn, history_after
from bakeoff.evals.records.suite import Case
from bakeoff.evals.suites.loading import load_suite
from bakeoff.evals.suites.saved import add_case, saved_names
from bakeoff.evals.worker.client import Worker, status_of


@dataclass
class Chat:
    worker: Worker
    setup: Setup
    id: str = field(default_factory=lambda: uuid4().hex)
    # For each question, each pair's turn.
    rounds: list[list[Turn]] = field(default_factory=list)

    _job: str = ""

    @property
    def busy(self) -> bool:
        return bool(self.rounds) and any(turn.doing for turn in self.rounds[-1])

    def ask(self, access: Access, question: str, *, pausing: bool = False) -> None:
        if len(self.rounds) >= MAX_TURNS:
            raise InputError(f"A conversation holds up to {MAX_TURNS} turns. Start a new one.")
        earlier = list(map(history_after, self.rounds[-1])) if self.rounds else [()] * len(self.setup.pairs)
        setup = self.setup.model_dump(mode="json")
        self._job = self.worker.send(
            "ask", access, id=self.id, setup=setup, earlier=earlier, question=question, pausing=pausing
        )
        self.rounds.append([Turn(case=Case(id="", question=question, history=each)) for each in earlier])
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

    def decide(self, pair: int, call: str, arguments: str | None) -> None:
        self.worker.send("decide", Access(), id=self.id, pair=pair, call=call, arguments=arguments)

    def save(self, turn: Turn, answer: str, suite_name: str) -> Case:
        if not answer.strip():
            raise InputError("Type the right answer first.")
        like = load_suite(self.setup.plan.suite)
        target = load_suite(suite_name) if suite_name in saved_names() else like
        if not find_kind(target.kind).covers(target, like):
            raise InputError(
                f"{suite_name} has other documents or data than {like.name}, so the case could not be "
                "answered there. Type a new name."
            )
        return add_case(suite_name, turn.case.model_copy(update={"answers": (answer.strip(),)}), like)

    def stop(self) -> None:
        self.worker.send("stop", Access(), id=self._job)

    def close(self) -> None:
        self.worker.send("stop", Access(), id=self.id)
