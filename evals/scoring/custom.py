"""A user's own scorer: a plain function that takes, by name, whichever facts it wants."""

import asyncio
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, SupportsFloat

from bakeoff.agents.adapters.user_code import load, own_traceback, own_version
from bakeoff.agents.runtime.errors import DeadlinePassed, InputError
from bakeoff.agents.runtime.isolation import isolated_within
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
    function: Callable[..., Any]
    wanted: tuple[str, ...]
    deadline_s: float

    @classmethod
    def load(cls, reference: ScorerRef, folder: Path, deadline_s: float) -> "CustomScorer":
        function = load(reference, folder)
        if not callable(function):
            raise InputError(f"{reference} is not a function.")
        parameters = [
            each
            for each in inspect.signature(function).parameters.values()
            if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        ]
        for parameter in parameters:
            if parameter.name not in _OFFERED and parameter.default is parameter.empty:
                raise InputError(
                    f"{reference} takes '{parameter.name}'. A scorer may take: {', '.join(_OFFERED)}."
                )
        wanted = tuple(
            each.name
            for each in parameters
            if each.name in _OFFERED and (each.default is each.empty or each.name not in _ONLY_IF_REQUIRED)
        )
        return cls(reference.name, own_version(reference, folder), function, wanted, deadline_s)

    @property
    def label(self) -> str:
        return f"custom/{self.name}/{self.code or 'unknown'}"

    async def score(self, case: Case, trial: Trial, **given: Any) -> Score:
        """A scorer that breaks or hangs leaves its score missing, with the user's traceback as the reason."""
        facts = {name: _FACTS[name](case, trial) for name in self.wanted if name in _FACTS} | given
        try:
            return await isolated_within(self.deadline_s, lambda: self._call(facts), "The scorer")
        except DeadlinePassed as error:
            return self.scored(None, str(error))
        except Exception as error:
            return self.scored(None, own_traceback(error))

    async def _call(self, facts: dict[str, Any]) -> Score:
        result = await asyncio.to_thread(self.function, **facts)
        result = await result if inspect.isawaitable(result) else result
        value, reason = result if isinstance(result, tuple) else (result, "")
        if value is not None and not (isinstance(value, SupportsFloat) and 0 <= float(value) <= 1):
            raise ValueError(f"A score must be True, False, None or from 0 to 1, not {value!r}.")
        return self.scored(None if value is None else float(value), str(reason))
