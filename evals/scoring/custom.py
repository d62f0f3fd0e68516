"""A user's own scorer: a plain function that takes, by name, whichever facts it wants."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bakeoff.agents.processes import functions
from bakeoff.agents.processes.describing import Description
from bakeoff.agents.processes.pool import Pool, Seat
from bakeoff.agents.processes.program import Program
from bakeoff.agents.runtime.clock import Clock, within
from bakeoff.agents.runtime.errors import InputError, TrialEnded
from bakeoff.agents.runtime.refs import ScorerRef
from bakeoff.agents.runtime.values import Message, ToolCall, as_text
from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.text import is_name
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.scoring.evidence import context_of
from bakeoff.evals.scoring.judge import JudgedScorer, ask_judge, what_was_asked
from bakeoff.evals.scoring.scorer import Scorer

_FACTS: dict[str, Callable[[Case, Trial], Any]] = {
    "question": lambda case, trial: case.question,
    "references": lambda case, trial: list(case.answers),
    "tags": lambda case, trial: list(case.tags),
    "answer": lambda case, trial: trial.answer,
    "trajectory": lambda case, trial: list(trial.trajectory),
    "documents": lambda case, trial: context_of(trial),
    "history": lambda case, trial: list(case.history),
    "metadata": lambda case, trial: dict(case.metadata if trial.metadata is None else trial.metadata),
    "output": lambda case, trial: deepcopy(trial.output),
    "inputs": lambda case, trial: deepcopy(case.inputs),
    "messages": lambda case, trial: list(map(_as_openai, trial.messages or _rebuilt(case, trial))),
    "calls": lambda case, trial: [
        {name: deepcopy(getattr(call, name)) for name in ("name", "arguments", "result", "error", "turn")}
        for call in trial.calls
    ],
}
_OFFERED = (*_FACTS, "judge")
# With a default, any other name may be a setting of the scorer's own, as in `calls=3`.
_ALWAYS_GIVEN = ("question", "references", "tags", "answer", "trajectory", "documents")
MAX_SCORES = 20
LONGEST_NAME = 60


@dataclass(frozen=True)
class ScoreSet(Score):
    """The scores in a dict that a user's function returned. It has no value of its own."""

    named: Mapping[str, Score] = field(default_factory=dict)


def function_of(label: str) -> str:
    """The name of the user's function that gave a score with this label, or ""."""
    return label.split("/")[1] if label.startswith("custom/") else ""


@dataclass(frozen=True)
class CustomScorer(Scorer):
    name: str = field()
    # It changes with the user's code, as a bundled scorer's version does.
    code: str | None
    wanted: tuple[str, ...]
    deadline_s: float
    # No process starts until a trial is scored. Whoever scores must close it.
    pool: Pool

    @staticmethod
    def description(reference: ScorerRef, folder: Path, deadline_s: float) -> Description[Any]:
        return Description(Program.find(reference, folder), deadline_s, functions.parameters)

    @classmethod
    def load(cls, reference: ScorerRef, folder: Path, deadline_s: float) -> "CustomScorer":
        parameters = cls.description(reference, folder, deadline_s).get()
        if parameters is None:
            raise InputError(f"{reference} is not a function.")
        for name, required, _ in parameters:
            if required and name not in _OFFERED:
                raise InputError(f"{reference} takes '{name}'. A scorer may take: {', '.join(_OFFERED)}.")
        wanted = tuple(name for name, required, _ in parameters if required or name in _ALWAYS_GIVEN)
        program = Program.find(reference, folder)
        return cls(
            reference.name, program.version(), wanted, deadline_s, Pool(program, "The scorer", deadline_s)
        )

    @property
    def label(self) -> str:
        return f"custom/{self.name}/{self.code or 'unknown'}"

    async def score(self, case: Case, trial: Trial, judge: Callable[..., Any] | None = None) -> Score:
        """Call the user's function. If it breaks or hangs, the score is missing, and the reason says why."""
        facts = {name: _FACTS[name](case, trial) for name in self.wanted if name in _FACTS}

        async def call(seat: Seat) -> Score:
            scoring = seat.run({"judge": judge} if judge else {}, functions.score, facts, bool(judge))
            try:
                return self._read(await within(self.deadline_s, Clock(), scoring, "The scorer"))
            except (TrialEnded, InputError) as error:
                return self.scored(None, str(error))

        return await self.pool.run(call)

    def scored(
        self, value: float | None, reason: str, parts: Iterable[tuple[str, bool | None]] = ()
    ) -> Score:
        return super().scored(value, self.pool.program.clean(reason), parts)

    def _read(self, result: Any) -> Score:
        if not isinstance(result, dict):
            return self._read_one(result)
        if not 0 < len(result) <= MAX_SCORES:
            return self.scored(None, f"A dict must have from 1 to {MAX_SCORES} scores, not {len(result):,}.")
        if not all(isinstance(name, str) and is_name(name, LONGEST_NAME) for name in result):
            return self.scored(None, f"A score's name must be one line of up to {LONGEST_NAME} characters.")
        return ScoreSet(None, "", self.label, named={name: self._read_one(it) for name, it in result.items()})

    def _read_one(self, result: Any) -> Score:
        value, reason = result if isinstance(result, tuple) and len(result) == 2 else (result, "")
        if value is not None and not (isinstance(value, int | float) and 0 <= value <= 1):
            return self.scored(None, f"A score must be True, False, None or from 0 to 1, not {value!r}.")
        return self.scored(value, reason)


@dataclass(frozen=True)
class JudgedCustomScorer(JudgedScorer):
    """A user's own scorer that puts questions to the judge."""

    name: str = field()
    own: CustomScorer

    @property
    def label(self) -> str:
        return f"{self.own.label}+{super().label}"

    async def score(self, case: Case, trial: Trial) -> Score:
        failures: list[Score] = []

        async def ask(criterion: str, material: dict[str, str]) -> tuple[bool, str]:
            shown = what_was_asked(case, trial) | {"answer": trial.answer} | material
            verdict = await ask_judge(self.judge, criterion, shown)
            if verdict.value is None:
                failures.append(verdict)
                raise TrialEnded(verdict.reason)
            return bool(verdict.value), verdict.reason

        score = await self.own.score(case, trial, ask)
        # Even if the function caught the failure: it must not become a 0.
        return replace(failures[0] if failures else score, scorer=self.label)


def _rebuilt(case: Case, trial: Trial) -> Iterator[Message]:
    """Rebuild the conversation of a trial that was stored without one, as by an earlier release."""
    yield from (Message(role, text) for role, text in case.history)
    yield Message("user", case.question)
    for call in trial.calls:
        id = f"call_{call.id}"
        yield Message("assistant", "", (ToolCall(id, call.name, call.arguments or call.input),))
        yield Message("tool", call.error or as_text(call.result), call_id=id)
    yield Message("assistant", trial.answer)


def _as_openai(message: Message) -> dict[str, Any]:
    calls = [
        {"id": it.id, "type": "function", "function": {"name": it.name, "arguments": as_text(it.arguments)}}
        for it in message.calls
    ]
    further = {"tool_calls": calls, "tool_call_id": message.call_id}
    return {"role": message.role, "content": message.text} | {key: it for key, it in further.items() if it}
