"""How a conversation is run: who plays the user, what the agent's tools act on, and when it ends."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from functools import partial
from time import perf_counter
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.tools import ToolException

from bakeoff.agents.runtime.context import TrialContext, current
from bakeoff.agents.runtime.errors import InputError, ProviderError
from bakeoff.agents.runtime.messages import worded
from bakeoff.agents.runtime.values import Json
from bakeoff.agents.tools.catalogue.toolbox import DefinedTool
from bakeoff.agents.tools.desk import DeskTools
from bakeoff.agents.tools.toolbox import Toolbox
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.suite import Case, Suite, sample
from bakeoff.evals.records.text import counted
from bakeoff.evals.tasks.conversations.backends import Backend
from bakeoff.evals.tasks.conversations.cases import (
    expects_something,
    facts_of,
    is_typed,
    scenario_of,
    turns_of,
)
from bakeoff.evals.tasks.conversations.changes import differing
from bakeoff.evals.tasks.conversations.outcome import Outcome, with_policy
from bakeoff.evals.tasks.conversations.references import SHARED, VARIES, Backends
from bakeoff.evals.tasks.conversations.settings import Settings
from bakeoff.evals.tasks.conversations.user import SimulatedUser
from bakeoff.evals.tasks.environment import Environment
from bakeoff.evals.tasks.harness import CellSetup, Harness


class ConversationsHarness(Harness):
    toolbox = DeskTools

    def check(self, suite: Suite, plan: Plan, options: Any) -> list[str]:
        settings = Settings.of(suite)
        if settings.needs_consent:
            plan.require_consent(_about_code(settings))
        cases = [case for case in sample(suite.cases, plan.limit, plan.seed) if not is_typed(case)]
        if not plan.user and (mute := [case for case in cases if not turns_of(case)]):
            raise InputError(
                worded(
                    f"There are no fixed turns in {counted(len(mute), 'case')}, such as {mute[0].id}.",
                    terminal="Pass --user MODEL to play the user, and --judge MODEL to check it.",
                    page="Choose a model to play the user, and a judge to check it.",
                )
            )
        scored = (settings.has_state and any(map(expects_something, cases))) or plan.scores or plan.rubrics
        if cases and not (scored or any(facts_of(case) or (plan.judge and case.rubric) for case in cases)):
            raise InputError(
                f"Nothing would score {suite.name}. Give it actions, must_say, or a rubric and a judge."
            )
        return []

    def conditions(self, suite: Suite, plan: Plan) -> list[str]:
        settings = Settings.of(suite)
        said = [_about_code(settings)] if settings.needs_consent else []
        cases = sample(suite.cases, plan.limit, plan.seed)
        if not plan.user:
            return [*said, "No model plays the user."]
        checked = "The judge checks that it keeps to its scenario." if plan.judge else self.doubt(suite, plan)
        said.append(f"{plan.user} plays the user, for up to {plan.max_turns} turns. {checked}".strip())
        if fixed := sum(not scenario_of(case) for case in cases):
            said.append(f"The turns are fixed in {counted(fixed, 'case')} with no scenario.")
        return said

    def doubt(self, suite: Suite, plan: Plan) -> str:
        # No rule can tell a user who withheld a fact from an agent that never asked for it.
        if (
            plan.judge
            or not plan.user
            or not any(map(scenario_of, sample(suite.cases, plan.limit, plan.seed)))
        ):
            return ""
        return (
            "With no judge, the simulated user's mistakes count as the agent's, so the run names no pick and "
            "passes no gate. Start one with a judge, or with fixed turns."
        )

    def environment(self, setup: CellSetup, case: Case, tools: Toolbox) -> Environment:
        if is_typed(case):
            case = case.model_copy(update={"inputs": setup.suite.cases[0].inputs})
        return Conversation(setup, case)


def _about_code(settings: Settings) -> str:
    what = (
        f"the MCP server {settings.mcp.address}"
        if settings.mcp
        else f"the environment {settings.environment}"
    )
    token = (
        f" It is given the token in {settings.mcp.token_env}."
        if settings.mcp and settings.mcp.token_env
        else ""
    )
    return f"Each trial starts {what}, in {settings.folder} and with your rights.{token}"


class Conversation(Environment):
    def __init__(self, setup: CellSetup, case: Case) -> None:
        super().__init__(case, Toolbox())
        self._setup = setup
        self._settings = Settings.of(setup.suite)
        self.has_state = self._settings.has_state
        self._outcome = Outcome()
        self._user: SimulatedUser | None = None
        self._backends: Backends | None = None
        self._backend: Backend | None = None
        self._stack = AsyncExitStack()
        # A user's agent may have no system prompt that we can reach, so its policy comes with the first message.
        self._hands_policy = setup.cell.variant.architecture.is_custom
        self._ended_by = ""

    async def set_up(self) -> None:
        setup, settings = self._setup, self._settings
        if setup.plan.user and scenario_of(self.case):
            self._user = await SimulatedUser.open(setup, setup.plan.user, scenario_of(self.case))
        tools = []
        if settings.has_state:
            backend = self._backend = await self._fresh_backend()
            tools = [
                DefinedTool(
                    name=each.name,
                    description=each.description,
                    args_schema=each.parameters,
                    respond=partial(self._use, backend, each.name),
                    # Some frameworks crash on a tool's exception, where others show it to the model.
                    handle_tool_error=True,
                )
                for each in backend.tools.values()
            ]
        policy = "" if self._hands_policy else settings.policy_text
        self.tools = DeskTools(tools, policy, settings.identifies, {*settings.lookups, *settings.ends})

    async def _fresh_backend(self) -> Backend:
        backends = self._backends = await self._setup.resources.once("backends", self._rehearsed)
        reference = await backends.reference(self.case)
        self._outcome.expected = reference.work
        (backend,) = await self._stack.enter_async_context(backends.fresh(self.case))
        if backend.start_id != reference.start_id:
            raise ProviderError(
                f"A fresh environment did not start as the earlier ones did. {SHARED} {VARIES}"
            )
        return backend

    async def _rehearsed(self) -> Backends:
        setup = self._setup
        if self._settings.needs_consent:
            setup.plan.require_consent(_about_code(self._settings))
        backends = Backends(self._settings, setup.resources, setup.plan.deadline_s)
        await backends.rehearse(setup.suite)
        return backends

    async def restore(self, state: Json) -> None:
        for action in Outcome.model_validate(state).done.actions:
            assert self._backend
            await self._backend.use(action.name, action.arguments, 0)

    async def _use(self, backend: Backend, name: str, arguments: dict[str, Any]) -> str:
        context = current()
        try:
            # The agent's clock runs only for as long as the tool did, and not while the state is compared.
            with context.clock.request() as request, TrialContext().active():
                text, failed, seconds = await backend.use(name, arguments, self.turns + 1)
                request.served = perf_counter() - seconds
        except ProviderError as failure:
            context.fail(failure)
            raise
        if failed:
            raise ToolException(f"Error: {text}")
        if name in self._settings.ends:
            self._ended_by = name
        return text or "Done."

    async def next_message(self, transcript: Sequence[BaseMessage]) -> HumanMessage | None:
        text = ""
        if self._ended_by:
            ending = f"The agent ended the conversation with {self._ended_by}."
        elif not self._user:
            text = next(iter(turns_of(self.case)[self.turns :]), "")
            ending = "The fixed turns ran out."
        elif self.turns >= self._setup.plan.max_turns:
            ending = f"The conversation was ended at the limit of {counted(self.turns, 'turn')}."
        else:
            text = await self._user.say(transcript)
            ending = "The user ended the conversation."
        if text:
            handed = self._hands_policy and self._settings.policy_text and not transcript
            return HumanMessage(with_policy(self._settings.policy_text, text) if handed else text)
        self._outcome.ending = ending
        if self._user and self.turns:
            await self._user.check(transcript, ending)
        return None

    async def snapshot(self) -> Json:
        if self._backend:
            self._outcome.done = await self._backend.finished()
        self._outcome.user = self._user.bill() if self._user else None
        return self._outcome.model_dump(mode="json")

    async def tear_down(self) -> None:
        await self._stack.aclose()
        done, expected = self._outcome.done, self._outcome.expected
        tried = {each.name for each in done.actions} & {each.name for each in expected.actions}
        # Before the agent is blamed for what the right tool did, see that the reference still does the same.
        if self._backends and tried and expected.changes.keys() & differing(done.changes, expected.changes):
            await self._backends.confirm(self.case)
