"""ChatFireworks with its replies checked."""

from typing import Any

from fireworks import omit
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatResult
from langchain_fireworks import ChatFireworks
from pydantic import BaseModel

from bakeoff.agents.models.completions import checked_completion
from bakeoff.agents.models.failures import reading_reply


class CheckedChatFireworks(ChatFireworks):
    async def _agenerate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        stream: bool | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        """An argument of None is left out."""
        given = {name: omit if value is None else value for name, value in kwargs.items()}
        return await super()._agenerate(messages, stop, run_manager, stream, **given)

    def _create_chat_result(self, response: Any) -> ChatResult:
        with reading_reply():
            reply = response.model_dump(warnings=False) if isinstance(response, BaseModel) else response
            return super()._create_chat_result(checked_completion(reply))
