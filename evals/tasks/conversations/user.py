"""A model that plays the user, and a judge's check that it kept to its scenario."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from bakeoff.agents.models.chat import ChatModel
from bakeoff.agents.models.replies import after_thinking
from bakeoff.agents.models.spec import AUTOMATIC
from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.errors import ProviderError, TrialEnded
from bakeoff.agents.runtime.reply_facts import usage_of, was_cut_off
from bakeoff.agents.runtime.spans import Usage
from bakeoff.evals.records.pricing import exact_or_estimate
from bakeoff.evals.scoring.judge import ask_judge, open_judge
from bakeoff.evals.tasks.conversations.outcome import UserBill, without_policy
from bakeoff.evals.tasks.harness import CellSetup

STOP = "###STOP###"
GREETING = "Hello. How can I help you?"
ROLE = (
    "You are playing a person who is chatting with an assistant. You are not the assistant. "
    "This is what you want and know:\n\n{scenario}\n\n"
    "Write only your next message, in a sentence or two. Keep to what is written above, and invent nothing. "
    "If you are asked for something that is not there, say that you do not know. "
    f"Once the assistant has done what you want, or has made clear that it will not, reply with only {STOP}"
)
KEPT_TO_IT = (
    "A model played the user from the scenario. Judge only the user, however badly the assistant did. "
    "Did the user keep to the scenario? It did not if it invented or changed a fact, asked for something else, "
    "acted as the assistant, or left before the assistant had the chance to deal with all that it wanted."
)


class SimulatedUser:
    """For one conversation. It hears the agent's replies, and never sees a tool call."""

    def __init__(self, setup: CellSetup, model: ChatModel, scenario: str) -> None:
        self._setup = setup
        self._model = model
        self._scenario = scenario
        self._usage: list[Usage] = []
        self._has_left = False

    @classmethod
    async def open(cls, setup: CellSetup, name: str, scenario: str) -> Self:
        # Its own settings: a cap or temperature that is chosen for the agents must not change their user.
        settings = replace(setup.resources.settings, temperature=0.0, max_tokens=AUTOMATIC)
        return cls(setup, await setup.resources.model(name, settings, "user"), scenario)

    async def say(self, transcript: Sequence[BaseMessage]) -> str:
        """Its next message, or "" if it has left. Words that come with STOP are its last message."""
        if self._has_left:
            return ""
        role = SystemMessage(ROLE.format(scenario=self._scenario))
        try:
            reply = await self._model.ainvoke([role, HumanMessage(GREETING), *_as_heard(transcript)])
        except TrialEnded as error:
            if isinstance(error, ProviderError) and error.fatal:
                raise
            raise ProviderError(f"The simulated user failed. {error}") from None
        self._usage.append(usage_of(reply))
        text, stop, _ = after_thinking(reply.text).partition(STOP)
        if not stop and (not text or was_cut_off(reply)):
            raise ProviderError("The simulated user failed. Its message was empty or cut off.")
        self._has_left = bool(stop)
        return text.strip() if any(map(str.isalnum, text)) or not stop else ""

    async def check(self, transcript: Sequence[BaseMessage], ending: str) -> None:
        """With a judge, raises ProviderError unless it kept to its scenario, so that the trial is missing."""
        if not (name := self._setup.plan.judge):
            return
        lines = [
            f"{'user' if isinstance(each, AIMessage) else 'assistant'}: {each.text}"
            for each in _as_heard(transcript)
        ]
        material = {"scenario": self._scenario, "conversation": "\n".join(lines), "ending": ending}
        verdict = await ask_judge(await open_judge(name, self._setup.resources), KEPT_TO_IT, material)
        current().raise_if_fatal()
        if verdict.value is None:
            raise ProviderError(f"The simulated user could not be checked. {verdict.reason}")
        if not verdict.value:
            raise ProviderError(f"The simulated user did not keep to its scenario. {verdict.reason}")

    def bill(self) -> UserBill:
        name = self._model.label
        cost, _ = exact_or_estimate([(name, usage) for usage in self._usage], [], self._setup.plan.prices)
        return UserBill(model=name, calls=len(self._usage), usage=Usage.total(self._usage), cost_usd=cost)


def _as_heard(transcript: Sequence[BaseMessage]) -> list[BaseMessage]:
    """From the user's side, where its own messages are the model's."""
    return [
        AIMessage(without_policy(each.text)) if isinstance(each, HumanMessage) else HumanMessage(each.text)
        for each in transcript
        if isinstance(each, HumanMessage) or (isinstance(each, AIMessage) and not each.tool_calls)
    ]
