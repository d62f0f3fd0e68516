"""One cell of the grid, ready to take questions."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bakeoff.agents.adapters.attempt import attempt
from bakeoff.agents.adapters.user_code import find_architecture
from bakeoff.agents.architectures import Graph
from bakeoff.agents.models.chat import ChatModel
from bakeoff.agents.models.resources import Resources
from bakeoff.agents.runtime.context import TrialContext
from bakeoff.agents.runtime.spans import Usage
from bakeoff.agents.runtime.tracing import Tracer
from bakeoff.agents.tools.rag.web import Memory
from bakeoff.agents.tools.toolbox import Toolbox
from bakeoff.evals.kinds import find_kind
from bakeoff.evals.kinds.kind import Setting
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.pricing import total_cost
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.records.trial import Trial

# The facts in a trial's evidence that are None when a model's reply was unreadable.
_DECISIONS = {"graded": "relevant", "routed": "route", "checked": "passed"}


@dataclass
class Runner:
    label: str
    plan: Plan
    model: ChatModel
    prompts: dict[str, str]
    build: Callable[[Any, Any], Graph]
    tools_for: Callable[[Case], Toolbox]
    _built: tuple[Toolbox, Graph] | None = field(default=None, init=False)

    @classmethod
    async def prepare(
        cls, model_name: str, label: str, suite: Suite, plan: Plan, resources: Resources, searches: Memory
    ) -> "Runner":
        """Downloads, loading and indexing all happen here, before any trial's clock starts."""
        kind = find_kind(suite.kind)
        variant = plan.variant(label)
        model = await resources.model(model_name)
        options = kind.options(suite, variant.options, label)
        with TrialContext(prompts=variant.prompts).active():
            tools_for = await kind.equip(Setting(suite, plan, options, model, resources, searches))
        build = find_architecture(variant.architecture, Path(plan.folder)).build
        runner = cls(label, plan, model, variant.prompts, build, tools_for)
        runner.equipped(suite.cases[0])
        return runner

    def equipped(self, case: Case) -> tuple[Toolbox, Graph]:
        tools = self.tools_for(case)
        if self._built is None or self._built[0] is not tools:
            self._built = tools, self.build(self.model, tools)
        return self._built

    def start(self, case: Case) -> tuple[TrialContext, Tracer]:
        context = TrialContext(case.question, case.history, self.plan.max_calls, self.prompts)
        return context, Tracer(context)

    async def run(self, case: Case, replicate: int, context: TrialContext, tracer: Tracer) -> Trial:
        """One trial, not yet scored."""
        tools, graph = self.equipped(case)
        result = await attempt(
            graph,
            context,
            tracer,
            deadline_s=self.plan.deadline_s,
            tool_names=[tool.name for tool in tools],
            clean=self.model.service.access.clean,
        )
        calls = tracer.calls()
        return Trial(
            self.model.label,
            self.label,
            case.id,
            replicate,
            **vars(result),
            model_calls=len(calls),
            usage=Usage.total([usage for _, usage in calls]),
            cost_usd=total_cost(calls, self.plan.prices),
            failed_calls=sum(span.kind == "tool" and bool(span.error) for span in result.spans),
            unreadable=sum(
                event[_DECISIONS[event["kind"]]] is None
                for event in result.evidence
                if event["kind"] in _DECISIONS
            ),
        )
