"""Make fresh backends for a run, and work out each case's expected state before any agent starts."""

import json
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, NamedTuple

from bakeoff.agents.models.resources import Resources
from bakeoff.agents.processes.pool import Pool
from bakeoff.agents.runtime.errors import InputError, ProviderError
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.tasks.conversations.backends import Backend, McpBackend, PythonBackend
from bakeoff.evals.tasks.conversations.cases import actions_of
from bakeoff.evals.tasks.conversations.changes import differing
from bakeoff.evals.tasks.conversations.outcome import Work
from bakeoff.evals.tasks.conversations.settings import Settings

VARIES = "Leave times and random ids out of its state."
SHARED = "Each must have its own copy of the data."


class Reference(NamedTuple):
    start_id: str
    work: Work


class Backends:
    """One for a run, shared by its cells."""

    def __init__(self, settings: Settings, resources: Resources, deadline_s: float) -> None:
        self._settings = settings
        self._resources = resources
        self._pool = (
            None if settings.mcp else Pool(settings.program(), "The environment", deadline_s, nested=True)
        )
        if self._pool:
            resources.closers.insert(0, self._pool.close)
        self._references: dict[str, Reference] = {}
        # The tools that have been seen to do the same in two copies, and to leave the other copy alone.
        self._proven: set[str] = set()

    @asynccontextmanager
    async def fresh(self, case: Case, count: int = 1) -> AsyncIterator[list[Backend]]:
        """Copies in Python share a process, as those of concurrent trials may."""
        async with AsyncExitStack() as stack:
            made: list[Backend]
            if self._pool:
                seat = await stack.enter_async_context(self._pool.seat())
                made = [PythonBackend(self._pool, seat) for _ in range(count)]
            else:
                made = [McpBackend(self._settings, self._resources) for _ in range(count)]
            for backend in made:
                stack.push_async_callback(backend.close)
                await backend.start(case.inputs)
            yield made

    async def rehearse(self, suite: Suite) -> None:
        """Raises InputError, naming each case whose reference actions fail."""
        problems = []
        for number, case in enumerate(suite.cases):
            self._resources.progress("Replaying the reference actions", number / len(suite.cases))
            try:
                await self.reference(case)
            except _ActionFailed as error:
                problems.append(f"{suite.name}, case {case.id}: {error}")
            except ProviderError as error:
                raise InputError(f"{suite.name}, case {case.id}: {error}") from None
        if problems:
            raise InputError("\n".join(problems[:20]))
        acting = self._proven - self._settings.named_tools
        if acting and not any(each.work.changes for each in self._references.values()):
            raise InputError(
                f"In {suite.name}, no reference action changes the state, so an agent that does nothing would "
                f"pass. Have the state show what {min(acting)} does, or name it under lookups in suite.toml."
            )

    async def confirm(self, case: Case) -> None:
        """Replay it again. A time in whole seconds, or an id that only some calls make, can pass the first check."""
        async with self.fresh(case) as (again,):
            await _check_twin(case, await self.reference(case), again)

    async def reference(self, case: Case) -> Reference:
        key = json.dumps([case.inputs, actions_of(case)], sort_keys=True)
        if key not in self._references:
            names = {action["name"] for action in actions_of(case)}
            async with self.fresh(case, 1 if names <= self._proven else 2) as (first, *twins):
                if unknown := self._settings.named_tools - first.tools.keys():
                    raise InputError(f"suite.toml names {min(unknown)}. {_known(first)}")
                await _replay(case, first)
                reference = Reference(first.start_id, first.work)
                for twin in twins:
                    await _check_twin(case, reference, twin)
            self._proven |= names
            self._references[key] = reference
        return self._references[key]


class _ActionFailed(InputError):
    pass


def _known(backend: Backend) -> str:
    return f"There is no such tool. The tools are: {', '.join(backend.tools)}."


def _misfit(backend: Backend, name: str, arguments: dict[str, Any]) -> str:
    """A tool would pass over a misspelt argument, and its default would become the expected state."""
    if name not in backend.tools:
        return _known(backend)
    schema = backend.tools[name].parameters
    taken = schema.get("properties")
    if taken and not schema.get("additionalProperties") and (unknown := arguments.keys() - taken.keys()):
        return f"It has no argument {min(unknown)}. It takes: {', '.join(taken)}."
    return ""


async def _replay(case: Case, backend: Backend) -> None:
    for action in actions_of(case):
        name = action["name"]
        misfit = _misfit(backend, **action)
        text, failed, _ = (misfit, True, 0) if misfit else await backend.use(**action, turn=0)
        if failed:
            raise _ActionFailed(f"the reference action {name} failed. {text}")


async def _check_twin(case: Case, first: Reference, twin: Backend) -> None:
    """Either fault would make right agents score 0, or wrong ones 1."""
    if twin.start_id != first.start_id:
        raise InputError(f"Two fresh environments start in different states. {VARIES}")
    if leaked := await twin.changes():
        raise InputError(
            f"Two environments share state: an action in one changed {min(leaked)} in the other. {SHARED}"
        )
    await _replay(case, twin)
    if paths := differing(first.work.changes, twin.work.changes):
        raise InputError(f"The actions of case {case.id} give another {paths[0]} each time. {VARIES}")
