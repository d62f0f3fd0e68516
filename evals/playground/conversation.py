"""One model and architecture in conversation, a turn at a time.

A one-node graph keeps the conversation in its checkpoints. The architecture runs beneath it from a blank
state each turn, given the history just as a grid gives a case's. A checkpointer on the architecture itself
would carry its documents, drafts and last answer into the next turn.
"""

import asyncio
import contextvars
import json
import operator
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Annotated, Any, TypedDict

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.graph import Graph as Drawing
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph

from bakeoff.agents.adapters.diagram import to_dot
from bakeoff.agents.adapters.user_code import own_traceback
from bakeoff.agents.models.resources import Resources
from bakeoff.agents.runtime.context import TrialContext
from bakeoff.agents.runtime.errors import InputError, ProviderError, TrialEnded
from bakeoff.agents.runtime.spans import Usage
from bakeoff.agents.runtime.tracing import Tracer
from bakeoff.agents.tools.approval import DECIDED, Approvals
from bakeoff.evals.playground.transcript import Call, History, Turn, history_after
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.pricing import call_cost
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.running.preflight import preflight
from bakeoff.evals.running.runner import Runner
from bakeoff.evals.running.scorecard import Scorecard
from bakeoff.evals.scoring.judge import open_judge

# Each conversation has a checkpointer of its own, which is freed with it.
_THREAD: RunnableConfig = {"configurable": {"thread_id": "conversation"}}


class _State(TypedDict):
    history: Annotated[list[Any], operator.add]


class _Watcher(Tracer):
    def __init__(self, context: TrialContext, pausing: bool) -> None:
        super().__init__(context)
        self._pausing = pausing

    def on_tool_start(self, serialized: Any, input_str: str, **run: Any) -> None:
        # A call to a tool that does not exist is traced too, with no description.
        if self._pausing and "description" in serialized and DECIDED not in (run.get("tags") or ()):
            raise TrialEnded(
                f"{serialized['name']} is the agent's own tool, which cannot be paused, so it was not run. "
                "Turn the pause off to let it run."
            )
        super().on_tool_start(serialized, input_str, **run)

    def nodes(self) -> tuple[set[str], set[str]]:
        """The graph's own nodes that have started, and those still running."""
        runs = [run for run in list(self._runs.values()) if run.kind == "node" and run.parent_id is None]
        return {run.name for run in runs}, {run.name for run in runs if run.end is None}


class _NoSearches:
    """A conversation is never resumed, and its resources remember its searches while it lasts."""

    def recall(self, query: str) -> None:
        return None

    def keep(self, query: str, search: dict[str, Any]) -> None:
        return None


class Conversation:
    """`plan` names one model and one architecture. `earlier` is what was said before this process."""

    def __init__(
        self, plan: Plan, suite: Callable[[], Awaitable[Suite]], resources: Resources, earlier: History
    ) -> None:
        self._plan = plan
        self._suite = suite
        self._resources = resources
        self._unsaved = earlier
        self._ready: tuple[Runner, Scorecard, Drawing] | None = None
        self._turn = Turn(case=Case(id="", question="", history=earlier), doing="")
        self._runner: Runner | None = None
        self._watcher: _Watcher | None = None
        self._pausing = False
        self.approvals = Approvals()
        graph = StateGraph(_State).add_node("take_turn", self._take_turn).add_edge(START, "take_turn")
        self._graph = graph.compile(InMemorySaver())

    def ask(self, question: str, start: asyncio.Barrier, *, pausing: bool) -> "asyncio.Task[None]":
        case = Case(id="", question=question, history=history_after(self._turn))
        self._turn = Turn(case=case)
        self._watcher = None
        self._pausing = pausing
        self.approvals = Approvals()
        task = asyncio.create_task(self._converse(start))
        task.add_done_callback(self._finish)
        return task

    def turn(self) -> Turn:
        clean = self._resources.access.clean
        dot = ""
        if self._ready:
            visited, running = self._watcher.nodes() if self._watcher else (set(), set())
            ends = ["__start__"] * bool(visited) + ["__end__"] * self._turn.answered
            dot = to_dot(self._ready[2], {*visited, *ends}, running if self._turn.doing else ())
        waiting = [
            Call(
                id=id,
                tool=held.tool,
                arguments=clean(json.dumps(held.arguments, ensure_ascii=False, indent=1)),
            )
            for id, held in self.approvals.held.items()
        ]
        decided = list(map(clean, self.approvals.decided))
        return self._turn.model_copy(update={"dot": dot, "waiting": waiting, "decided": decided})

    async def _converse(self, start: asyncio.Barrier) -> None:
        # All start together, or one pair's loading and indexing would be in another's latency.
        try:
            self._ready = self._ready or await self._prepare()
            self._runner = self._guarded(self._ready[0]) if self._pausing else self._ready[0]
        except Exception:
            await start.wait()
            raise
        self._turn.doing = "Waiting for the others to load"
        await start.wait()
        # With tracing off, as in a trial: LANGSMITH_TRACING would upload the conversation.
        with TrialContext().active():
            if self._unsaved:
                await self._graph.aupdate_state(_THREAD, {"history": list(self._unsaved)}, "take_turn")
                self._unsaved = ()
            await self._graph.ainvoke({"history": []}, _THREAD, durability="exit")
        if self._plan.scores and self._turn.trial and self._turn.answered:
            self._turn.doing = "Judging the answer"
            scored = await self._ready[1].score(self._turn.case, self._turn.trial, only=self._plan.scores)
            self._turn.trial = scored.trial

    async def _prepare(self) -> tuple[Runner, Scorecard, Drawing]:
        plan = self._plan
        resources = self._resources
        suite = await self._suite()
        await asyncio.to_thread(preflight, plan, suite, resources.access)
        # The first price looked up loads the whole list, which would stall whichever pair is still running.
        await asyncio.to_thread(call_cost, plan.models[0], Usage(1, 1), {})
        judge = await open_judge(plan.judge, resources) if plan.judge else None
        runner = await Runner.prepare(
            plan.models[0], plan.architectures[0], suite, plan, resources, _NoSearches()
        )
        # Drawn once: working out a graph's shape at every poll would be billed to the running agents.
        return runner, Scorecard(suite, plan, judge), runner.equipped(self._turn.case)[1].get_graph()

    def _guarded(self, runner: Runner) -> Runner:
        tools = self.approvals.guarding(runner.tools_for(self._turn.case))
        guarded = replace(runner, tools_for=lambda case: tools)
        guarded.equipped(self._turn.case)
        return guarded

    async def _take_turn(self, state: _State) -> _State:
        assert self._runner
        runner = self._runner
        turn = self._turn
        case = turn.case = turn.case.model_copy(update={"history": tuple(map(tuple, state["history"]))})
        context, _ = runner.start(case)
        turn.doing = "Running"
        self._watcher = _Watcher(context, self._pausing)
        # In a blank context, or LangGraph would take the architecture for a subgraph and checkpoint it.
        turn.trial = trial = await asyncio.create_task(
            runner.run(case, 1, context, self._watcher), context=contextvars.Context()
        )
        return {"history": [("user", case.question), ("assistant", trial.answer)] if turn.answered else []}

    def _finish(self, task: "asyncio.Task[None]") -> None:
        if task.cancelled():
            self._turn.error = "Stopped."
        elif error := task.exception():
            known = isinstance(error, InputError | ProviderError)
            self._turn.error = self._resources.access.clean(str(error) if known else own_traceback(error))
        self._turn.doing = ""
