"""langchain-fireworks' chat model, with its replies checked. It is slow to import, so it has a file of its own."""

from typing import Any

from fireworks import omit
from langchain_fireworks import ChatFireworks
from pydantic import BaseModel

from bakeoff.agents.models.completions import checked_completion
from bakeoff.agents.models.failures import reading_reply


class CheckedChatFireworks(ChatFireworks):
    async def _agenerate(self, *given: Any, **named: Any) -> Any:
        """Send the call without any argument that is None."""
        sent: Any = {name: omit if value is None else value for name, value in named.items()}
        return await super()._agenerate(*given, **sent)

    def _create_chat_result(self, response: Any) -> Any:
        with reading_reply():
            reply = response.model_dump(warnings=False) if isinstance(response, BaseModel) else response
            return super()._create_chat_result(checked_completion(reply))
