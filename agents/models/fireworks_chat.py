"""ChatFireworks with its replies checked."""

from typing import Any

from langchain_core.outputs import ChatResult
from langchain_fireworks import ChatFireworks
from pydantic import BaseModel

from bakeoff.agents.models.completions import checked_completion
from bakeoff.agents.models.failures import reading_reply


class CheckedChatFireworks(ChatFireworks):
    def _create_chat_result(self, response: Any) -> ChatResult:
        with reading_reply():
            reply = response.model_dump(warnings=False) if isinstance(response, BaseModel) else response
            return super()._create_chat_result(checked_completion(reply))
