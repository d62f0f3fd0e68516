"""One fresh copy of a suite's tools and state: its own Python in a child process, or its own MCP server."""

import asyncio
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from time import perf_counter
from typing import Any
from uuid import uuid4

from bakeoff.agents.models.resources import Resources
from bakeoff.agents.processes.pool import Pool, Seat
from bakeoff.agents.processes.process import Died
from bakeoff.agents.processes.wire import Crashed
from bakeoff.agents.runtime.errors import ProviderError
from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.agents.tools.catalogue.definitions import Definition, sendable_name
from bakeoff.agents.tools.catalogue.mcp_server import connect
from bakeoff.evals.tasks.conversations import in_child
from bakeoff.evals.tasks.conversations.changes import Changes, Watch, differing
from bakeoff.evals.tasks.conversations.outcome import Action, Work
from bakeoff.evals.tasks.conversations.settings import Settings

# A tool's result or error, whether it is an error, and the seconds that the tool itself took.
Result = tuple[str, bool, float]


class Backend(ABC):
    """A failure of its own, as against a tool's error, is a ProviderError: the agent is not at fault."""

    def __init__(self) -> None:
        self.tools: dict[str, Definition] = {}
        # A fingerprint of the starting state.
        self.start_id = ""
        self.work = Work()
        # Calls that a model makes together run in the order asked.
        self._lock = asyncio.Lock()

    async def use(self, name: str, arguments: dict[str, Any], turn: int) -> Result:
        """Call a tool, and note what it changed. One that fails may still have changed something."""
        async with self._lock:
            result = await self._call(name, arguments)
            now = await self.changes()
            if paths := sorted(differing(now, self.work.changes)):
                effect = fingerprint(json.dumps({path: now.get(path) for path in paths}, sort_keys=True))
                action = Action(name=name, arguments=arguments, turn=turn, paths=paths, effect=effect)
                self.work.actions.append(action)
            self.work.changes = now
            return result

    async def finished(self) -> Work:
        """The state is read once more, since a call that the agent gave up on may still have changed it."""
        async with self._lock:
            self.work.changes = await self.changes()
            return self.work

    @abstractmethod
    async def start(self, inputs: Mapping[str, Any]) -> None: ...

    @abstractmethod
    async def changes(self) -> Changes: ...

    @abstractmethod
    async def close(self) -> None:
        """Call it even if `start` failed."""

    @abstractmethod
    async def _call(self, name: str, arguments: dict[str, Any]) -> Result: ...


class PythonBackend(Backend):
    def __init__(self, pool: Pool, seat: Seat) -> None:
        super().__init__()
        self._pool = pool
        self._seat = seat
        self._key = uuid4().hex
        self._hung = False

    async def start(self, inputs: Mapping[str, Any]) -> None:
        tools, self.start_id = await self._ask(in_child.start, dict(inputs))
        self.tools = {
            it["name"]: Definition(it["name"], it.get("description", ""), it["parameters"]) for it in tools
        }

    async def changes(self) -> Changes:
        found: Changes = json.loads(self._pool.program.clean(json.dumps(await self._ask(in_child.changes))))
        return found

    async def close(self) -> None:
        if not (self._seat.cut_short or self._seat.died):
            await self._ask(in_child.close)

    async def _call(self, name: str, arguments: dict[str, Any]) -> Result:
        text, failed, seconds = await self._ask(in_child.call, name, arguments)
        return self._pool.program.clean(text), failed, seconds

    async def _ask(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            # Whatever follows a call that hangs would wait behind it.
            async with asyncio.timeout(0 if self._hung else self._pool.setup_s):
                # Only a tool's own time is on the agent's clock, so being held up here casts no doubt on it.
                return await self._seat.run({"held_up": lambda *_: None}, function, self._key, *arguments)
        except TimeoutError:
            self._hung = True
            raise ProviderError(f"The environment gave no reply in {self._pool.setup_s:g} s.") from None
        except Crashed as error:
            raise ProviderError(f"The environment failed:\n{error}") from None
        except Died as error:
            raise ProviderError(str(error)) from None


class McpBackend(Backend):
    def __init__(self, settings: Settings, resources: Resources) -> None:
        super().__init__()
        self._settings = settings
        self._resources = replace(resources, closers=[])

    async def start(self, inputs: Mapping[str, Any]) -> None:
        assert self._settings.mcp
        listed = await connect(self._settings.mcp, self._settings.folder, self._resources)
        self.tools = {tool.name: tool for tool in listed}
        if (name := sendable_name(self._settings.state_tool)) not in self.tools:
            raise ProviderError(
                f"The MCP server has no tool called {name}. Set state_tool to the one that returns its state."
            )
        self._state_tool = self.tools.pop(name)
        self._watch = await asyncio.to_thread(Watch, await self._state())
        self.start_id = self._watch.start_id

    async def changes(self) -> Changes:
        return await asyncio.to_thread(self._watch.changes, await self._state())

    async def close(self) -> None:
        await self._resources.close()

    async def _state(self) -> object:
        assert self._state_tool.run
        try:
            return await asyncio.to_thread(json.loads, await self._state_tool.run({}))
        except ValueError as error:
            raise ProviderError(f"The tool {self._state_tool.name} did not return JSON: {error}") from None

    async def _call(self, name: str, arguments: dict[str, Any]) -> Result:
        run, began = self.tools[name].run, perf_counter()
        assert run
        try:
            return await run(arguments), False, perf_counter() - began
        except ValueError as error:
            return str(error), True, perf_counter() - began
        except ProviderError as error:
            # The server is this trial's alone, so the run can go on.
            raise ProviderError(str(error)) from None
