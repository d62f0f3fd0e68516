"""Where a cell's agent is built and run. A user's code runs in processes of its own, and all else runs here."""

import inspect
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypeVar

from langchain_core.messages import BaseMessage
from langchain_core.runnables.graph import Edge, Node
from langchain_core.runnables.graph import Graph as Drawing

from bakeoff.agents.adapters import serving
from bakeoff.agents.adapters.diagram import drawing_of
from bakeoff.agents.adapters.foreign import adapt_foreign
from bakeoff.agents.adapters.function import OPEN_GATEWAY
from bakeoff.agents.adapters.graph import as_agent
from bakeoff.agents.adapters.services import AgentServices
from bakeoff.agents.adapters.user_code import OwnArchitecture
from bakeoff.agents.architectures import Architecture
from bakeoff.agents.models.chat import ChatModel
from bakeoff.agents.models.resources import Resources
from bakeoff.agents.processes import functions
from bakeoff.agents.processes.code_version import Opened
from bakeoff.agents.processes.pool import Pool, Seat
from bakeoff.agents.processes.process import Died, Process
from bakeoff.agents.processes.program import Program
from bakeoff.agents.processes.wire import Crashed
from bakeoff.agents.runtime.agent import Agent, Reply
from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.errors import ModelUnavailable
from bakeoff.agents.tools.toolbox import Toolbox

T = TypeVar("T")
# Gives one trial its agent, before the trial's clock starts.
Build = Callable[[Toolbox], Awaitable[Agent]]

# The fields of a trial's context that an adapter reads.
_TURN = (
    "question",
    "history",
    "max_calls",
    "prompts",
    "inputs",
    "instructions",
    "reply_schema",
    "thread_id",
    "turn",
)


class Host(Protocol):
    # The user's files that the agent has opened since this was last emptied.
    opened: list[Opened]

    @property
    def unexplained_crashes(self) -> Sequence[str]:
        """How each process ended, if no trial that was in it did the same again alone."""

    async def run(self, trial: Callable[[Build], Awaitable[T]]) -> T:
        """Do one trial. It is begun a second time if another trial in its process may have caused it to fail."""

    async def drawing(self, tools: Toolbox) -> Drawing | None:
        """The agent's graph, if it has one."""

    def clean(self, text: str, public: object) -> str:
        """The text without the secrets that the agent was given, apart from those that `public` holds."""


def host_of(architecture: Architecture, model: ChatModel, resources: Resources) -> Host:
    if isinstance(architecture, OwnArchitecture) and architecture.program:
        host = _InProcesses(architecture, architecture.program, model)
        resources.closers.insert(0, host.pool.close)
        return host
    return _Here(architecture, model)


@dataclass(frozen=True)
class CustomAgent:
    """A user's agent. What it does without the row's model and the suite's tools may not be seen."""

    reply: Callable[[list[BaseMessage]], Awaitable[Reply]]
    nodes: Collection[str] = ()


class _Here:
    """Runs a bundled architecture, or the client of an agent behind a URL, in this process."""

    unexplained_crashes = ()

    def __init__(self, architecture: Architecture, model: ChatModel) -> None:
        self._architecture = architecture
        self._model = model
        self.opened: list[Opened] = []
        self._built: tuple[Toolbox, Any] | None = None

    async def run(self, trial: Callable[[Build], Awaitable[T]]) -> T:
        return await trial(self._build)

    async def drawing(self, tools: Toolbox) -> Drawing | None:
        return drawing_of(await self._build(tools))

    def clean(self, text: str, public: object) -> str:
        return text

    async def _build(self, tools: Toolbox) -> Any:
        if self._built is None or self._built[0] is not tools:
            built = self._architecture.build(self._model, tools)
            agent = as_agent(await built if inspect.isawaitable(built) else built)
            is_users = isinstance(self._architecture, OwnArchitecture)
            self._built = tools, CustomAgent(agent.reply) if is_users else agent
        return self._built[1]


class _InProcesses:
    def __init__(self, architecture: OwnArchitecture, program: Program, model: ChatModel) -> None:
        self._architecture = architecture
        self._options = architecture.options
        self._model = model
        self._foreign = bool(program.python)
        self.pool = Pool(program, "The agent", architecture.deadline_s, self._prepare)
        self.opened = self.pool.opened
        # A child builds the agent again whenever the number changes.
        self._toolbox = (0, Toolbox())
        self._has_built = False

    @property
    def unexplained_crashes(self) -> Sequence[str]:
        return [process.ending for process, explained in self.pool.crashes.items() if not explained]

    async def run(self, trial: Callable[[Build], Awaitable[T]]) -> T:
        return await self.pool.run(lambda seat: trial(partial(self._build, seat)))

    async def drawing(self, tools: Toolbox) -> Drawing | None:
        if self._foreign:
            return None
        async with self.pool.seat() as seat:
            _, drawn = await self.pool.set_up(self._built(seat, tools, drawn=True))
        if not drawn:
            return None
        edges = [Edge(source, target, conditional=conditional) for source, target, conditional in drawn[1]]
        return Drawing({name: Node(name, name, None, None) for name in drawn[0]}, edges)

    def clean(self, text: str, public: object) -> str:
        return self.pool.program.clean(text, public)

    async def _prepare(self, process: Process) -> None:
        if self._foreign:
            await process.load(functions.prepare)
        else:
            await process.load(serving.prepare, *self._architecture.settings)

    async def _built(self, seat: Seat, tools: Toolbox, *, drawn: bool = False) -> tuple[list[str], Any]:
        if tools is not self._toolbox[1]:
            self._toolbox = (self._toolbox[0] + 1, tools)
        services = AgentServices(self._model, tools, self._options).by_name()
        seat.process.serve_strays(services)
        # Once it has been built, a death is a trial's doing. The first turn will report it.
        with suppress(*([Died] if self._has_built else [])):
            built: tuple[list[str], Any] = await seat.call(
                services, serving.build, self._model.label, self._toolbox[0], drawn
            )
            self._has_built = True
            return built
        return [], None

    async def _build(self, seat: Seat, tools: Toolbox) -> Any:
        nodes = [] if self._foreign else (await self.pool.set_up(self._built(seat, tools)))[0]
        return CustomAgent(partial(self._reply, seat, tools), nodes)

    async def _reply(self, seat: Seat, tools: Toolbox, messages: list[BaseMessage]) -> Reply:
        context = current()
        services = AgentServices(self._model, tools, self._options)
        run = partial(seat.run, services.by_name())
        try:
            if self._foreign:
                OPEN_GATEWAY.set(services.gateway)
                own = self._architecture
                adapter = adapt_foreign(own.signature, own.name, self._options, run)
                agent: Any = adapter.make(self._model, tools)
                reply: Reply = await agent.reply(messages)
            else:
                turn = {name: getattr(context, name) for name in _TURN}
                reply, context.reported_usage, context.reported_cost_usd = await run(
                    serving.reply, messages, turn
                )
        except Crashed as crash:
            raise services.blame(crash, foreign=self._foreign) from None
        except ModelUnavailable as outage:
            context.fail(outage)
            raise
        finally:
            await services.close()
        return reply
