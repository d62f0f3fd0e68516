"""ChatOpenAI with less of the client's own work inside the time of a call."""

from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatResult
from langchain_openai import ChatOpenAI

# The SDK acts on these arguments itself, so they need the stock route.
_FOR_THE_SDK = {"response_format", "extra_headers", "extra_query", "timeout"}


class DirectChatOpenAI(ChatOpenAI):
    """The stock route turns a reply into typed objects and back, in a thread that then waits for the GIL."""

    async def _agenerate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> ChatResult:
        if self.use_responses_api or _FOR_THE_SDK & kwargs.keys():
            return await super()._agenerate(messages, stop, run_manager, **kwargs)
        body = self._get_request_payload(messages, stop=stop, **kwargs)
        body |= body.pop("extra_body", None) or {}
        reply = await self.root_async_client.post(
            f"{self.openai_api_base}/chat/completions",
            body=body,
            cast_to=object,
            # Otherwise an OPENAI_ADMIN_KEY in the environment could be sent too.
            options={"security": {"bearer_auth": True}},
        )
        return self._create_chat_result(reply)
