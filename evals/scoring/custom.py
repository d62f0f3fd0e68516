"""A user's own scorer: a plain function that takes, by name, whichever facts it wants."""

from collections.abc import Callable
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
from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.scoring.evidence import context_of
from bakeoff.evals.scoring.scorer import Scorer

_FACTS: dict[str, Callable[[Case, Trial], Any]] = {
    "question": lambda case, trial: case.question,
    "references": lambda case, trial: list(case.answers),
    "tags": lambda case, trial: list(case.tags),
    "answer": lambda case, trial: trial.answer,
    "trajectory": lambda case, trial: list(trial.trajectory),
    "documents": lambda case, trial: context_of(trial),
    "history": lambda case, trial: list(case.history),
    "metadata": lambda case, trial: dict(case.metadata),
}
_OFFERED = (*_FACTS, "judge")
# A scorer written before these were offered may have a parameter of that name, with a default of its own.
_ONLY_IF_REQUIRED = ("history", "metadata", "judge")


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
        wanted = tuple(
            name
            for name, required, _ in parameters
            if name in _OFFERED and (required or name not in _ONLY_IF_REQUIRED)
        )
        program = Program.find(reference, folder)
        return cls(
            reference.name, program.version(), wanted, deadline_s, Pool(program, "The scorer", deadline_s)
        )

    @property
    def label(self) -> str:
        return f"custom/{self.name}/{self.code or 'unknown'}"

    async def score(self, case: Case, trial: Trial, judge: Callable[..., Any] | None = None) -> Score:
        """A scorer that breaks or hangs leaves its score missing, with the user's traceback as the reason."""
        facts = {name: _FACTS[name](case, trial) for name in self.wanted if name in _FACTS}

        async def call(seat: Seat) -> Score:
            scoring = seat.run({"judge": judge} if judge else {}, functions.score, facts, bool(judge))
            try:
                return self._read(await within(self.deadline_s, Clock(), scoring, "The scorer"))
            except (TrialEnded, InputError) as error:
                return self.scored(None, str(error))

        score = await self.pool.run(call)
        return replace(score, reason=self.pool.program.clean(score.reason))

    def _read(self, result: Any) -> Score:
        value, reason = result if isinstance(result, tuple) and len(result) == 2 else (result, "")
        if value is not None and not (isinstance(value, int | float) and 0 <= value <= 1):
            return self.scored(None, f"A score must be True, False, None or from 0 to 1, not {value!r}.")
        return self.scored(value, reason)
