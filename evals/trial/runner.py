"""One cell of the grid, ready to take questions."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from langchain_core.runnables.graph import Graph as Drawing

from bakeoff.agents.adapters.hosts import Build, Host, host_of
from bakeoff.agents.adapters.row_model import NoModel
from bakeoff.agents.adapters.user_code import OwnArchitecture
from bakeoff.agents.architectures import Architecture
from bakeoff.agents.models.chat import ChatModel
from bakeoff.agents.models.resources import Resources
from bakeoff.agents.runtime.context import TrialContext
from bakeoff.agents.runtime.documents import SourceNames
from bakeoff.agents.runtime.events import Graded, Passage, Routed, SelfChecked
from bakeoff.agents.runtime.spans import Usage
from bakeoff.agents.runtime.tracing import Tracer
from bakeoff.agents.tools.rag.web import Memory
from bakeoff.agents.tools.toolbox import Toolbox
from bakeoff.evals.records.cell import OWN_MODEL, Cell
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.pricing import call_cost, exact_or_estimate
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.records.text import counted
from bakeoff.evals.records.trial import Trial
from bakeoff.evals.tasks import find_task_type
from bakeoff.evals.tasks.environment import Environment
from bakeoff.evals.tasks.harness import CellSetup, Harness
from bakeoff.evals.trial.columns import architecture_of, takes_tools
from bakeoff.evals.trial.spec import TrialSpec
from bakeoff.evals.trial.turns import opened, run_turns

# The share of a cell's trials up to which unexplained crashes are only a warning.
RARE_CRASHES = 0.02


@dataclass
class Runner:
    cell: Cell
    plan: Plan
    model: ChatModel
    host: Host
    environment_for: Callable[[Case], Environment]
    architecture: Architecture
    suite: Suite
    handed: Callable[[Case], Sequence[Passage]] = lambda case: ()
    # What the agent gets in place of the environment's tools, as when a person approves each call.
    guard: Callable[[Toolbox], Toolbox] = lambda tools: tools
    _cannot_act: bool = field(default=False, init=False)
    _answered: bool = field(default=False, init=False)
    _trials: int = field(default=0, init=False)
    _called_own: bool = field(default=False, init=False)
    # The questions for which it has called the row's model.
    _called_for: set[str] = field(default_factory=set, init=False)

    @classmethod
    async def prepare(
        cls, cell: Cell, suite: Suite, plan: Plan, resources: Resources, searches: Memory
    ) -> "Runner":
        """Make the cell's runner. Downloads, loading and indexing happen here, before any trial's clock starts."""
        kind = find_task_type(suite.kind)
        model = await _model_of(cell, resources)
        architecture = architecture_of(plan, suite, cell.label)
        if isinstance(architecture, OwnArchitecture):
            await architecture.load()
        host = host_of(architecture, model, resources)
        options = kind.column_options(suite, cell.variant, cell.label)
        setup = CellSetup(suite, plan, cell, options, model, resources, searches, architecture.uses_tools)
        with TrialContext(prompts=cell.variant.prompts).active():
            # An agent that takes no tools needs nothing indexed.
            tools_for = await (kind.harness if takes_tools(architecture) else Harness()).make_tools(setup)

        def environment_for(case: Case) -> Environment:
            return kind.harness.environment(setup, case, tools_for(case))

        runner = cls(cell, plan, model, host, environment_for, architecture, suite)
        if not (architecture.uses_tools and takes_tools(architecture)):
            runner.handed = partial(kind.harness.handed, suite)
        # An environment or an agent that cannot be made stops the run here, before anything is paid for.
        async with opened(environment_for(suite.cases[0])) as first:
            await host.run(lambda build: build(first.tools))
        runner._cannot_act = first.has_state and not takes_tools(architecture)
        # The first price looked up loads the whole list, which would stall the trials running by then.
        await asyncio.to_thread(call_cost, cell.model, Usage(1, 1), plan.prices)
        return runner

    @cached_property
    def _sources(self) -> SourceNames:
        return SourceNames(self.suite.corpus)

    def unread_options(self) -> list[str]:
        """The options that a user's agent has not read. None are reported until it has answered once."""
        own = self.architecture
        return own.options.unread() if isinstance(own, OwnArchitecture) and self._answered else []

    def warnings(self) -> dict[str, str]:
        """Warnings about the agent from its trials so far, by topic."""
        agent, model = self.cell.label, self.cell.model
        found = {
            f"option {name} of {agent}": (
                f"The option '{name}' of {agent} was not seen to be read, so it may have no effect."
            )
            for name in self.unread_options()
        }
        if self._cannot_act:
            found[f"tools of {agent}"] = (
                f"{agent} does not take the suite's tools, so nothing that it does can change the state."
            )
        if self._called_own and not self._called_for and model != OWN_MODEL:
            found[f"own model of {agent} on {model}"] = (
                f"{agent} called only a model of its own, so its score is not that of {model}. "
                "Build it on the model that it is given, or do not ask for one."
            )
        if crashes := self.host.unexplained_crashes:
            # Counting so many as 0 could change a decision, so that topic puts the cell in doubt.
            many = len(crashes) > RARE_CRASHES * self._trials
            found[f"{'crashes' if many else 'crash'} of {agent} on {model}"] = (
                f"A process of {agent} on {model} {crashes[0]} with several trials under way, "
                f"{counted(len(crashes), 'time')}. They were run again, and none crashed alone, so no score "
                f"counts that.{' Mend the crash, or run with a concurrency of 1.' * many}"
            )
        return found

    async def drawing(self, case: Case) -> Drawing | None:
        async with opened(self.environment_for(case)) as environment:
            return await self.host.drawing(environment.tools)

    def spec(self, case: Case, replicate: int = 1) -> TrialSpec:
        return TrialSpec(
            self.cell,
            case,
            replicate,
            self.plan.max_calls,
            self.plan.deadline_s,
            handed=tuple(self.handed(case)),
            instructions=self.suite.instructions,
            reply_schema=self.suite.reply_schema,
        )

    async def run(self, spec: TrialSpec, tracer: Tracer) -> Trial:
        """Run one trial, and return it unscored. `tracer` has the spec's context."""
        self._trials += 1
        begun = False

        async def once(build: Build) -> Trial:
            nonlocal begun
            if begun:
                tracer.restart(spec.context())
            begun = True
            environment = self.environment_for(spec.case)
            clean = partial(self.clean, spec.case)
            trial = await run_turns(spec, environment, lambda tools: build(self.guard(tools)), tracer, clean)
            return self._with_counts(trial, tracer)

        return await self.host.run(once)

    def clean(self, case: Case, text: str) -> str:
        """The text without any key of Bakeoff's or the agent's."""
        return self.model.service.credentials.clean(self.host.clean(text, case))

    def _with_counts(self, result: Trial, tracer: Tracer) -> Trial:
        self._answered |= result.status == "ok"
        if isinstance(self.architecture, OwnArchitecture) and self.suite.corpus:
            result = replace(result, evidence=tuple(map(self._sources.named, result.evidence)))
        calls = tracer.calls()
        # A user's agent that answered with no call in sight may have reached a model by any means.
        silent = isinstance(self.architecture, OwnArchitecture) and not calls and result.status == "ok"
        if tracer.context.calls:
            self._called_for.add(result.case_id)
        elif calls or tracer.context.own_calls:
            self._called_own = True
        elif silent and result.case_id in self._called_for:
            # It has repeated an earlier replicate's answer from memory, which says nothing of its speed.
            result = replace(result, latency_s=None, turn_latencies_s=())
        unseen = silent or tracer.missed_calls()
        decisions = [
            event.decision for event in result.evidence if isinstance(event, Graded | Routed | SelfChecked)
        ]
        cost, estimate = exact_or_estimate(calls, tracer.context.uncounted_calls(), self.plan.prices)
        trial = replace(
            result,
            model_calls=None if unseen else len(calls),
            usage=Usage() if unseen else Usage.total([usage for _, usage in calls]),
            cost_usd=None if unseen else cost,
            cost_estimate_usd=None if unseen else estimate,
            failed_calls=sum(span.kind == "tool" and bool(span.error) for span in result.spans),
            unreadable=decisions.count(None),
        )
        return self._with_reported(trial, tracer.context) if self.cell.model == OWN_MODEL else trial

    def _with_reported(self, trial: Trial, context: TrialContext) -> Trial:
        """The trial with the tokens and cost that the agent reported for its own model, which are otherwise unknown."""
        if not trial.model_calls:
            trial = replace(trial, model_calls=None, usage=context.reported_usage)
        return replace(trial, cost_usd=context.reported_cost_usd)


async def _model_of(cell: Cell, resources: Resources) -> ChatModel:
    if cell.model != OWN_MODEL:
        return await resources.model(cell.model, cell.settings)
    return NoModel.model_construct(
        label=OWN_MODEL, service=resources.service(cell.label, f"agent {cell.label}")
    )
