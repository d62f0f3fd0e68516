"""One cell in conversation. Each turn is a trial of its own, given the history and any state that the last one left."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from langchain_core.runnables.graph import Graph as Drawing

from bakeoff.agents.adapters.diagram import to_dot
from bakeoff.agents.models.resources import Resources
from bakeoff.agents.processes.loading import own_traceback
from bakeoff.agents.runtime.context import TrialContext
from bakeoff.agents.runtime.errors import KnownError, TrialEnded
from bakeoff.agents.runtime.tracing import Tracer
from bakeoff.agents.tools.approval import DECIDED, Approvals
from bakeoff.evals.exchange.transcript import Call, Turn
from bakeoff.evals.jobs.preflight import preflight
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.records.trial import Trial
from bakeoff.evals.scoring.scorer import Scorer
from bakeoff.evals.trial.columns import with_own_row
from bakeoff.evals.trial.runner import Runner
from bakeoff.evals.trial.scorecard import Scorecard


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


class NoSearches:
    """Stores no web search, for work that is never resumed."""

    def recall(self, query: str) -> None:
        return None

    def keep(self, query: str, search: dict[str, Any]) -> None:
        return None


class Conversation:
    """One pair's conversation. `plan` names one model and one architecture."""

    def __init__(self, plan: Plan, suite: Callable[[], Awaitable[Suite]], resources: Resources) -> None:
        self._plan = plan
        self._suite = suite
        self._resources = resources
        self._ready: tuple[Runner, Scorecard, Drawing | None] | None = None
        self.begin(Case(id="", question=""))

    def begin(self, case: Case, earlier: Trial | None = None) -> None:
        self._earlier = earlier
        self._turn = Turn(case=case)
        self._watcher: _Watcher | None = None
        self.approvals = Approvals()

    def turn(self) -> Turn:
        clean = self._resources.credentials.clean
        visited, running = self._watcher.nodes() if self._watcher else (set(), set())
        if visited:
            visited |= {"__start__", "__end__"} if self._turn.answered else {"__start__"}
        dot = to_dot(self._ready[2], visited, running if self._turn.doing else ()) if self._ready else ""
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

    async def answer(self, start: asyncio.Barrier, *, pausing: bool) -> None:
        """Answer the current question. A failure is shown in this pair's turn, and does not stop the others."""
        turn = self._turn
        try:
            # All start together, or one pair's loading and indexing would be in another's latency.
            try:
                self._ready = self._ready or await self._prepare(turn.case)
                runner, scorecard, _ = self._ready
                if pausing:
                    runner = replace(runner, guard=self.approvals.guarding)
            except Exception:
                await start.wait()
                raise
            turn.doing = "Waiting for the others to load"
            await start.wait()
            turn.doing = "Running"
            spec = replace(runner.spec(turn.case), earlier=self._earlier)
            self._watcher = _Watcher(spec.context(), pausing)
            turn.trial = await runner.run(spec, self._watcher)
            if self._plan.scores and turn.answered:
                turn.doing = "Judging the answer"
                turn.trial = (await scorecard.score(turn.case, turn.trial, self._asked_for)).trial
        except Exception as error:
            turn.error = self._resources.credentials.clean(
                str(error) if isinstance(error, KnownError) else own_traceback(error)
            )
        turn.doing = ""

    def _asked_for(self, scorer: Scorer) -> bool:
        return scorer.name in self._plan.scores

    async def _prepare(self, case: Case) -> tuple[Runner, Scorecard, Drawing | None]:
        suite = await self._suite()
        plan = await asyncio.to_thread(with_own_row, self._plan, suite)
        # The suite's own cases are not run, so what they need is not asked for.
        asked = suite.model_copy(update={"cases": (case,)})
        await asyncio.to_thread(preflight, plan, asked, self._resources.credentials)
        scorecard = await Scorecard.open(suite, plan, self._resources)
        runner = await Runner.prepare(plan.cells()[0], suite, plan, self._resources, NoSearches())
        # Drawn once: working out a graph's shape at every poll would be billed to the running agents.
        return runner, scorecard, await runner.drawing(case)
