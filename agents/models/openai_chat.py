"""ChatOpenAI with its replies checked, and less of the client's own work inside the time of a call."""

from typing import Any

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatResult
from langchain_openai import ChatOpenAI
from langchain_openai.chat_models.base import _construct_lc_result_from_responses_api
from openai import BaseModel
from openai.types.responses import Response

from bakeoff.agents.models.completions import checked_completion, checked_response
from bakeoff.agents.models.failures import reading_reply

# The SDK acts on these arguments itself, so they need the stock route.
_FOR_THE_SDK = {"response_format", "extra_headers", "extra_query", "timeout"}
# DeepSeek, OpenRouter and Gemini refuse the next turn unless these come back. The stock client drops them.
_THOUGHTS = ("reasoning_content", "reasoning_details", "extra_content")
_CALL_THOUGHTS = "extra_content_by_call"


class DirectChatOpenAI(ChatOpenAI):
    """Posts and reads plain JSON. The stock route builds typed objects, in a thread that then waits for the GIL."""

    async def _agenerate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> ChatResult:
        if _FOR_THE_SDK & kwargs.keys():
            return _without_commentary(await super()._agenerate(messages, stop, run_manager, **kwargs))
        body = self._get_request_payload(messages, stop=stop, **kwargs)
        body |= body.pop("extra_body", None) or {}
        reply = await self.root_async_client.post(
            f"{self.openai_api_base}/{'responses' if self.use_responses_api else 'chat/completions'}",
            body=body,
            cast_to=object,
            # Otherwise an OPENAI_ADMIN_KEY in the environment could be sent too.
            options={"security": {"bearer_auth": True}},
        )
        if not self.use_responses_api:
            return self._create_chat_result(reply)
        with reading_reply():
            response = Response.construct(**checked_response(reply))
            return _without_commentary(_construct_lc_result_from_responses_api(response))

    def _get_request_payload(
        self, input_: LanguageModelInput, *, stop: list[str] | None = None, **kwargs: Any
    ) -> dict[str, Any]:
        """The request's body, with the model's earlier thoughts and without any argument that is None."""
        older_name = kwargs.get("max_completion_tokens", True) is None
        if older_name:
            del kwargs["max_completion_tokens"]
        if "max_tokens" in kwargs:
            # On the Responses API the client's own cap would win over it.
            kwargs["max_completion_tokens"] = kwargs.pop("max_tokens")
        if self.extra_body:
            kwargs["extra_body"] = {**self.extra_body, **(kwargs.get("extra_body") or {})}
        messages = self._convert_input(input_).to_messages()
        payload = super()._get_request_payload(messages, stop=stop, **kwargs)
        if older_name:
            payload["max_tokens"] = payload.pop("max_completion_tokens")
        for message, written in zip(messages, payload.get("messages", ()), strict=False):
            kept = message.additional_kwargs
            written.update({name: kept[name] for name in _THOUGHTS if name in kept})
            for call in written.get("tool_calls", ()):
                if extra := kept.get(_CALL_THOUGHTS, {}).get(call["id"]):
                    call["extra_content"] = extra
        return {name: value for name, value in payload.items() if value is not None}

    def _create_chat_result(self, response: Any, generation_info: dict[str, Any] | None = None) -> ChatResult:
        with reading_reply():
            typed = isinstance(response, BaseModel)
            reply = checked_completion(response.model_dump(warnings=False) if typed else response)
            result = super()._create_chat_result(response if typed else reply, generation_info)
            for generation, choice in zip(result.generations, reply["choices"], strict=True):
                written = choice["message"]
                kept = generation.message.additional_kwargs
                kept.update({name: written[name] for name in _THOUGHTS if written.get(name) is not None})
                for call in written.get("tool_calls") or ():
                    if call.get("extra_content"):
                        kept.setdefault(_CALL_THOUGHTS, {})[call["id"]] = call["extra_content"]
            return result


def _without_commentary(result: ChatResult) -> ChatResult:
    """Take what a model says on its way to an answer out of `text`. It is still sent back to the model."""
    reply = result.generations[0].message
    if isinstance(reply, AIMessage) and not reply.tool_calls:
        for block in reply.content:
            if isinstance(block, dict) and block["type"] == "text" and block.get("phase") == "commentary":
                block["type"] = "output_text"
    return result
