"""What stands in for the row's model where an agent brings its own."""

from typing import Any

from bakeoff.agents.models.chat import ChatModel
from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.errors import ModelUnavailable


class NoModel(ChatModel):
    def bind_tools(self, tools: Any, **kwargs: Any) -> Any:
        return self

    def _generate(self, *given: Any, **named: Any) -> Any:
        outage = current().outage = ModelUnavailable(
            "One of the suite's tools needs the row's model. Add `model` to the agent's parameters."
        )
        raise outage

    async def _agenerate(self, *given: Any, **named: Any) -> Any:
        return self._generate()
