"""ChatOllama without Ollama's Python client, which flattens tools' schemas and cannot forbid a cut prompt."""

from typing import Any
from uuid import uuid4

import httpx
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.messages.ai import UsageMetadata
from langchain_core.messages.tool import invalid_tool_call, tool_call
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_ollama import ChatOllama

from bakeoff.agents.models.completions import UPSTREAM, raise_inner_error
from bakeoff.agents.models.failures import ErrorReply, reading_reply
from bakeoff.agents.models.provider import with_extra

# Call arguments as other providers name them, and Ollama's option for each.
_OPTIONS = {"temperature": "temperature", "max_tokens": "num_predict"} | {
    name: name for name in ("top_p", "seed", "presence_penalty", "frequency_penalty")
}


class DirectChatOllama(ChatOllama):
    http: httpx.AsyncClient
    extra_body: dict[str, Any]

    async def _agenerate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> ChatResult:
        options = {option: kwargs.pop(name) for name, option in _OPTIONS.items() if name in kwargs}
        body = self._chat_params(messages, stop, **kwargs)
        body["options"] = _given({**body["options"], **options})
        for message, written in zip(messages, body["messages"], strict=True):
            if isinstance(message, ToolMessage) and message.name:
                written["tool_name"] = message.name
        # Left to itself, Ollama drops part of a long prompt, before the reply or during it.
        body |= {"stream": False, "truncate": False, "shift": False}
        response = await self.http.post("/api/chat", json=with_extra(_given(body), self.extra_body))
        with reading_reply():
            return _read(response.json())


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _read(reply: Any) -> ChatResult:
    raise_inner_error(reply)
    written = reply.pop("message")
    if not reply.get("done") or reply.get("done_reason") in ("load", "unload", "error"):
        raise ErrorReply(UPSTREAM, "It answered 200, but had not finished the reply.")
    calls = [_call(call) for call in written.get("tool_calls") or ()]
    message = AIMessage(
        written.get("content") or "",
        tool_calls=[call for call in calls if call["type"] == "tool_call"],
        invalid_tool_calls=[call for call in calls if call["type"] != "tool_call"],
        # ChatOllama sends it back from here.
        additional_kwargs=_given({"reasoning_content": written.get("thinking")}),
    )
    prompt = reply.get("prompt_eval_count") or 0
    output = reply.get("eval_count") or 0
    if prompt:
        message.usage_metadata = UsageMetadata(
            input_tokens=prompt, output_tokens=output, total_tokens=prompt + output
        )
    facts = reply | {"model_name": reply.get("model"), "model_provider": "ollama"}
    return ChatResult(generations=[ChatGeneration(message=message, generation_info=facts)])


def _call(call: dict[str, Any]) -> Any:
    function = call["function"]
    arguments = function.get("arguments")
    id = call.get("id") or str(uuid4())
    if not isinstance(arguments, dict | None):
        return invalid_tool_call(name=function["name"], args=str(arguments), id=id, error="Not an object.")
    return tool_call(name=function["name"], args=arguments or {}, id=id)
